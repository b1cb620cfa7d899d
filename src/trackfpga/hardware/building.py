"""Compiles benches, once for each distinct set of sources."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from trackfpga.core.cache import cache_folder, scratch_folder
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file, file_hash
from trackfpga.core.tools import find_tool, run_tool

QUICK_COMPILING = ("-pipe", "--param", "ggc-min-heapsize=524288")
"""g++ need not collect its garbage below 512 MB."""


def cached_program(recipe: str, files: Mapping[str, Path], build: Callable[[Path], Path]) -> Path:
    """Return the program that `build` makes in a folder that holds `files` under the given names.

    Building from copies keeps the user's paths, with their spaces and quotes, out of the tools' scripts.
    """
    try:
        contents = {name: path.read_bytes() for name, path in sorted(files.items())}
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. Run `trackfpga convert` again.") from error
    key = hashlib.sha256(repr((recipe, version("trackfpga"), version("pyosys"), contents)).encode())
    cached, own = (folder / f"bench-{key.hexdigest()[:32]}" for folder in (cache_folder(), scratch_folder()))
    if program := next(filter(_is_whole, (cached, own)), None):
        return program
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as work:
        for name, content in contents.items():
            Path(work, name).parent.mkdir(parents=True, exist_ok=True)
            Path(work, name).write_bytes(content)
        built = build(Path(work))
        try:
            return _installed(built, cached)
        except OSError:  # The cache is full or read-only.
            return _installed(built, own)


def _is_whole(program: Path) -> bool:
    try:
        return program.with_suffix(".sha256").read_bytes() == file_hash(program).encode()
    except OSError:
        return False


def _installed(built: Path, program: Path) -> Path:
    with atomic_file(program) as partial:
        shutil.copy(built, partial)
    program.with_suffix(".sha256").write_text(file_hash(built))
    return program


def compile_cpp(work: Path, arguments: list[str]) -> Path:
    compiler = find_tool(["g++"], "Install it, for example with `apt install g++`.")
    run_tool([compiler, *QUICK_COMPILING, *arguments, "-o", "bench"], work)
    return work / "bench"
