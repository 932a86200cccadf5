"""Removes the folders that a refused command made."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dpcnn.console import is_main_process
from dpcnn.errors import DivergedError, InputError
from dpcnn.experiment.run_folder import RunFolder


class Leftovers:
    """Make it before the output folder is made, with the folders in which that may come to lie."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._existing = {path for root in roots for path in (root, *root.parents) if path.exists()}
        self._roots = list(roots)

    @contextmanager
    def removed_if_refused(self, path: Path) -> Iterator[None]:
        was_empty = not path.is_dir() or not any(path.iterdir())
        try:
            yield
        except InputError as error:
            is_worth_keeping = isinstance(error, DivergedError) or RunFolder(path).has_progress
            if was_empty and not is_worth_keeping and is_main_process():
                self._remove(path)
            raise

    def _remove(self, path: Path) -> None:
        if path in self._existing or not any(root in (path, *path.parents) for root in self._roots):
            return
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):  # a folder that is not empty
            for parent in path.parents:
                if parent in self._existing:
                    break
                parent.rmdir()
