"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)


def overrides_such_as(example: str, key: str = "key") -> Callable:
    meaning = f"Change a {key}, such as {example}."
    return click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help=meaning)


overrides = overrides_such_as("hardware.lanes=4", "config key")

config = click.argument("config", type=FILE)
out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Run folder [default: runs/<name of CONFIG>].",
)
trial = click.option(
    "--trial", metavar="N|best", help="Take the settings of a trial that `tune` ran in this folder."
)
inputs = click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
CONVERTED = ["hls", "rtl", "opencl", "sycl", "onnx"]
MODEL_HELP = "A shipped model's name, or a run folder."


def output(endings: str) -> Callable:
    return click.option("-o", "--output", required=True, type=OUTPUT, help=f"A {endings} file.")
