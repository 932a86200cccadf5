"""`resume=RUN_DIR`: goes on in that folder with its saved settings, whatever conf/ says by now."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from dpcnn.config.arguments import key_of, quoted
from dpcnn.config.compose import Command
from dpcnn.config.convert import from_values
from dpcnn.config.schema import Settings
from dpcnn.errors import InputError
from dpcnn.experiment.run_folder import RunFolder, is_free

_NOT_SETTINGS = ("hydra", "sweeps")


def aimed_at_resumed_run(command: Command) -> Command:
    """With `resume=`: the command in that run's folder, and without the overrides that only repeat the run's own."""
    asked = [own for own in command.overrides if key_of(own) == "resume" and own != "resume=null"]
    if not asked:
        return command
    path = Path(str(OverridesParser.create().parse_override(asked[-1]).value()))
    folder = RunFolder(path.parent if path.name == "last.ckpt" else path)
    if not folder.has_started:
        raise InputError(f"resume: {path} is not a run's folder. Give the folder that holds last.ckpt.")
    state = folder.state()
    overrides = new_overrides(command.overrides, folder)
    return Command([*overrides, f"hydra.run.dir={quoted(folder.path)}", "hydra.mode=RUN"], command.flags or state.flags)


def new_overrides(overrides: Sequence[str], folder: RunFolder) -> list[str]:
    """Without those that repeat what defines the run. A free setting may be meant to undo a later change, and stays."""
    original = defining_overrides(folder.state().overrides)
    return [override for override in overrides if override.lstrip("+") not in original]


def defining_overrides(overrides: Sequence[str]) -> set[str]:
    """Those that say what a run is, and not where it goes or how it is shown."""
    return {
        override.lstrip("+")
        for override in overrides
        if not is_free(key_of(override)) and not key_of(override).startswith(_NOT_SETTINGS)
    }


def repeats_an_earlier_release(overrides: Sequence[str], folder: RunFolder) -> bool:
    """Whether this is the command of a format-1 run in the folder. Today's defaults would make it another run."""
    if not (folder.has_started and folder.has_progress and folder.settings().dataset.format_version == 1):
        return False
    return defining_overrides(overrides) == defining_overrides(folder.state().overrides)


def resumed_settings(composed: dict[str, Any], overrides: Sequence[str], folder: RunFolder) -> Settings:
    """The saved settings, with those that `overrides` name taken from `composed`."""
    config = folder.settings().to_config()
    for key in map(key_of, overrides):
        if key.startswith(_NOT_SETTINGS):
            continue
        *groups, name = key.split(".")
        target = config
        source = composed
        for group in groups:
            target = target.setdefault(group, {})
            source = source[group]
        if name not in source or not isinstance(target, dict):
            raise InputError(f"{key} cannot be changed when a run resumes. Leave that override out.")
        if not _is_same_choice(target.get(name), source[name]):
            target[name] = source[name]
    settings = from_values(config)
    folder.refuse_changes(settings)
    return settings


def _is_same_choice(saved: Any, asked: Any) -> bool:
    """Whether both are groups from the same file, as for `recipe=tuned` on a run that had it by default."""
    return isinstance(saved, dict) and isinstance(asked, dict) and saved.get("name", 0) == asked.get("name", 1)
