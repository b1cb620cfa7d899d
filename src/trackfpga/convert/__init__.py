"""From a `FixedModel` to firmware sources: one folder a back end."""

from trackfpga.convert.projects import BACKENDS, find_projects, firmware_logits, verify, write_project

__all__ = ["BACKENDS", "find_projects", "firmware_logits", "verify", "write_project"]
