"""The headline table: a run's figures beside the published ones, or beside the baseline's."""

from collections.abc import Iterator
from typing import Any

from tabulate import tabulate

from trackfpga.hardware.backends import backend_of
from trackfpga.report.material import Results, Row, listed, verdict_on
from trackfpga.report.section import section_of
from trackfpga.report.tables import DSPS_OFF, part_of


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
        f"{graphs['events']:,} events with {graphs['hits']:,} hits from {origin}, "
        f"{section_of(config).selection(results)}.{_describe_conditions(results.metrics.get('conditions'))}"
    )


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
    return section_of(results.config).note(results)


def summary_rows(results: Results) -> list[list[str]]:
    """Return the headers, and then the rows. A column with nothing in it is left out."""
    section = section_of(results.config)
    rows = [*section.rows(results), *_firmware_rows(results)]
    headers = Row("", section.reference, "this run", "target", "source")
    shown = [place for place in range(len(headers)) if any(row[place] for row in rows)]
    return [[row[place] for place in shown] for row in (headers, *rows)]


def _firmware_rows(results: Results) -> Iterator[Row]:
    section, targets, synth = section_of(results.config), results.config.targets, results.synth
    published = {"check": "", "latency": "", "interval": "", "area": "", "minutes": ""} | dict(
        section.published_hardware(results)
    )
    for name, checked in results.verified.items():
        backend = backend_of(results.config.spec, name)
        floats = not backend.exact
        found = (
            f"{checked['mismatches']} of {checked['compared']:,} {'results' if floats else section.results} "
            "differ"
        )
        yield Row(
            f"{'torch' if floats else 'fixed'} against {name}",
            published["check"],
            found,
            "",
            backend.checked_by,
        )
    if not synth:
        return
    if kernel := synth.get("kernel"):
        one, whole = kernel["memory_of_one_layer"], kernel["memory"]
        share = [one["bram_share"]]
        verdict = verdict_on(share, [targets.bram_share], "<", ".0%")
        yield Row(
            f"block RAM for a layer at {one['hits']} hits",
            published["memory"],
            listed(share, ".1%"),
            verdict,
            "model",
        )
        yield Row(
            "for layers {} to {}".format(*kernel["chip_layers"]),
            "",
            listed([whole["bram_share"]], ".1%"),
            "",
            "model",
        )
        return

    def row(figure: str, reference: str, key: str, spec: str, unit: str) -> Row:
        verdict = verdict_on([synth[key]], [getattr(targets, key)], "<")
        return Row(
            figure,
            reference,
            f"{listed([synth[key]], spec)} {unit}".replace("1 cycles", "1 cycle", synth[key] == 1),
            verdict,
            synth["evidence"].get(key, ""),
        )

    latency, interval = _timing_labels(synth)
    yield row(latency, published["latency"], "latency_cycles", "g", "cycles")
    if timed := synth.get("timed_events"):
        spread = "{mean_latency_cycles:g}, {worst_latency_cycles} cycles".format(**timed)
        verdict = verdict_on([timed["worst_latency_cycles"]], [targets.latency_cycles], "<")
        yield Row(f"mean, worst latency of {timed['events']:,} events", "", spread, verdict, "rtl-simulation")
    yield row(interval, published["interval"], "interval_cycles", "g", "cycles")
    part, cores = part_of(synth), synth["cores"]
    counted = ("lut", "dsp") if synth.get("dsp_allowed", True) else ("lut",)
    largest = {name: max(core[name] for core in cores) for name in counted}
    shares = [part.share(name, used) for name, used in largest.items()]
    verdict = verdict_on(shares, [targets.lut_share, targets.dsp_share], "<<", ".0%")
    figure = "LUT, DSP" + " of the largest core" * (len(cores) > 1)
    area = listed([*largest.values()], ",") if None in shares else listed(shares, ".1%")
    area += f", {DSPS_OFF}" * ("dsp" not in counted)
    yield Row(figure, published["area"], area, verdict, synth["evidence"]["lut"])
    yield row("critical path", "", "delay_ns", ".2f", "ns")
    minutes = [results.synth_seconds and results.synth_seconds / 60]
    verdict = verdict_on(minutes, [targets.minutes], "<")
    yield Row(
        "time to get those figures",
        published["minutes"],
        f"{listed(minutes, '.1f')} minutes",
        verdict,
        "wall clock",
    )


def _timing_labels(synth: dict[str, Any]) -> tuple[str, str]:
    if timed := synth.get("timed_events"):
        return f"latency at {timed['slots']} hits a layer", "initiation interval over those events"
    if timed := synth.get("timed_stream"):
        return f"latency at {timed['mhz']} MHz, 99th percentile", "initiation interval of a layer's hits"
    if timed := synth.get("timed_words"):
        return "latency of a triplet", f"initiation interval between words of {timed['lanes']}"
    if timed := synth.get("timed_graph"):
        return "latency at {nodes} nodes, {edges} edges".format(**timed), "initiation interval"
    return "latency", "initiation interval"
