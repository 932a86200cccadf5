"""`python train.py` and `dpcnn train`."""

import os
import sys
from pathlib import Path
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dpcnn.config.arguments import split_arguments
from dpcnn.config.checks import check
from dpcnn.config.compose import CONFIG_DIR, explained, register_schema, to_settings
from dpcnn.console import say
from dpcnn.errors import InputError, StoppedError
from dpcnn.experiment.closing import dpcnn_command_line
from dpcnn.experiment.resume import resumed_settings, with_saved_arguments
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.sweeps.jobs import Job, config_flags, run_jobs
from dpcnn.training.engine.lifetime import bind_lifetime, wait_for_first_rank


def launch(arguments: list[str]) -> None:
    register_schema()
    bind_lifetime()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors come here, and are not printed by Hydra
    try:
        overrides, flags = with_saved_arguments(*split_arguments(arguments))
        # Hydra reads sys.argv, and Lightning runs it again for each further rank.
        command = sys.argv[: len(sys.argv) - len(arguments)]
        sys.argv = [command[0], *overrides, *flags]
        argv = [*command, *flags, *overrides]
        hydra.main(str(CONFIG_DIR), "config", version_base="1.3")(lambda config: _task(argv, config))()
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from None
    except _Ending as ending:
        wait_for_first_rank()
        raise ending.args[0] from None


class _Ending(BaseException):
    """Carries an expected ending past Hydra, which would add a line of its own to any `Exception`."""


def _task(argv: list[str], config: DictConfig) -> float | None:
    """The validation error, for any Hydra sweeper to minimise."""
    context = HydraConfig.get()
    folder = RunFolder(Path(context.runtime.output_dir))
    overrides = cast(list[str], OmegaConf.to_container(context.overrides.task))  # unresolved, to keep their escapes
    if context.mode == RunMode.MULTIRUN:  # under another launcher than ours, a job still gets a fresh process
        job = Job(context, overrides, folder.path)
        run_jobs([job], [])
        return job.outcome()["val_error"]

    sys.argv = argv
    try:
        settings = to_settings(config)
        if settings.resume:
            settings = resumed_settings(settings, overrides, folder)
        check(settings)

        from dpcnn.experiment.run import run

        result = run(settings, folder, overrides, config_flags(context))
    except StoppedError as stop:
        say(f"Stopped and saved. To go on: {dpcnn_command_line('train', f'resume={folder.path}')}")
        raise _Ending(stop) from None
    except (InputError, KeyboardInterrupt) as error:
        raise _Ending(error) from None
    return result["val_error"] if result else None
