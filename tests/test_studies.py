import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from support import cli, small_config

from trackfpga import Budget, RunFolder, estimate, fit_model, load_config, load_model
from trackfpga.workflow.studies import budget
from trackfpga.workflow.studies.trials import run_trial


@pytest.fixture(autouse=True)
def few_events(monkeypatch):
    monkeypatch.setattr(budget, "SIMULATED_EVENTS", 300)


def command(name, folder, *changes):
    return [
        name,
        small_config(folder),
        "--out",
        folder / "run",
        *(part for change in changes for part in ("--set", change)),
    ]


def killed_after(arguments, pattern, count):
    """Kill a command once it has printed so many matching lines, and return all of those that it printed."""
    process = subprocess.Popen(
        [sys.executable, "-m", "trackfpga", *map(str, arguments)], stderr=subprocess.PIPE, text=True
    )
    lines = []
    for line in process.stderr:  # it ends only when the workers are gone too
        lines += re.findall(pattern, line)
        if len(lines) == count:
            process.kill()
    assert process.wait() == -9
    return lines


def test_a_scan_shares_stages_survives_a_bad_point_and_equals_a_plain_run(tmp_path):
    keys = "scan.keys={hardware.lanes: [1, 7, 0], tracking.method: [matching, components]}"
    assert "hardware.lanes=0" in cli(*command("scan", tmp_path, keys)).stderr
    table = pd.read_csv(tmp_path / "run/scan/scan.csv")
    assert table.error.notna().tolist() == [False] * 4 + [True] * 2
    assert table.interval_cycles[:4].tolist() == [98, 98, 14, 14]
    assert set(table.source[:4]) == {"model"}
    assert len(list(tmp_path.glob("run/variants/train-*"))) == 1
    cli(*command("evaluate", tmp_path, "tracking.method=components"))
    plain = json.loads((tmp_path / "run/evaluate/metrics.json").read_text())["fixed"]["mean"]["tracklets"]
    assert table.purity[1] == pytest.approx(plain["purity"]) != table.purity[0]


@pytest.mark.slow
def test_a_killed_scan_resumes_with_no_point_lost_or_repeated(tmp_path):
    arguments = command("scan", tmp_path, "scan.keys={network.width: [2, 3, 4, 5]}")
    before = killed_after(arguments, r"point (\d) .*: done", 2)
    resumed = cli(*arguments).stderr
    kept, new = (re.findall(rf"point (\d) .*: {state}", resumed) for state in ("up to date", "done"))
    assert kept[: len(before)] == before
    assert new and kept + new == list("1234")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("scan", "seed=1", "nothing to scan"),
        ("scan", "scan.keys={network.wdth: [3]}", "Did you mean `width`"),
        ("scan", "scan.keys.network.width=[0]", "Every point"),
        ("tune", "tune.keys={network.wdth: {low: 1, high: 2}}", "Did you mean `width`"),
        ("tune", "tune.keys={network.width: {low: 5, high: 2}}", "in that order"),
        ("tune", "tune.keys={network.width: {low: 0, high: 2}}", "network.width"),
        ("tune", "tune.keys={network.width: {lo: 1, high: 2}}", "unknown key `tune.keys.network.width.lo`"),
    ],
)
def test_a_bad_study_is_refused(tmp_path, name, change, message):
    assert message in cli(*command(name, tmp_path, change), status=2).stderr


