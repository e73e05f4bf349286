"""Build a self-contained HTML page. Text is escaped unless it is `Markup`."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from bonavox.errors import InputError

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #162221 }
body { max-width: 90rem; margin: 2rem auto; padding: 0 1rem }
p, li { max-width: 62rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dddb }
h3 { margin-bottom: .3rem }
li { margin-bottom: .4rem; overflow-wrap: anywhere }
img { max-width: 100% }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e4eae9; text-align: right }
th { color: #52625f; vertical-align: bottom }
th:first-child, td:first-child { text-align: left; white-space: nowrap }
td small { color: #52625f; white-space: nowrap }
"""


class Markup(str):
    pass


def _html(content: object) -> str:
    return content if isinstance(content, Markup) else escape(str(content))


def tag(name: str, *content: object) -> Markup:
    return Markup(f"<{name}>{''.join(map(_html, content))}</{name}>")


def bullets(entries: Iterable[object]) -> Markup:
    return tag("ul", *(tag("li", entry) for entry in entries))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    def cell(content: object) -> Markup:
        return (
            content
            if isinstance(content, Markup) and content.startswith("<td")
            else tag("td", content)
        )

    head = tag("tr", *(tag("th", title) for title in header))
    body = (tag("tr", *map(cell, row)) for row in rows)
    return Markup(f'<div class="wide">{tag("table", head, *body)}</div>')


def write_page(path: Path, title: str, parts: Iterable[Markup], *, style: str = "") -> None:
    """`style` is CSS, which follows that of every page."""
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    styles = f"<style>{_STYLE}{style}</style>"
    content = "\n".join([tag("title", title), styles, tag("h1", title), *parts])
    page = f'<!doctype html>\n<html lang="en">{head}\n{content}\n</html>\n'
    try:
        # A file's name need not be valid Unicode.
        path.write_text(page, "utf-8", "backslashreplace")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
