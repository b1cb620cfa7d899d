"""Measure the published figures again, and write them into the docs. All of them take several hours.

With no NAME, every one is measured. The cells that the README and other pages quote follow.
docs/results.md says what --data must hold.
"""

import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
from pages import with_quotes, write_figure

ROOT = Path(__file__).parents[1]
PANDA, TRACKML, VELO = "{data}/panda/evtcomplete_digi.root", "{data}/trackml/pixel_pt1", "{data}/velo/minbias"
GEANT4 = [f"{{data}}/panda/geant4/beam_{momentum}.parquet" for momentum in (1.5, 8.9, 15)]
THESIS_SCANS = "pz-cut slope-cut training-size width threshold precision auc-bits lanes graph-size"


def _shipped(name: str, events: str = "") -> list[str]:
    return [f"scripts/measure_model.py {name} configs/{name}.yaml {events} --out {{out}}/{name}"]


def _trained(name: str, options: str = "", command: str = "evaluate") -> str:
    return f"-m trackfpga {command} configs/{name}.yaml --out {{out}}/{name} {options}"


def _scan(name: str, folder: str, options: str = "") -> list[str]:
    return [f"-m trackfpga scan configs/scans/{name}.yaml --out {{out}}/{folder} {options}"]


TRACKML_SPLIT = "--set training.event_ranges=[[1000,1059],[1060,1069],[1070,1079]]"
SMALL_EVENTS_SPLIT = "--set training.event_ranges=[[1000000,1059999],[1060000,1069999],[1070000,1079999]]"
ON_TRACKML = f"--set data.train={TRACKML} {TRACKML_SPLIT}"
AUTHORS = "--set transformer.checkpoint={data}/redvid/encreg_linear_10to50.npz --set simulation.events=500"
ELABD = " ".join(
    f"--set {key}={{data}}/trackml/elabd{file}"
    for key, file in (
        ("data.train", ""),
        ("data.evaluate", ""),
        ("network.checkpoint", "/weights_IN_add_source_to_target_8.npz"),
    )
)
THESIS_WEIGHTS = (
    f"--set network.checkpoint={{data}}/panda/thesis_checkpoint_hidden6.pt --set data.evaluate={PANDA}"
)
RAW = "{data}/trackml/raw/event000021000"
FIGURES = {
    "trackml-gnn": _shipped("trackml-gnn", f"{TRACKML} {TRACKML_SPLIT}"),
    "trackml-full-synth": ["-m trackfpga synth --model trackml-full --out {out}/trackml-full"],
    "velo-firmware": [f"scripts/measure_velo_firmware.py {VELO} {{data}}/velo/upgrade2"],
    "velo-triplet": _shipped("velo-triplet", f"{VELO} --no-firmware"),
    "redvid-encreg": _shipped("redvid-encreg"),
    "redvid-enccla": [_trained("redvid-enccla")],
    "redvid-helical": _shipped("redvid-helical"),
    "encoder-cycles": ["scripts/list_encoder_kernels.py"],
    "trackml-encreg": [_trained("trackml-encreg", f"--set data.train={TRACKML} {SMALL_EVENTS_SPLIT}")],
    "trackml-wide": [_trained("trackml-wide", ON_TRACKML, "run")],
    "redvid-checkpoint": [_trained("redvid-checkpoint", AUTHORS)],
    "static-quantization": [
        _trained("redvid-checkpoint", AUTHORS, "train"),
        "scripts/compare_quantization.py redvid-encreg {out}/redvid-checkpoint",
    ],
    "architectures": ["scripts/measure_architectures.py"],
    "elabd": [_trained("own-network", ELABD, "run")],
    **{
        name: _scan(name, "trackml-scans", ON_TRACKML)
        for name in ("trackml-bits", "trackml-lanes", "trackml-min-pt")
    },
    **{name: _shipped(name, PANDA) for name in ("panda-thesis", "panda-fts", "panda-trigger")},
    "thesis-checkpoint": [_trained("thesis-checkpoint", THESIS_WEIGHTS)],
    **{name: _scan(name, "thesis-scans") for name in THESIS_SCANS.split()},
    "cost-model": ["scripts/check_cost_model.py"],
    "simulator": [f"scripts/compare_simulator.py {PANDA} -o {{out}}/simulator.png"],
    "simulated-collisions": [
        f"scripts/compare_simulator.py {GEANT4[-1]} --events 20000 -o {{out}}/collisions.png"
    ],
    "collisions": [f"scripts/measure_collisions.py {' '.join(GEANT4)}"],
    "streams": [f"scripts/measure_streams.py {' '.join(reversed(GEANT4))}"],
    "flat-mapping": ["scripts/check_flat_mapping.py"],
    "loadable-weights": ["scripts/measure_weights.py tests/stored/format-1/velo-triplet ap_fixed<8,2>"],
    "hls-cycles": ["scripts/count_hls_cycles.py"],
    "routed": ["scripts/measure_routing.py --out {out}/routed"],
    "acts": ["scripts/measure_acts.py --out {out}/acts"],
    "parts": ["scripts/list_parts.py"],
    "dipole": [f"scripts/fit_dipole.py {PANDA}"],
    "trigger-check": ["scripts/check_trigger.py"],
    **{f"online-{name}": [f"scripts/measure_online.py {name} {GEANT4[-1]}"] for name in ("quality", "rates")},
    "online-synth": ["-m trackfpga synth --model panda-online --out {out}/panda-online"],
    "online-check": ["scripts/check_online.py"],
    "aware-training": ["scripts/plot_quantization.py --out {out}/quantization"],
    "picture": ["scripts/draw_stream.py"],
}
TIMED = {
    "opencl-speed": [f"scripts/benchmark_opencl.py {TRACKML} --tune"],
    "velo-speed": [f"scripts/benchmark_velo.py {VELO} {{data}}/velo/upgrade2"],
    "trackml-full": [f"scripts/measure_whole_event.py {RAW}"],
    "trackml-speed": ["scripts/benchmark_trackml.py"],
    "host-speed": ["scripts/benchmark_host.py"],
    "track-speed": [f"scripts/benchmark_tracks.py {GEANT4[-1]}"],
}
"""These need a machine that does nothing else."""
OWN_TIME = re.compile(r"minutes +\| wall clock")
"""A summary's row that times its own run says more of the machine's load than of the design."""


