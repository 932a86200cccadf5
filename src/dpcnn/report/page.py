"""Lays out the report as one self-contained HTML page, and as Markdown."""

import re
from collections.abc import Sequence
from html import escape
from textwrap import indent

from dpcnn.report.sections import Block, Command, Figures, Heading, Table

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white; max-width: 76rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { margin: 2.5rem 0 0; overflow-wrap: anywhere }
p { color: #566070 }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .7rem; border-bottom: 1px solid #dde2e8; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left; white-space: normal }
th { white-space: normal; vertical-align: bottom }
pre { background: #f2f4f7; padding: .7rem; white-space: pre-wrap; overflow-wrap: anywhere }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(23rem, 100%), 1fr)); gap: 1.5rem;
           margin-top: 1.5rem }
figure { margin: 0 }
svg { width: 100%; height: auto }
"""


def html_page(blocks: list[Block], left_out: list[str]) -> str:
    body = ["<h1>dpcnn report</h1>", *map(_as_html, blocks)]
    if left_out:
        body += ["<h2>Left out</h2><ul>", *(f"<li>{escape(reason)}</li>" for reason in left_out), "</ul>"]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>dpcnn report</title>'
    return "\n".join(
        [f'<!doctype html><html lang="en"><head>{head}<style>{_STYLE}</style></head><body>', *body, "</body></html>\n"]
    )


def markdown_page(blocks: list[Block]) -> str:
    """Without the figures."""
    return "\n\n".join(_as_markdown(block) for block in blocks if not isinstance(block, Figures)) + "\n"


def _as_html(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h2>{escape(text)}</h2>"
        case Table(header, rows):
            head = _html_row("th", header)
            body = "".join(_html_row("td", row) for row in rows)
            return f'<div class="table"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
        case Command(line):
            return f"<pre>{escape(line)}</pre>"
        case Figures(svgs):
            plots = (f'<figure aria-label="{escape(title)}">{svg}</figure>' for title, svg in svgs.items())
            return f'<div class="figures">{"".join(plots)}</div>'
    return f"<p>{escape(block)}</p>"


def _as_markdown(block: str | Heading | Table | Command) -> str:
    match block:
        case Heading(text):
            return f"## {_as_markdown_text(text)}"
        case Table(header, rows):
            lines = [list(map(_as_markdown_text, row)) for row in [header, *rows]]
            lines.insert(1, ["---", *["---:"] * (len(header) - 1)])
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Command(line):
            return indent(line, "    ")  # a fence could be closed by a backtick in a file's name
    return _as_markdown_text(block)


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _as_markdown_text(text: str) -> str:
    """An underscore inside a word is no markup, and stays readable."""
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", escape(" ".join(text.split()), quote=False))
