"""`fit-budget`: the fastest firmware within an area and a loss of AUC."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from trackfpga.config import Config, Design, Simulation
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.graphs import Graphs
from trackfpga.detectors.panda.detector import Panda
from trackfpga.hardware.cost_model import estimate
from trackfpga.methods.interaction.calibration import width_search
from trackfpga.methods.interaction.rtl.cost_model import LEAST_LUTS_A_CORE
from trackfpga.nn.metrics import edge_figures
from trackfpga.nn.model import Model, Segment, builder_of, load_model
from trackfpga.workflow import Firmware, Run, RunFolder, steps

TOLERANCES = np.geomspace(0.08, 0.0001, 20)
MOST_LANES = 64
SIMULATED_EVENTS = 2000
FITTED = "fitted"

log = logging.getLogger(__name__)


class Budget(NamedTuple):
    """What `fit_run` and `fit_model` may spend.

    Example:
        >>> design = config.Design(hardware={"part": "xczu7ev-ffvc1156-2-e"})
        >>> Budget(area=0.25, auc_loss=0.001).allows(design, "lut")
        57600
    """

    area: float
    """Share of the part's LUTs, and of its flip-flops, for all cores together."""
    auc_loss: float
    """Most AUC that any segment may lose against its float network."""

    def allows(self, design: Design, resource: str) -> int:
        if not (total := getattr(design.hardware.device, resource)):
            raise InputError(
                f"A budget is a share of {design.hardware.part}, whose size is not known. "
                f"Set `hardware.totals.{resource}`."
            )
        return int(self.area * total)

    def refusal(self, design: Design, need: str) -> InputError:
        return InputError(
            f"The design cannot fit: it needs {need}, and {self.area:.2%} of {design.hardware.part} is "
            f"{self.allows(design, 'lut'):,} LUTs. Allow more area or AUC loss, or use a narrower network."
        )

    def check_before_training(self, design: Design) -> None:
        if not design.spec.has_capacity:
            raise InputError(
                "Only a design with `method: tracklets` or `edges` has lanes to choose. "
                "Use `scan` for this one."
            )
        self.allows(design, "ff")  # a part of unknown size is refused before any training
        least = LEAST_LUTS_A_CORE * len(builder_of(design).segments(design))
        if least > self.allows(design, "lut"):
            raise self.refusal(design, f"at least {least:,} LUTs whatever the network")


def fit_run(run: Run, budget: Budget) -> dict[str, Any]:
    """Choose the fewest bits that keep the AUC, then the most lanes within `budget`, and confirm with Yosys.

    `fitted` in the folder of `run` gets the model, its `rtl`, `synth.json`, and the `fit.json` that is
    returned. A budget that no network can meet is refused before any training.

    Example:
        >>> tiny = trackfpga.load_config("tiny.yaml")
        >>> with RunFolder("run") as folder:
        ...     fit = fit_run(Run(tiny, folder), Budget(area=0.01, auc_loss=0.05))
        >>> load_model("run/fitted").design.hardware.lanes == fit["lanes"]
        True
    """
    budget.check_before_training(run.config)
    calibration, validation = (steps.load_graphs(run.graphs, share) for share in ("train", "validation"))
    with RunFolder(run.folder.path / FITTED) as folder:
        return _fit(load_model(run.model), budget, calibration, validation, folder)


def fit_model(model: Model, budget: Budget, folder: RunFolder) -> dict[str, Any]:
    """Like `fit_run`, for a finished `model` of PANDA, into `folder`. Simulated events set the widths.

    Example:
        >>> with RunFolder("run") as folder:
        ...     tiny = Run(trackfpga.load_config("tiny.yaml"), folder).finished
        ...     fit = fit_model(tiny, Budget(area=0.01, auc_loss=0.05), folder)
        >>> fit["segments"][1]["auc_loss"] <= 0.05, fit["synth"]["mismatches"]
        (True, 0)
    """
    budget.check_before_training(model.design)
    if not isinstance(model.detector, Panda):
        raise InputError(
            "Only PANDA's simulator is true enough to evaluate widths on. Give the model's config instead."
        )
    samples = (Config(simulation=Simulation(events=SIMULATED_EVENTS), seed=seed) for seed in (101, 102))
    calibration, validation = (model.graphs(model.detector.simulated(sample)) for sample in samples)
    with RunFolder(folder.path / FITTED) as fitted:
        return _fit(model, budget, calibration, validation, fitted)


def _fit(
    model: Model,
    budget: Budget,
    calibration: Mapping[int, Graphs],
    validation: Mapping[int, Graphs],
    folder: RunFolder,
) -> dict[str, Any]:
    chosen = {
        n: _fewest_bits(own, calibration[n], validation[n], budget.auc_loss)
        for n, own in model.segments.items()
    }
    model = replace(model, segments={number: segment for number, (segment, _) in chosen.items()})
    most_lanes = MOST_LANES
    estimated_luts = float(budget.allows(model.design, "lut"))
    while True:
        fitted = _most_lanes(model, budget, most_lanes, estimated_luts)
        lanes = fitted.design.hardware.lanes
        expected = estimate(fitted)["lut"]
        log.info(f"{lanes} lanes take about {expected:,} LUTs by the cost model. Confirming with Yosys.")
        synth = read_json(Firmware.on_simulated_events(folder, fitted).synth / "synth.json")
        excess = max(synth[resource] / budget.allows(model.design, resource) for resource in ("lut", "ff"))
        if excess <= 1:
            break
        if lanes == 1:
            raise budget.refusal(
                model.design, f"{synth['lut']:,} LUTs and {synth['ff']:,} flip-flops by Yosys"
            )
        most_lanes = lanes - 1
        estimated_luts = expected / excess
    result = {
        "budget": budget._asdict(),
        "lanes": lanes,
        "estimated_lut": expected,
        "segments": {number: figures for number, (_, figures) in chosen.items()},
        "synth": {key: value for key, value in synth.items() if key not in ("cores", "sources")},
    }
    stored = {"design": fitted.design, "segments": [own.integers for own in fitted.segments.values()]}
    folder.stage("model", fitted.save, settings=stored)
    folder.stage("fit", lambda out: write_json(out / "fit.json", result), settings=result)
    return result


def _fewest_bits(
    segment: Segment, calibration: Graphs, validation: Graphs, allowed: float
) -> tuple[Segment, dict[str, Any]]:
    def auc(scores: np.ndarray) -> float:
        return edge_figures(validation.labels, scores, 0.5)["auc"]

    floating = auc(segment.network.scores(validation, segment.scaling))
    search = width_search(segment.network, segment.scaling, calibration)
    for tolerance in TOLERANCES.tolist():
        fixed = search.cheapest(tolerance)
        loss = floating - auc(fixed.to_scores(fixed.logits(validation)))
        if loss <= allowed:
            figures = {"tolerance": tolerance, "auc_loss": loss, "types": fixed.types}
            return replace(segment, integers=fixed), figures
    raise InputError(f"Even the widest formats lose {loss:.2g} of AUC. Allow at least that.")


def _most_lanes(model: Model, budget: Budget, most: int, luts: float) -> Model:
    """Of the designs that fit, return the smallest with the shortest initiation interval."""
    designs = [
        model.with_settings({"hardware.lanes": n, "hardware.node_lanes": None}) for n in range(1, most + 1)
    ]
    costs = []
    for design in designs:
        cost = estimate(design)
        if cost["lut"] > luts:
            break
        costs.append((cost["interval_cycles"], cost["lut"]))
    if not costs:
        raise budget.refusal(model.design, f"about {cost['lut']:,} LUTs with one lane")
    return designs[costs.index(min(costs))]
