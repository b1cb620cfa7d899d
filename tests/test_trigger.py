import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import cli, disguised, groups, score_fts

from trackfpga import estimate, evaluate, load_model, read_hits, track, verify, write_project
from trackfpga.config import Frames
from trackfpga.hardware.rtl.project import read_field_map
from trackfpga.methods.trigger import graphs as frames
from trackfpga.methods.trigger.tracklets import link_tracklets

pytestmark = pytest.mark.usefixtures("quick_figures")
TINY = """
method: trigger
simulation: {events: 300}
training: {epochs: 3, batch_size: 8, learning_rate: 0.02}
quantization: {aware: {epochs: 1, lut_price: 0.003, weight_digits: 1}}
trigger:
  frames: {segments: [[15, 16], [16, 17]], slots: 5, long: 3}
  network: {rounds: [[near, far], near], message: 2, node: 2, output: 3}
hardware: {test_graphs: 30}
"""
LONG = """
method: trigger
simulation: {events: 12}
training: {epochs: 1}
trigger:
  frames: {segments: [[1, 9]], slots: 3, near: 1, far: 1, long: 1}
  network: {rounds: [near], message: 1, node: 1, output: 1}
  threshold: 0.01
hardware: {test_graphs: 30}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Every stage, for a design of three layers."""
    folder = tmp_path_factory.mktemp("trigger") / "my run"
    folder.mkdir()
    (folder / "tiny.yaml").write_text(TINY)
    cli("run", folder / "tiny.yaml", "--out", folder)
    return folder


def one_layer(tubes, drifts):
    columns = {"event_id": 0, "layer": 1, "tube": tubes, "drift": drifts, "word": range(len(tubes))}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("tubes", "drifts", "settings", "slots", "cut"),
    [
        ([3, 3, 3, 4], [1, 2, 9, 2], {}, [0, 1, -1, 2], 0),
        ([3, 3, 3, 4], [1, 1, 9, 2], {}, [0, -1, 1, 2], 0),
        ([3, 3, 4], [1, 2, 2], {"hits_a_tube": 1}, [0, -1, 1], 0),
        (range(10), [0] * 10, {}, [*range(8), -1, -1], 2),
        ([5] * 31 + [5, 6], [0] * 33, {}, [0] + [-1] * 32, 2),
    ],
)
def test_repeats_and_overflow_follow_the_stated_rule(tubes, drifts, settings, slots, cut):
    slotted = frames.with_slots(one_layer(tubes, drifts), Frames(**settings))
    assert (slotted.slot.tolist(), slotted.cut.sum()) == (slots, cut)


def test_angles_follow_the_geometry_and_the_nearest_hits_get_edges(hits):
    graphs = frames.build_trigger_graphs(hits, Frames())
    nodes = pd.DataFrame({"event_id": graphs.event_id[graphs.node_graph], "hit_id": graphs.hit_id}).merge(
        hits
    )
    nodes = nodes.assign(layer=graphs.nodes[:, 0], angle=graphs.nodes[:, 3].astype(int))
    assert (nodes.angle / 2**13 * nodes.z + nodes.x).abs().max() < 0.6
    pairs = nodes.reset_index().merge(
        nodes.reset_index().assign(layer=nodes.layer + 1), on=["event_id", "layer"]
    )
    pairs = pairs.assign(gap=(pairs.angle_x - pairs.angle_y).abs()).sort_values("gap")
    nearest = pairs.groupby("index_x").head(1).query("gap < 60")
    found = pd.DataFrame({"index_y": graphs.edge_index[0], "index_x": graphs.edge_index[1]}).merge(pairs)
    # Midpoints are coarse, so a lane may take a hit that is as near within their step.
    assert (found.groupby("index_x").gap.min().reindex(nearest.index_x).to_numpy() <= nearest.gap + 16).all()
    assert len(nearest) > 5000


