"""Training from Python. Settings are the command line's overrides, each as one string."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.types import RunMode

from dpcnn.config.arguments import key_of, quoted, split_arguments
from dpcnn.config.checks import check
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.config.targets import users_modules_importable
from dpcnn.console import say
from dpcnn.errors import InputError, StoppedError
from dpcnn.experiment.dataset import load_dataset
from dpcnn.experiment.extras import Extras
from dpcnn.experiment.leftovers import Leftovers
from dpcnn.experiment.result import Result
from dpcnn.experiment.resume import aimed_at_resumed_run
from dpcnn.experiment.run import run
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.tables.settings import as_list

if TYPE_CHECKING:
    from dpcnn.training.datamodule import CorpusDataModule
    from dpcnn.training.module import ClassifierModule

_ONLY_FOR_A_RUN = ("trainer.", "logger", "callbacks", "resume", "checkpoint_minutes", "baseline", "blend", "hydra.")


def train(
    *overrides: str, callbacks: Sequence[Any] = (), logger: Any = None, config_dir: str | os.PathLike[str] | None = None
) -> Result:
    """Runs `python train.py OVERRIDES` in this process.

    `callbacks` and `logger` are Lightning objects, added to those that the settings name.
    """
    command = aimed_at_resumed_run(_command(overrides, config_dir))
    config = compose(command)
    if config.hydra.mode == RunMode.MULTIRUN:
        raise InputError("dpcnn.train makes one run. For a sweep, call it in a loop or use the command line.")
    folder = RunFolder(Path(config.hydra.run.dir).absolute())
    extras = Extras(as_list(callbacks), as_list(logger))

    if _wants_several_devices(config, command, folder):
        _run_as_command(command, folder, extras)
    else:
        with _stopping_as_python_does(), Leftovers([folder.path]).removed_if_refused(folder.path):
            run(config, command, folder, extras)
    result = folder.result()
    assert result
    return result


def build(
    *overrides: str, config_dir: str | os.PathLike[str] | None = None
) -> "tuple[ClassifierModule, CorpusDataModule]":
    """A LightningModule and a DataModule for your own Trainer. tv-embeddings and a teacher are trained first."""
    command = _command(overrides, config_dir)
    ignored = [key for key in map(key_of, command.overrides) if key.startswith(_ONLY_FOR_A_RUN)]
    if ignored:
        say(f"Your own Trainer takes the place of these settings: {', '.join(ignored)}.")
    settings = to_settings(compose(command), command.overrides)
    with users_modules_importable(command.config_dir):
        check(settings, command.overrides)
        dataset = load_dataset(settings)

        import torch

        from dpcnn.experiment.assemble import assemble
        from dpcnn.experiment.teaching import teach
        from dpcnn.experiment.train import train_teacher
        from dpcnn.training.engine.ranks import start_ranks
        from dpcnn.training.engine.signals import stopping_on_signals

        one_device = replace(settings.trainer, devices=1, num_nodes=1)
        with (
            _stopping_as_python_does(),
            stopping_on_signals(),
            torch.random.fork_rng([]),
            start_ranks(one_device) as ranks,
        ):
            lesson = teach(settings, dataset, ranks, train_teacher)
            return assemble(settings, dataset, ranks, lesson=lesson)


@contextmanager
def _stopping_as_python_does() -> Iterator[None]:
    try:
        yield
    except StoppedError as stop:
        if stop.signal_number == signal.SIGINT:
            raise KeyboardInterrupt from None
        raise SystemExit(stop.exit_status) from None


def _command(overrides: Sequence[str], config_dir: str | os.PathLike[str] | None) -> Command:
    if not all(isinstance(override, str) for override in overrides):
        raise InputError('Give each setting as a string of its own, as in train("dataset=ag", "model.depth=9").')
    settings, flags = split_arguments(list(overrides))
    if len(flags) == 2 and flags[0] in ("--config-dir", "-cd"):
        config_dir = flags[1]
    elif flags:
        raise InputError(f"{flags[0]} is for the command line. From Python, give only key=value and config_dir.")
    return Command(settings, ["--config-dir", str(Path(config_dir).expanduser().absolute())] if config_dir else [])


def _wants_several_devices(config: Any, command: Command, folder: RunFolder) -> bool:
    devices = config.trainer.devices
    if config.resume and "trainer.devices" not in map(key_of, command.overrides):
        devices = folder.settings().trainer.devices
    if isinstance(devices, int | str):
        return devices != 1
    return len(devices) > 1


def _run_as_command(command: Command, folder: RunFolder, extras: Extras) -> None:
    """Runs on several devices from a process of its own. Lightning would start the caller's script again for each."""
    if extras.callbacks or extras.loggers:
        raise InputError("On several devices, name callbacks and loggers by _target_, since each rank builds its own.")
    arguments = [*command.flags, *command.overrides, f"hydra.run.dir={quoted(folder.path)}"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    status = subprocess.run([sys.executable, "-m", "dpcnn", "train", *arguments], env=environment).returncode
    if status:
        raise InputError(f"The run in {folder.path} ended with exit status {status}. Its message is above.")
