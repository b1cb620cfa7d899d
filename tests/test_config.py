from pathlib import Path

import pytest

from trackfpga import InputError, load_config

CONFIGS = Path(__file__).parents[1] / "configs"


def load(tmp_path, text, *overrides):
    (tmp_path / "run.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(tmp_path / "run.yaml", overrides)


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_config_of_the_repository_loads(path):
    assert load_config(path).name


@pytest.mark.parametrize(("text", "value"), [("1e-3", 0.001), ("1.0e3", 1000.0), ("0.001", 0.001)])
def test_exponents_are_numbers_in_files_and_overrides(tmp_path, text, value):
    assert load(tmp_path, f"training: {{learning_rate: {text}}}").training.learning_rate == value
    assert load(tmp_path, "seed: 1", f"training.learning_rate={text}").training.learning_rate == value


@pytest.mark.parametrize("name", ["695e0514", "007", "no", "2026-01-01", "1.10"])
def test_a_name_stays_text(tmp_path, name):
    assert load(tmp_path, f"name: {name}").name == name
    assert load(tmp_path, "seed: 1", f"name={name}").name == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    config = load(tmp_path, "name: Jülich\r\nnetwork:\r\n  width: 4\r\n".encode(encoding))
    assert (config.name, config.network.width) == ("Jülich", 4)


def test_an_override_keeps_the_rest_of_its_section(tmp_path):
    config = load(tmp_path, "hardware: {lanes: 3, hls: {reuse_factor: 2}}", "hardware.hls.style=pipeline")
    assert (config.hardware.lanes, config.hardware.hls.reuse_factor) == (3, 2)
    assert config.hardware.hls.style == "pipeline"


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("training: {epoch: 3}", [], r"run\.yaml: unknown key `training\.epoch`\. Did you mean `epochs`"),
        ("seed: 1", ["hardware.lane=3"], r"--set: unknown key `hardware\.lane`"),
        ("seed: 1\nseed: 2", [], r"line 2: `seed` is set twice"),
        ("network: {width: 0}", [], r"`network\.width` is '0'"),
        ("training: {learning_rate: nan}", [], "learning_rate"),
        ("training: {split: [0.5, 0.5, 0.5]}", [], "add up to 1"),
        ("graphs: {segments: [[8, 1]]}", [], "first < last"),
        ("quantization: {precision: 'ap_fixed<8,9>'}", [], "I from 1 to W"),
        ("format_version: 2", [], "format version 2"),
        ("a: [", [], "Mend the YAML"),
        ("", [], "holds no settings"),
        ("seed: 1", ["seed"], "there is no value"),
        ("seed: 1", ["seed.x=1"], "has no keys below it"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, text, overrides, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text, *overrides)


def test_a_config_extends_another_key_by_key(tmp_path):
    (tmp_path / "base.yaml").write_text("network: {width: 4}\ntraining: {epochs: 3, patience: 2}")
    config = load(tmp_path, "extends: base.yaml\ntraining: {epochs: 5}")
    assert (config.network.width, config.training.epochs, config.training.patience) == (4, 5, 2)
    with pytest.raises(InputError, match="extends itself"):
        load(tmp_path, "extends: run.yaml")