def test_chains_take_each_sender_once_and_follow_clear_scores(hits):
    graphs = frames.build_trigger_graphs(hits, Frames())
    link, heads = link_tracklets(graphs, np.random.default_rng(0).random(len(graphs.edges)), 0.2, ((1, 8),))
    senders = graphs.edge_index[0, link[link >= 0]]
    assert len(set(senders)) == len(senders) > 4000
    link, heads = link_tracklets(graphs, graphs.labels, 0.5, ((1, 8),))
    np.testing.assert_array_equal(np.sort(link[link >= 0]), np.flatnonzero(graphs.labels))
    on_tracklet = heads[0] >= 0
    np.testing.assert_array_equal(graphs.particle_id[heads[0][on_tracklet]], graphs.particle_id[on_tracklet])


def test_the_shipped_model_meets_its_targets_and_our_metrics_equal_the_scorer(shared, panda_data, tmp_path):
    hits, model = read_hits(panda_data / "evtcomplete_digi.root"), load_model("panda-trigger")
    hits[["event_id", "hit_id", "x", "z", "layer_id", "iso"]].sample(frac=1, random_state=0).to_csv(
        tmp_path / "bare.csv"
    )
    result = cli(
        "track",
        "--model",
        "panda-trigger",
        "--backend",
        "fixed",
        tmp_path / "bare.csv",
        "-o",
        tmp_path / "out.csv",
    )
    scored, ours = score_fts(shared, "tracklets", tmp_path / "out.csv")["mean"], evaluate(model, hits)
    assert scored["fully_found"] >= 0.75 and scored["ghost_rate"] <= 0.08
    assert {name: ours["fixed"]["mean"]["tracklets"][name] for name in scored} == pytest.approx(scored)
    assert f"{ours['overflow']['events']} events overflow" in result.stderr
    cost = estimate(model, hits)
    assert cost["interval_cycles"] <= 12.5 and cost["latency_cycles"] <= 125 and cost["lut"] <= 0.35 * 298_560


def test_tracklets_depend_on_neither_truth_nor_row_order(hits):
    model, table = load_model("panda-trigger"), disguised(hits)
    assert groups(track(model, table, "fixed").merge(table), "old_id") == groups(track(model, hits, "fixed"))


def test_the_verilog_gives_the_integer_models_table(run, hits):
    model = load_model(run)
    found = track(model, hits, "rtl")
    pd.testing.assert_frame_equal(found, track(model, hits, "fixed"))
    assert len(groups(found)) > 300


def test_the_measured_figures_agree_with_the_cost_model(run):
    synth, model = json.loads((run / "synth.json").read_text()), load_model(run)
    expected = estimate(model, pd.read_parquet(run / "holdout/hits.parquet"))
    assert (synth["top"], synth["dsp"], synth["mismatches"]) == ("trigger_core", 0, 0)
    assert not synth["dsp_allowed"] and "turned off" in (run / "report/report.html").read_text()
    assert synth["latency_cycles"] == expected["latency_cycles"]
    assert synth["timed_events"]["worst_latency_cycles"] <= synth["latency_cycles"] + 32 - 5
    assert synth["interval_cycles"] == pytest.approx(expected["interval_cycles"], rel=0.15)
    assert synth["lut"] == pytest.approx(expected["lut"], rel=0.15)
    assert all((run / name).is_file() for name in synth["sources"])
    assert (run / "report/figures/timing.png").is_file()


