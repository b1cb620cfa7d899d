"""Where figures stand in the manual's pages.

A figure stands once, between `<!-- figure: NAME -->` and `<!-- end -->`. Another page repeats one cell of
its tables between `<!-- quote: NAME; ROW -->` and `<!-- end -->`. A third part names the column, if that is
not the second.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

FIGURE = re.compile(r"<!-- figure: (\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
QUOTE = re.compile(r"<!-- quote: (.*?) -->(.*?)<!-- end -->")


def write_figure(pages: Sequence[Path], name: str, text: str) -> None:
    def filled(match: re.Match) -> str:
        return f"<!-- figure: {name} -->\n{text}\n<!-- end -->" if match[1] == name else match[0]

    for page in pages:
        page.write_text(FIGURE.sub(filled, page.read_text("utf-8")), encoding="utf-8")


def with_quotes(pages: Sequence[Path]) -> dict[Path, str]:
    """Return each page's text, with its quotes as the figures have them now."""
    texts = {page: page.read_text("utf-8") for page in pages}
    figures = dict(FIGURE.findall("".join(texts.values())))

    def filled(match: re.Match) -> str:
        name, *place = match[1].split("; ")
        return f"<!-- quote: {match[1]} -->{cell(figures[name], *place)}<!-- end -->"

    return {page: QUOTE.sub(filled, text) for page, text in texts.items()}


def cell(figure: str, row: str, column: str | None = None) -> str:
    """Look in the first table that has both."""
    for headers, *rows in _tables(figure):
        for cells in rows:
            if cells[0] == row and column in (None, *headers):
                return cells[headers.index(column) if column else 1]
    raise LookupError(f"No table has the row {row!r} and the column {column!r}:\n{figure}")


def _tables(figure: str) -> Iterator[list[list[str]]]:
    for table in re.findall(r"(?:^\|.*\n?)+", figure, re.MULTILINE):
        yield [[text.strip() for text in line.split("|")[1:-1]] for line in table.splitlines()]
