"""Tells hls4ml where these projects lie, and which tool builds them. Run it after moving or copying them.

    python3 link.py [Vivado | Vitis]

hls4ml reads both from each hls4ml_config.yml. Without a name, the tool is the one on PATH, if there is one.
"""

import json
import re
import shutil
import sys
from pathlib import Path

CONFIG = "hls4ml_config.yml"
PROGRAMS = {"Vitis": "vitis-run", "Vivado": "vivado_hls"}
"""What hls4ml's `build` calls, for each of its back ends."""
CLOCK_UNCERTAINTY = {"Vitis": "27%", "Vivado": "12.5%"}


def link(folder: Path, backend: str = "") -> None:
    backend = backend or next((name for name, program in PROGRAMS.items() if shutil.which(program)), "")
    for config in folder.glob(f"*/{CONFIG}"):
        before = text = config.read_text(encoding="utf-8")
        keys = {"OutputDir": str(config.parent.resolve())}
        if backend and (config.parent / "build_prj.tcl").exists():  # a oneAPI project has none
            keys |= {"Backend": backend, "ClockUncertainty": CLOCK_UNCERTAINTY[backend]}
        for key, value in keys.items():
            line = f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
            text = line + re.sub(rf"(?m)^{key}:.*\n", "", text)
        if text != before:
            config.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:] not in ([], *([name] for name in PROGRAMS)):
        sys.exit(__doc__)
    link(Path(__file__).parent, *sys.argv[1:])
