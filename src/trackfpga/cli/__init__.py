"""The command line. It parses, calls and prints; the library is imported only when a command runs."""

from trackfpga.cli import data, firmware, stages, studies
from trackfpga.cli.group import main

for module in (stages, firmware, studies, data):
    for command in module.COMMANDS:
        main.add_command(command)

__all__ = ["main"]