def test_a_moved_segment_reaches_the_firmware_and_old_results_are_withdrawn(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    cli("train", folder / "tiny.yaml", "--out", folder, "--set", "trigger.frames.segments=[[15, 17]]")
    assert load_model(folder).design.trigger.frames.segments == ((15, 17),)
    info = json.loads(cli("info", folder).stdout)
    assert info["synth"] is None and info["metrics"] is None


def test_negative_event_ids_stay_apart_from_the_corner_cases(run, hits, tmp_path):
    write_project(load_model(run), "rtl", tmp_path, hits.assign(event_id=hits.event_id - 20))
    assert verify(tmp_path)["compared"] > 500


def in_icarus(project, program):
    folder = project / "bench/trigger"
    sources = [f"../../src/{path.name}" for path in (project / "src").iterdir()]
    subprocess.run([program("iverilog"), "-g2012", "testbench.v", *sources], cwd=folder, check=True)
    return subprocess.run([program("vvp"), "a.out"], cwd=folder, capture_output=True, text=True)


def test_the_bundle_passes_its_own_four_state_bench(run, tmp_path, program):
    project = shutil.copytree(run / "rtl", tmp_path / "rtl")
    assert "PASSED: 70 events" in in_icarus(project, program).stdout
    assert "-top trigger_core" in (project / "vivado/trigger.tcl").read_text()


FAULTS = {
    "a weight": ("trigger_lanes.v", r"(module trigger_output_17_lane.*?) - ", r"\1 + "),
    "repeats kept": ("trigger_blocks.v", r"assign repeats = .*?;", "assign repeats = 1'b0;"),
    "overflow unflagged": ("trigger_blocks.v", "cut <= cut_so_far", "cut <= 1'b0"),
    "a sender taken twice": ("trigger_blocks.v", r"gone \| takes", "takes"),
    "frames that overlap": ("trigger_blocks.v", r"assign too_early = .*?;", "assign too_early = 1'b0;"),
    "a reset that is missed": ("trigger_core.v", r"(to_frame_valid_at\d+ \([^;]*\.rst\()\w+", r"\g<1>1'b0"),
}


def planted(run, folder, fault):
    name, pattern, replacement = FAULTS[fault]
    path = shutil.copytree(run / "rtl", folder / "rtl") / "src" / name
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.DOTALL)
    assert count
    path.write_text(text)
    return folder / "rtl"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_bundles_bench_catches_a_planted_fault(run, tmp_path, program, fault):
    done = in_icarus(planted(run, tmp_path, fault), program)
    assert done.returncode and "FAILED" in done.stdout


def test_verify_catches_a_planted_fault_and_a_flipped_bit(run, tmp_path):
    assert re.search(
        r"event -?\d+, slot \d, layer 17", cli("verify", planted(run, tmp_path, "a weight"), status=1).stderr
    )
    path = shutil.copytree(run / "rtl", tmp_path / "flipped") / "bench/trigger/labels.hex"
    *lines, last = path.read_text().split()
    path.write_text("\n".join([*lines, f"{int(last, 16) ^ 0x100:0{len(last)}x}"]))
    assert "layer 15" in cli("verify", tmp_path / "flipped", status=1).stderr


def test_the_walk_reaches_the_head_of_a_chain_of_nine_layers(hits, tmp_path, program):
    """The longest segment, as in the shipped trigger: eight hops over three cycles."""
    (tmp_path / "long.yaml").write_text(LONG)
    cli("train", tmp_path / "long.yaml", "--out", tmp_path / "run")
    write_project(load_model(tmp_path / "run"), "rtl", project := tmp_path / "rtl", hits)
    stream = read_field_map(project, "trigger").streams[-1].inside
    labels = stream.column(stream.from_hex((project / "bench/trigger/labels.hex").read_text()), "label")[
        :, -1
    ]
    assert set(labels[labels > 0] >> 4 & 7) == set(range(8))  # chains from every layer end in the last
    assert "PASSED" in in_icarus(project, program).stdout
    path = project / "src/trigger_blocks.v"
    path.write_text(re.sub("assign going7 = .*", "assign going7 = 1'b0;", path.read_text()))
    assert "FAILED" in in_icarus(project, program).stdout


def test_what_the_trigger_cannot_do_is_refused(hits, tmp_path):
    hits.to_csv(tmp_path / "hits.csv")
    files = tmp_path / "hits.csv", "-o", tmp_path / "out.csv"
    for arguments, message in [
        (["predict", "--backend", "rtl", *files], "puts out tracklets"),
        (["track", "--backend", "hls", *files], "Use the back end rtl"),
        (["convert", "--backend", "hls", "--out", tmp_path], "Use the back end rtl"),
        (["convert", "--out", tmp_path, "--set", "hardware.lanes=3"], "no effect"),
        (["convert", "--out", tmp_path, "--set", "trigger.frames.slots=6"], "train again"),
    ]:
        assert message in cli(*arguments, "--model", "panda-trigger", status=2).stderr
