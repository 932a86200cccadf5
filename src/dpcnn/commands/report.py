"""`dpcnn report`"""

import re
from argparse import Namespace
from pathlib import Path

from dpcnn.console import printable, say
from dpcnn.errors import InputError
from dpcnn.report.groups import group_runs
from dpcnn.report.page import html_page, markdown_page
from dpcnn.report.sections import report_blocks
from dpcnn.storage import digest, write_text
from dpcnn.sweeps.comparison import find_runs

_SIGNATURE = "<!-- dpcnn report {} -->\n"  # the last line, with a digest of the others
# Reports of format 1 have no signature, and are known by their form.
_UNSIGNED_REPORT = re.compile(
    r"Mean ± standard deviation over seeds, ranked by validation error\.\n(\n## .*\n\n.*\n\n(\| .* \|\n)+)+"
    r'|<!doctype html><html lang="en"><head>.*<title>dpcnn report</title>(?s:.*)</body></html>\n'
)


def run(options: Namespace) -> None:
    runs, left_out = find_runs(options.runs)
    for reason in left_out:
        say(f"Left out: {reason}")
    if not runs:
        raise InputError(f"{options.runs} holds no finished run. Give a run's or a sweep's folder, or one above them.")
    folder = options.output or options.runs
    markdown = folder / "report.md"
    page = folder / "report.html"
    for path in (markdown, page):
        if path.exists() and not _is_ours(path):
            raise InputError(f"{path} was written or edited by hand, and would be lost. Move it, or add --output DIR")
    blocks = report_blocks(group_runs(runs))
    write_text(markdown, _signed(markdown_page(blocks) + "\n"))
    write_text(page, _signed(html_page(blocks, left_out)))
    print(printable(markdown_page(blocks)))
    say(f"Wrote {page} and {markdown}")


def _signed(report: str) -> str:
    return report + _SIGNATURE.format(digest(report))


def _is_ours(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    unsigned = text[: -len(_signed(""))]
    return text == _signed(unsigned) or bool(_UNSIGNED_REPORT.fullmatch(text))
