"""Print the devices whose totals are built in."""

from tabulate import tabulate

from trackfpga.config.parts import DEVICES

HEADERS = ["device", "maps to", "LUT", "FF", "DSP", "block RAM (36 kbit)", "free to build"]

if __name__ == "__main__":
    rows = [[name, *part[:-1], "yes" if part.free else "no"] for name, part in DEVICES.items()]
    print(tabulate(rows, HEADERS, "github", intfmt=","))
