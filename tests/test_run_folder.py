import json

import pytest

from trackfpga import InputError, RunFolder


def stage(folder, text="result", calls=None, **settings):
    def work(out):
        if calls is not None:
            calls.append(text)
        (out / "file.txt").write_text(text)
        if text == "fail":
            raise RuntimeError("planted")

    with RunFolder(folder) as run:
        return run.stage("step", work, settings=settings)


def test_a_stage_runs_again_only_for_new_settings_or_a_damaged_file(tmp_path):
    calls = []
    stage(tmp_path, "first", calls, cut=1)
    stage(tmp_path, "cached", calls, cut=1)
    (stage(tmp_path, "changed", calls, cut=2) / "file.txt").write_text("cha")
    stage(tmp_path, "mended", calls, cut=2)
    assert calls == ["first", "changed", "mended"]


def test_a_failing_stage_leaves_the_earlier_result_whole(tmp_path):
    folder = stage(tmp_path, cut=1)
    with pytest.raises(RuntimeError, match="planted"):
        stage(tmp_path, "fail", cut=2)
    assert (folder / "file.txt").read_text() == "result"
    assert stage(tmp_path, "fail", cut=1) == folder


def test_other_peoples_files_are_kept(tmp_path):
    (stage(tmp_path, cut=1) / "notes.txt").write_text("mine")
    assert (stage(tmp_path, cut=2) / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["file.txt", "manifest.json"])
def test_a_foreign_file_with_one_of_our_names_is_not_overwritten(tmp_path, name):
    (tmp_path / "step").mkdir()
    (tmp_path / "step" / name).write_text(mine := '{"name": "mine"}')
    with pytest.raises(InputError, match="would be overwritten"):
        stage(tmp_path)
    assert (tmp_path / "step" / name).read_text() == mine


def test_a_second_run_is_kept_out(tmp_path):
    with RunFolder(tmp_path), pytest.raises(InputError, match="Another run"):
        stage(tmp_path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    manifest = stage(tmp_path) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        stage(tmp_path)
