"""Jinja templates for generated sources and pages."""

from pathlib import Path
from typing import Any


def render(template: Path, **values: Any) -> str:
    """Fill in a template file. In `.html.j2` templates, values are escaped."""
    import jinja2  # slow to import, and tracking renders nothing

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(template.parent),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template.name).render(values)
