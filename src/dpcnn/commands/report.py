"""`dpcnn report`"""

from argparse import Namespace

from dpcnn.console import printable, say
from dpcnn.errors import InputError
from dpcnn.report.groups import group_runs
from dpcnn.report.page import html_page, markdown_table
from dpcnn.storage import write_text
from dpcnn.sweeps.comparison import find_runs


def run(options: Namespace) -> None:
    runs, left_out = find_runs(options.runs)
    for reason in left_out:
        say(f"Left out: {reason}")
    if not runs:
        raise InputError(f"{options.runs} holds no finished run. Give a run's or a sweep's folder, or one above them.")
    groups, folder = group_runs(runs), options.output or options.runs
    write_text(folder / "report.md", markdown_table(groups))
    write_text(folder / "report.html", html_page(groups, left_out))
    print(printable(markdown_table(groups)))
    say(f"Wrote {folder / 'report.html'} and {folder / 'report.md'}")