@pytest.mark.slow
def test_a_killed_study_with_parallel_workers_resumes_and_train_takes_its_trial(tmp_path):
    keys = """tune.keys={network.width: {low: 2, high: 8}, training.batch_size: {choices: [8, 16]},
        training.decay: {low: 0.5, high: 1}}"""
    arguments = command("tune", tmp_path, keys, "tune.trials=10")
    before = killed_after([*arguments, "--set", "tune.workers=4"], r"trial (\d+): (.*)", 3)
    after = re.findall(r"trial (\d+): (.*)", cli(*arguments).stderr)
    trials = json.loads((tmp_path / "run/tune/trials.json").read_text())["trials"]
    stored = {str(row["trial"]): f"AUC {row['auc']:.4f}" if row["auc"] else "pruned" for row in trials}
    assert len(stored) == len({json.dumps(row["settings"]) for row in trials}) == 10
    assert set(before + after) <= set(stored.items())
    assert after and not dict(before).keys() & dict(after).keys()

    complete = [row for row in trials if row["state"] == "complete"]
    for row in complete:
        beaten = any(
            o["auc"] >= row["auc"]
            and o["lut"] <= row["lut"]
            and (o["auc"], o["lut"]) != (row["auc"], row["lut"])
            for o in complete
        )
        assert row["on_front"] != beaten
    cli(*command("train", tmp_path), "--trial", "best")
    assert estimate(load_model(tmp_path / "run"))["lut"] == max(complete, key=lambda row: row["auc"])["lut"]
    assert "no complete trial 99" in cli(*command("train", tmp_path), "--trial", 99, status=2).stderr


def test_a_trial_is_pruned_only_against_better_rivals(tmp_path):
    config = load_config(small_config(tmp_path))
    good, bad = ({f"1.{epoch}": loss for epoch in range(6)} for loss in (0.01, 9))
    objectives, curve = run_trial(config, tmp_path, [good, good, bad])
    assert objectives is None and list(curve) == ["1.0", "1.1"]
    assert run_trial(config, tmp_path, [good, bad, bad]).objectives[0] > 0.8


@pytest.mark.slow
def test_a_fit_keeps_its_budget_and_the_cost_model_agrees_with_the_tools(small_model, tmp_path):
    small_model.save(tmp_path / "model")
    cli(
        "fit-budget",
        "--model",
        tmp_path,
        "--out",
        tmp_path,
        "--area",
        0.025,
        "--auc-loss",
        0.003,
        "--part",
        "xczu7ev-ffvc1156-2-e",
    )
    fit, fitted = json.loads((tmp_path / "fitted/fit/fit.json").read_text()), load_model(tmp_path / "fitted")
    synth, expected, allowed = fit["synth"], estimate(fitted), 0.025 * 230_400
    assert synth["lut"] <= allowed and synth["evidence"]["lut"] == "yosys"
    assert fit["segments"]["1"]["auc_loss"] <= 0.003
    assert estimate(fitted.with_settings({"hardware.lanes": fit["lanes"] + 1}))["lut"] > 0.9 * allowed
    assert expected["lut"] == pytest.approx(synth["lut"], rel=0.15)
    assert [expected[key] for key in ("latency_cycles", "interval_cycles")] == [
        synth["latency_cycles"],
        synth["interval_cycles"],
    ]


def test_a_fit_takes_fewer_lanes_where_yosys_finds_more_area(small_model, tmp_path, monkeypatch):
    tried = []

    class TwiceTheEstimate:
        synth = tmp_path

        def __init__(self, folder, model):
            tried.append(model.design.hardware.lanes)
            (tmp_path / "synth.json").write_text(
                json.dumps({"format_version": 1, "lut": 2 * estimate(model)["lut"], "ff": 0})
            )

    monkeypatch.setattr(budget.Firmware, "on_simulated_events", TwiceTheEstimate)
    with RunFolder(tmp_path) as folder:
        fit = fit_model(small_model, Budget(area=0.05, auc_loss=0.01), folder)
    assert len(tried) == 2 and tried[0] > tried[1] == fit["lanes"]
    assert fit["synth"]["lut"] <= 0.05 * 298_560


def test_what_cannot_fit_is_refused_before_the_long_stages(tmp_path):
    for area, ran in ((0.001, []), (0.002, ["hits", "graphs", "holdout", "train", "quantize", "model"])):
        errors = cli(*command("fit", tmp_path), "--area", area, "--auc-loss", 0.001, status=2).stderr
        assert "cannot fit" in errors
        assert re.findall(r"(\w+): running", errors) == ran
    errors = cli(
        "synth", "--model", "panda-thesis", "--out", tmp_path / "big", "--set", "hardware.lanes=64", status=2
    ).stderr
    assert "Lower `hardware.lanes`" in errors
