"""From a model to the sources of a back end."""

from trackfpga.hardware.projects import find_projects, target, verify, write_project

__all__ = ["find_projects", "target", "verify", "write_project"]
