"""Finds the finished runs under a folder, and what sets them apart."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from dpcnn.config.arguments import key_of
from dpcnn.config.schema import flatten
from dpcnn.errors import InputError
from dpcnn.experiment.run_folder import RunFolder

_INCIDENTAL = ("logger.", "trial.", "resume", "baseline", "checkpoint_minutes")


@dataclass
class Run:
    name: str
    folder: RunFolder
    result: dict[str, Any]
    state: dict[str, Any]
    config: dict[str, Any]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Flat, with a group's choice under the group's name, as on the command line."""
        flat = flatten(self.config).items()
        return {key.removesuffix(".name"): value for key, value in flat if not key.startswith(_INCIDENTAL)}


def find_runs(root: Path) -> tuple[list[Run], list[str]]:
    """The finished runs, and a line for each other one that says why it is left out."""
    runs, left_out = [], []
    for parent, folders, files in os.walk(root):
        folders[:] = sorted((name for name in folders if name != "wandb"), key=lambda name: (len(name), name))
        folder, name = RunFolder(Path(parent)), os.path.relpath(parent, root)
        failed = folder.failure.name in files
        if not failed and "run.json" not in files:
            continue
        try:
            if failed:
                left_out.append(f"{name} failed: {folder.failure.read_text('utf-8')}")
            if not (result := folder.result()):
                left_out += [f"{name} has not finished"] * (not failed)
            elif result["pruned"]:
                left_out.append(f"{name} was pruned")
            else:
                runs.append(Run(name, folder, result, folder.state(), folder.config()))
        except (InputError, OSError, yaml.YAMLError) as error:
            left_out.append(f"{name} cannot be read: {error}")
    return runs, left_out


def varying_settings(runs: list[Run], ignoring: tuple[str, ...] = ()) -> list[str]:
    """For each run, the settings in which the runs differ, without those that only follow from others."""
    keys = dict.fromkeys(key for run in runs for key in run.settings if key not in ignoring)
    typed = {key_of(override) for run in runs for override in run.state["overrides"]}
    chosen: list[str] = []

    def kinds(among: list[str]) -> int:
        return len({repr([run.settings.get(key) for key in among]) for run in runs})

    for key in sorted(keys, key=lambda key: (key not in typed, "." in key)):
        if kinds([*chosen, key]) > kinds(chosen) or (key in typed and kinds([key]) > 1):
            chosen.append(key)
    return [" ".join(f"{key}={_short(run.settings.get(key))}" for key in chosen) or "-" for run in runs]


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_short, value))}]"
    if isinstance(value, str) and Path(value).is_absolute():
        return "/".join(Path(value).parts[-2:])
    return "null" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
