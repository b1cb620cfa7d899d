"""The report: one HTML page that needs no other file, and its figures as PNG and PDF."""

import base64
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import yaml

from trackfpga.core.templating import render
from trackfpga.report.material import Material, Plot
from trackfpga.report.plots import firmware, studies
from trackfpga.report.plots.canvas import save_figure
from trackfpga.report.section import section_of
from trackfpga.report.summary import describe_sample, summary_note, summary_rows
from trackfpga.report.tables import core_rows, timed_on


def write_page(material: Material, folder: Path) -> None:
    """Write `report.html`, and each figure into `figures/`."""
    (folder / "figures").mkdir()
    sections: dict[str, list[dict[str, str]]] = {}
    for plots in (section_of(material.model.design).plots, _firmware_plots, _study_plots):
        for plot in plots(material):
            png = save_figure(plot.figure, folder / "figures" / plot.name).read_bytes()
            shown = plot._asdict() | {"png": base64.b64encode(png).decode()}
            sections.setdefault(plot.section, []).append(shown)
    results = material.results
    page = render(
        Path(__file__).with_name("page.html.j2"),
        name=results.config.name,
        sample=describe_sample(results),
        rows=summary_rows(results),
        note=summary_note(results),
        cores=results.synth and core_rows(results.synth),
        sections=sections,
        settings=yaml.safe_dump(
            results.config.model_dump(mode="json", exclude_defaults=True), sort_keys=False, allow_unicode=True
        ),
        version=version("trackfpga"),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _firmware_plots(material: Material) -> Iterator[Plot]:
    if (synth := material.results.synth) and synth["lut"]:
        caption = f"The number after a bar is the core's share of {synth['part']}."
        yield Plot("Firmware", "area", "Area by block", caption, firmware.area_plot(synth))
        core = max(synth["cores"], key=lambda core: core["latency_cycles"])
        if any(key.startswith("timed_") for key in core):
            caption = f"The first few of a stream through {core['top']} with no stalls, {timed_on(synth)}."
            yield Plot("Firmware", "timing", "Timing", caption, firmware.timing_plot(core))


def _study_plots(material: Material) -> Iterator[Plot]:
    if material.scan:
        failed = sum(bool(point["error"]) for point in material.scan["points"])
        caption = "The last scan in this folder. Figures that it leaves unchanged are not drawn."
        caption += f" {failed} of its points failed; scan/scan.csv says why." * bool(failed)
        title = f"Scan of {', '.join(material.scan['keys'])}"
        yield Plot("Studies", "scan", title, caption, studies.scan_plot(material.scan))
    if material.trials:
        caption = (
            "The last study in this folder. No trial beats one on the Pareto front in both AUC and area."
        )
        yield Plot("Studies", "front", "Tuning", caption, studies.front_plot(material.trials))
