"""Finds the finished runs under a folder, and what sets them apart."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dpcnn.config.arguments import key_of
from dpcnn.config.convert import from_values
from dpcnn.config.schema import Settings, flatten
from dpcnn.errors import InputError
from dpcnn.experiment.result import Result
from dpcnn.experiment.run_folder import RunFolder

_INCIDENTAL = ("logger.", "trial.", "resume", "checkpoint_minutes")


@dataclass
class Run:
    name: str
    folder: RunFolder
    result: Result
    settings: Settings  # those that gave the result
    overrides: list[str]

    @classmethod
    def read(cls, name: str, folder: RunFolder, result: Result) -> "Run":
        """The folder's config.yaml is that of the latest start, which may have asked for another length."""
        settings = from_values(result.settings) if result.settings else folder.settings()
        settings.trainer.max_epochs = result.max_epochs
        settings.trainer.max_steps = result.max_steps
        return cls(name, folder, result, settings, folder.state().overrides)

    @cached_property
    def values(self) -> dict[str, Any]:
        """The settings by dotted key, with a group's choice under the group's name, as on the command line."""
        flat = flatten(self.settings.to_config()).items()
        return {key.removesuffix(".name"): value for key, value in flat if not key.startswith(_INCIDENTAL)}


def find_runs(root: Path) -> tuple[list[Run], list[str]]:
    """The finished runs, and a line for each other one that says why it is left out."""
    runs = []
    left_out = []
    for parent, folders, _ in os.walk(root):
        folders[:] = sorted((name for name in folders if name != "wandb"), key=lambda name: (len(name), name))
        folder = RunFolder(Path(parent))
        name = os.path.relpath(parent, root)
        try:
            result = folder.result() if folder.has_started else None
            if folder.failure.exists():
                left_out.append(f"{name} failed: {folder.failure.read_text('utf-8')}")
            elif folder.has_started and not result:
                left_out.append(f"{name} has not finished")
            if result and result.pruned:
                left_out.append(f"{name} was pruned")
            elif result:
                runs.append(Run.read(name, folder, result))
        except (InputError, OSError) as error:
            left_out.append(f"{name} cannot be read: {error}")
    return runs, left_out


def by_data(runs: list[Run]) -> list[list[Run]]:
    """Groups of runs that were given the same labelled rows. Only within one can errors be compared."""
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.result.dataset, run.result.rows_digest), []).append(run)
    return list(groups.values())


def varying_keys(runs: list[Run], ignoring: tuple[str, ...] = ()) -> list[str]:
    """The settings in which the runs differ, without those that only follow from others."""
    keys = dict.fromkeys(key for run in runs for key in run.values if key not in ignoring)
    typed = {key_of(override) for run in runs for override in run.overrides}
    chosen: list[str] = []

    def kinds(among: list[str]) -> int:
        return len({repr([run.values.get(key) for key in among]) for run in runs})

    for key in sorted(keys, key=lambda key: (key not in typed, "." in key)):
        follows_its_group = key.partition(".")[0] in chosen
        if kinds([*chosen, key]) > kinds(chosen) or (key in typed and kinds([key]) > 1 and not follows_its_group):
            chosen.append(key)
    return chosen


def spelt(run: Run, keys: list[str]) -> str:
    """These settings of a run, much as they are typed."""
    return " ".join(f"{key}={_short(run.values.get(key))}" for key in keys) or "-"


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_short, value))}]"
    if isinstance(value, str) and Path(value).is_absolute():
        return "/".join(Path(value).parts[-2:])
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.4g}"
    return "null" if value is None else str(value)
