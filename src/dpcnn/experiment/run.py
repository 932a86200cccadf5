"""One run, from a composed config to its result. The command line, `dpcnn.train` and the estimator all come here."""

import time
from contextlib import nullcontext

from omegaconf import DictConfig

from dpcnn.config.checks import check
from dpcnn.config.compose import Command
from dpcnn.config.convert import from_values, resolved
from dpcnn.config.schema import Settings
from dpcnn.config.targets import users_modules_importable
from dpcnn.console import is_main_process, say, show_table
from dpcnn.errors import StoppedError
from dpcnn.experiment.closing import dpcnn_command_line, show_result
from dpcnn.experiment.dataset import load_dataset
from dpcnn.experiment.extras import Extras
from dpcnn.experiment.result import Result
from dpcnn.experiment.resume import new_overrides, repeats_an_earlier_release, resumed_settings
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.storage import locked
from dpcnn.training.engine.signals import stopping_on_signals


def run(config: DictConfig, command: Command, folder: RunFolder, extras: Extras) -> Result | None:
    """The result; None on all ranks but the first."""
    with stopping_on_signals(), users_modules_importable(command.config_dir):
        settings = _checked_settings(config, command.overrides, folder)
        try:
            _run(settings, command, folder, extras)
        except StoppedError as stop:
            if stop.saved:
                say(f"Stopped and saved. To go on: {dpcnn_command_line('train', f'resume={folder.path}')}")
            raise
    result = folder.result() if is_main_process() else None
    if result:
        show_result(result, settings)
    return result


def _checked_settings(config: DictConfig, overrides: list[str], folder: RunFolder) -> Settings:
    values = resolved(config, overrides)
    if values["resume"] or repeats_an_earlier_release(overrides, folder):
        overrides = new_overrides(overrides, folder)
        settings = resumed_settings(values, overrides, folder)
    else:
        settings = from_values(values)
    check(settings, overrides)
    return settings


def _run(settings: Settings, command: Command, folder: RunFolder, extras: Extras) -> None:
    started = time.perf_counter()
    dataset = load_dataset(settings)
    with locked(folder.path / "run") if is_main_process() else nullcontext():
        if is_main_process():
            folder.claim(settings, command, dataset.corpus.facts.content_key)
        if folder.is_finished(settings):  # SLURM starts every rank, and none may be left waiting for the first
            say(f"The run in {folder.path} is already finished; skipping it.")
            return
        if is_main_process():
            show_table([*dataset.summary(), ("Run folder", folder.path)])

        from dpcnn.experiment.train import train

        train(settings, dataset, folder, extras, started)
