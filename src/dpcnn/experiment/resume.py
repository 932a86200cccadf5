"""`resume=RUN_DIR`: goes on in that folder with its saved settings."""

from dataclasses import asdict
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser

from dpcnn.config.arguments import key_of, quoted
from dpcnn.config.compose import to_settings
from dpcnn.config.schema import Settings
from dpcnn.errors import InputError
from dpcnn.experiment.run_folder import RunFolder

_NO_SETTINGS = ("resume", "hydra", "sweeps")


def with_saved_arguments(overrides: list[str], flags: list[str]) -> tuple[list[str], list[str]]:
    """Puts the run's own overrides first, so that repeating one changes nothing."""
    asked = [override for override in overrides if key_of(override) == "resume" and override != "resume=null"]
    if not asked:
        return overrides, flags
    path = Path(str(OverridesParser.create().parse_override(asked[-1]).value()))
    folder = RunFolder(path.parent if path.name == "last.ckpt" else path)
    if not folder.has_started:
        raise InputError(f"resume: {path} is not a run's folder. Give the folder that holds last.ckpt.")
    state = folder.state()
    new = [override for override in overrides if override not in state["overrides"]]
    return [*state["overrides"], *new, f"hydra.run.dir={quoted(folder.path)}", "hydra.mode=RUN"], flags or state[
        "flags"
    ]


def resumed_settings(composed: Settings, overrides: list[str], folder: RunFolder) -> Settings:
    """The saved settings, whatever conf/ says by now, with those changed that this command line names."""
    config, new, original = folder.config(), asdict(composed), folder.state()["overrides"]
    for override in overrides:
        *groups, name = key_of(override).split(".")
        if override not in original and not key_of(override).startswith(_NO_SETTINGS):
            target, source = config, new
            for group in groups:
                target, source = target[group], source[group]
            target[name] = source[name]
    folder.refuse_changes(config, resuming=True)
    return to_settings(config | {"resume": composed.resume})
