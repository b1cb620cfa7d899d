"""The headline table: a run's figures, one a row."""

from collections.abc import Iterator
from typing import Any

from tabulate import tabulate

from trackfpga.config.parts import RESOURCES
from trackfpga.hardware.backends import backend_of
from trackfpga.report.material import Results, Row, row
from trackfpga.report.quantities import cycles, number
from trackfpga.report.section import section_of
from trackfpga.report.tables import FIGURE_NAMES, clock_of, part_of, shown

UNCERTAINTIES = "Uncertainties are statistical, and one sigma."


def summary_table(results: Results) -> str:
    """Return the table in Markdown, under a line that says what it was measured on."""
    headers, *rows = summary_rows(results)
    table = tabulate(rows, headers, tablefmt="github", disable_numparse=True)
    return f"{results.config.name}: {describe_sample(results)}\n\n{table}\n\n{summary_note(results)}"


def describe_sample(results: Results) -> str:
    config, graphs = results.config, results.graphs
    share = (
        "the test share of the training files" if config.data.train else "simulated events unseen in training"
    )
    origin = ", ".join(path.name for path in config.data.evaluate) or share
    return (
        f"{graphs['events']:,} event{'s' * (graphs['events'] != 1)} with {graphs['hits']:,} hits "
        f"from {origin}, {section_of(config).selection(results)}."
        f"{_describe_conditions(results.metrics.get('conditions'))}"
        f"{_describe_seen(results.metrics.get('trained_on'))}"
    )


def _describe_seen(seen: dict[str, int] | None) -> str:
    if not seen:
        return ""
    return f" The model was trained on {seen['events']:,} or more of them, so these figures are too good."


def _describe_conditions(record: dict[str, Any] | None) -> str:
    if not record:
        return ""
    parts = [
        f"{key.replace('_', ' ')} from {own['file']}" for key, own in record.items() if isinstance(own, dict)
    ]
    if momentum := record["beam_momentum"]:
        parts.insert(0, f"a beam of {momentum:g} GeV/c{' (assumed)' * record['field_assumed']}")
    return f" Conditions: {', '.join(parts)}."


def summary_note(results: Results) -> str:
    return f"{section_of(results.config).note(results)} {UNCERTAINTIES}"


def summary_rows(results: Results) -> list[list[str]]:
    """Return the headers, and then the rows. A column with nothing in it is left out."""
    section = section_of(results.config)
    rows = [*section.rows(results), *_check_rows(results), *_firmware_rows(results)]
    headers = Row("", "this run", "source", section.baseline, "target")
    columns = ("figure", "ours", "baseline", "target", "source")
    kept = [column for column in columns if any(getattr(own, column) for own in rows)]
    return [[getattr(own, column) for column in kept] for own in (headers, *rows)]


def _check_rows(results: Results) -> Iterator[Row]:
    section = section_of(results.config)
    for name, checked in results.verified.items():
        backend = backend_of(results.config.spec, name)
        figure = f"{section.results} of {name} that differ from fixed"
        yield row(
            figure if backend.exact else f"results of {name} that differ from torch",
            f"{checked['mismatches']} of {checked['compared']:,}",
            backend.checked_by,
        )


def _firmware_rows(results: Results) -> Iterator[Row]:
    if not (synth := results.synth):
        return
    yield from _timing_rows(results, synth)
    yield from _area_rows(results, synth)
    if synth["delay_ns"] is not None:
        verdict = results.verdict("delay_ns", synth["delay_ns"], "<")
        delay = number(synth["delay_ns"], ".2f", "ns")
        yield row("critical path", delay, synth["evidence"]["delay_ns"], target=verdict)
    if results.synth_seconds:
        minutes = results.synth_seconds / 60
        verdict = results.verdict("minutes", minutes, "<")
        yield row(
            "time to build and measure", number(minutes, ".1f", "minutes"), "wall clock", target=verdict
        )


def _timing_rows(results: Results, synth: dict[str, Any]) -> Iterator[Row]:
    if synth["latency_cycles"] is None:
        return
    clock, source = clock_of(synth), synth["evidence"]["latency_cycles"]

    def timed(figure: str, count: float, target: str) -> Row:
        return row(figure, cycles(count, clock.ns), source, target=results.verdict(target, count, "<"))

    latency, interval = _timing_labels(synth)
    yield row("clock period", number(clock.ns, ".3g", "ns"), clock.source)
    yield timed(latency, synth["latency_cycles"], "latency_cycles")
    events = synth.get("timed_events", {})
    for kind in ("mean", "worst"):
        if count := events.get(f"{kind}_latency_cycles"):
            yield timed(f"{kind} latency of {events['events']:,} events", count, "latency_cycles")
    yield timed(interval, synth["interval_cycles"], "interval_cycles")


def _area_rows(results: Results, synth: dict[str, Any]) -> Iterator[Row]:
    part, cores = part_of(synth), synth["cores"]
    for key in RESOURCES:
        if synth[key] is not None:
            largest = max(cores, key=lambda core: core[key])
            verdict = results.verdict(f"{key}_share", part.share(key, largest[key]), "<", ".0%")
            figure = FIGURE_NAMES[key] + " of the largest core" * (len(cores) > 1)
            yield row(figure, shown(largest, key, part), synth["evidence"][key], target=verdict)


def _timing_labels(synth: dict[str, Any]) -> tuple[str, str]:
    if hits := synth.get("timed_events", {}).get("mean_hits"):
        return f"mean latency at {hits:,} hits an event", "mean initiation interval between those events"
    if timed := synth.get("timed_events"):
        return f"latency at {timed['slots']} hits a layer", "initiation interval over those events"
    if timed := synth.get("timed_stream"):
        return f"latency at {timed['mhz']} MHz, 99th percentile", "initiation interval of a layer's hits"
    if timed := synth.get("timed_words"):
        item = timed.get("item", "triplet")
        return f"latency of a {item}", f"initiation interval between words of {timed['lanes']}"
    if timed := synth.get("timed_graph"):
        return "latency at {nodes} nodes, {edges} edges".format(**timed), "initiation interval"
    return "latency", "initiation interval"
