"""Lays out the report as one self-contained HTML page, and as Markdown."""

import re
from html import escape

from dpcnn.report.groups import Group, Setting
from dpcnn.report.plots import figures

_HEADER = ("Settings", "Runs", "Validation error, %", "Test error, %", "The paper's, %", "Training time, s")
_METHOD = "Mean ± standard deviation over seeds, ranked by validation error."
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white; max-width: 66rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { margin: 2.5rem 0 0; overflow-wrap: anywhere }
p { color: #566070 }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .7rem; border-bottom: 1px solid #dde2e8; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left; white-space: normal }
tbody tr:first-child { font-weight: 600 }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 1.5rem;
           margin-top: 1.5rem }
figure { margin: 0 }
svg { width: 100%; height: auto }
"""


def html_page(groups: list[Group], left_out: list[str]) -> str:
    body = ["<h1>dpcnn report</h1>", f"<p>{_METHOD}</p>"]
    for group in groups:
        rows = "".join(_html_row("td", _cells(setting)) for setting in group.settings)
        plots = (f'<figure aria-label="{title}">{svg}</figure>' for title, svg in figures(group).items())
        body += [
            f"<h2>{escape(group.title)}</h2><p>{escape(_about(group))}</p>",
            f'<div class="table"><table><thead>{_html_row("th", _HEADER)}</thead><tbody>{rows}</tbody></table></div>',
            f'<div class="figures">{"".join(plots)}</div>',
        ]
    if left_out:
        body += ["<h2>Left out</h2><ul>", *(f"<li>{escape(reason)}</li>" for reason in left_out), "</ul>"]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>dpcnn report</title>'
    return "\n".join(
        [f'<!doctype html><html lang="en"><head>{head}<style>{_STYLE}</style></head><body>', *body, "</body></html>\n"]
    )


def markdown_table(groups: list[Group]) -> str:
    lines = [_METHOD]
    for group in groups:
        rows = [_HEADER, ("---", *["---:"] * (len(_HEADER) - 1))]
        rows += [tuple(map(_as_markdown_text, _cells(setting))) for setting in group.settings]
        lines += ["", f"## {_as_markdown_text(group.title)}", "", _about(group), ""]
        lines += [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join(lines) + "\n"


def _about(group: Group) -> str:
    result = group.runs[0].result
    text = f"{result.train_rows:,} training, {result.val_rows:,} validation and {result.test_rows:,} test rows."
    if result.multilabel:
        text += " The error is 100 minus macro-F1."
    if group.is_unofficial:
        text += " These are not the official files, so the paper's figures are not comparable."
    return text


def _cells(setting: Setting) -> tuple[str, ...]:
    result = setting.runs[0].result
    paper = "–" if result.paper_error is None else f"{result.paper_error:.2f} ({result.paper_model})"
    return (
        setting.name,
        str(len(setting.runs)),
        _error_cell(setting, "val_error"),
        _error_cell(setting, "test_error"),
        paper,
        f"{setting.mean('train_seconds'):,.0f}",
    )


def _error_cell(setting: Setting, figure: str) -> str:
    """The mean of the runs' figures, with their spread if there are several."""
    count = len(setting.values(figure))
    if count == 0:
        return "–"
    if count == 1:
        return f"{setting.mean(figure):.2f}"
    return f"{setting.mean(figure):.2f} ± {setting.spread(figure):.2f}"


def _html_row(tag: str, cells: tuple[str, ...]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _as_markdown_text(text: str) -> str:
    """An underscore inside a word is no markup, and stays readable."""
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", escape(" ".join(text.split()), quote=False))