def measured(name: str, data: Path, out: Path) -> str:
    """Return what the figure's last command prints, less the lines that name its files or time it."""
    for command in (FIGURES | TIMED)[name]:
        arguments = [part.format(data=data, out=out) for part in shlex.split(command)]
        printed = subprocess.run([sys.executable, *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True)
        if printed.returncode:
            raise click.ClickException(f"The figure {name} failed, in `python {shlex.join(arguments)}`.")
    lines = printed.stdout.splitlines()
    text = "\n".join(line for line in lines if str(out) not in line and not OWN_TIME.search(line)).strip()
    return f"{text}\n\nTimed on {_processor()}." if name in TIMED else text


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else []
    return f"{len(names)} cores of: {names[0]}" if names else platform.machine()


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*FIGURES, *TIMED]), metavar="[NAME]...")
@click.option("--data", type=click.Path(file_okay=False, resolve_path=True, path_type=Path), default="data")
@click.option(
    "--out", type=click.Path(resolve_path=True, path_type=Path), default="runs/figures", show_default=True
)
@click.option("--docs", type=click.Path(exists=True, path_type=Path), default=ROOT / "docs")
@click.option("--resume", is_flag=True, help="Keep the figures that --out holds already.")
def main(names: tuple[str, ...], data: Path, out: Path, docs: Path, resume: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    pages = [*docs.glob("*.md"), *docs.parent.glob("README.md")]
    for name in names or FIGURES | TIMED:
        kept = out / f"{name}.md"
        if not (resume and kept.exists()):
            kept.write_text(measured(name, data, out), encoding="utf-8")
        write_figure(pages, name, kept.read_text("utf-8"))
    for page, text in with_quotes(pages).items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
