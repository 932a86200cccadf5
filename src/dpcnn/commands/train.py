"""`python train.py` and `dpcnn train`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dpcnn.config.arguments import key_of, split_arguments
from dpcnn.config.compose import CONFIG_DIR, Command, opened, register_schema
from dpcnn.config.messages import explained
from dpcnn.errors import InputError, StoppedError
from dpcnn.experiment.extras import Extras
from dpcnn.experiment.leftovers import Leftovers
from dpcnn.experiment.resume import aimed_at_resumed_run
from dpcnn.experiment.run import run
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.sweeps.jobs import Job, config_flags, run_jobs
from dpcnn.training.engine.lifetime import end_with_parent, wait_for_first_rank
from dpcnn.training.engine.signals import stopping_on_signals


class _Ending(BaseException):
    """Carries an expected ending past Hydra, which would add a line of its own to any `Exception`."""


def launch(arguments: list[str]) -> None:
    register_schema()
    end_with_parent()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors come here, and are not printed by Hydra
    try:
        command = aimed_at_resumed_run(Command(*split_arguments(arguments)))
        overrides = opened(command.overrides)
        # Lightning starts each further rank by running sys.argv again.
        for_ranks = [*sys.argv[: len(sys.argv) - len(arguments)], *command.flags, *overrides]
        task = partial(_task, for_ranks, Leftovers(_output_roots(overrides)))
        with stopping_on_signals(), _as_argv([sys.argv[0], *overrides, *command.flags]):
            hydra.main(str(CONFIG_DIR), "config", version_base="1.3")(lambda config: task(config))()
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from None
    except _Ending as ending:
        wait_for_first_rank()
        raise ending.args[0] from None


def _task(for_ranks: list[str], leftovers: Leftovers, config: DictConfig) -> float | None:
    """The validation error, for any Hydra sweeper to minimise."""
    context = HydraConfig.get()
    folder = RunFolder(Path(context.runtime.output_dir))
    overrides = cast(list[str], OmegaConf.to_container(context.overrides.task))  # unresolved, to keep their escapes
    if context.mode == RunMode.MULTIRUN:  # under another launcher than ours, a job still gets a fresh process
        job = Job(context, config, overrides, folder.path)
        run_jobs([job], [])
        return job.outcome().val_error
    try:
        with _as_argv(for_ranks), leftovers.removed_if_refused(folder.path):
            result = run(config, Command(overrides, config_flags(context)), folder, Extras())
    except (InputError, OSError, StoppedError) as error:
        raise _Ending(error) from None
    return result.val_error if result else None


def _output_roots(overrides: list[str]) -> list[Path]:
    typed = [OverridesParser.create().parse_override(own) for own in overrides if key_of(own) == "hydra.run.dir"]
    return [Path("outputs").absolute(), *(Path(str(override.value())) for override in typed)]


@contextmanager
def _as_argv(argv: list[str]) -> Iterator[None]:
    before = sys.argv
    sys.argv = argv
    try:
        yield
    finally:
        sys.argv = before
