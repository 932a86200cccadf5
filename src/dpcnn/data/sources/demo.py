"""Real text that every machine has: the standard library's docstrings, labelled by the area of their module."""

import ast
import csv
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from dpcnn.data.format1.splits import hold_out as format1_hold_out
from dpcnn.data.splits import hold_out
from dpcnn.storage import cached, digest
from dpcnn.text.keys import keys_of
from dpcnn.text.tokenizer import tokenize

_AREAS = {
    "networking": "http urllib xmlrpc wsgiref socket socketserver ssl ftplib ipaddress",
    "mail": "email mailbox smtplib imaplib poplib",
    "concurrency": "asyncio concurrent multiprocessing threading queue subprocess sched",
    "numbers": "_pydecimal fractions statistics random numbers",
    "files": "pathlib shutil tempfile tarfile zipfile gzip bz2 lzma glob filecmp fileinput _pyio posixpath",
    "testing": "unittest doctest pdb bdb trace",
}
_FEWEST_WORDS = 5
_MOST_WORDS = 60


def demo_files(format_version: int) -> tuple[Path, Path]:
    """The training file and the test file."""
    key = digest(sys.version, _AREAS, _FEWEST_WORDS, _MOST_WORDS, format_version)
    folder = cached("demo", key, partial(_write, format_version=format_version))
    return folder / "train.csv", folder / "test.csv"


def _write(folder: Path, format_version: int) -> None:
    areas = {text: area for area, modules in _AREAS.items() for name in modules.split() for text in _docstrings(name)}
    rows = list(areas.items())
    classes = np.array([list(_AREAS).index(area) for area in areas.values()])
    if format_version == 1:
        parts = format1_hold_out(classes, seed=0)
    else:
        parts = hold_out(classes, keys_of(tokenize(list(areas))), seed=1)  # another seed than validation's
    for name, indices in zip(("train.csv", "test.csv"), parts, strict=True):
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *(rows[index] for index in indices)])


def _docstrings(module: str) -> Iterator[str]:
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted([*library.glob(f"{module}.py"), *library.glob(f"{module}/**/*.py")]):
        if "test" in path.relative_to(library).parts:
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                words = (ast.get_docstring(node) or "").split()
                if len(words) >= _FEWEST_WORDS:
                    yield " ".join(words[:_MOST_WORDS])
