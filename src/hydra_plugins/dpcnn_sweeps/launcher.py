"""`hydra/launcher=processes`: a fresh process for each job, and one job at a time on each free GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, open_dict


@dataclass
class ProcessLauncherConfig:
    _target_: str = f"{__name__}.ProcessLauncher"


ConfigStore.instance().store("processes", ProcessLauncherConfig, "hydra/launcher", provider="dpcnn")


class ProcessLauncher(Launcher):
    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._loader = hydra_context.config_loader
        self._config = config

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from dpcnn.sweeps.gpus import free_gpus, gpus_wanted
        from dpcnn.sweeps.jobs import Job, JobFailedError, run_jobs

        setup_globals()
        jobs = []
        for number, overrides in enumerate(job_overrides, initial_job_idx):
            config = self._loader.load_sweep_config(self._config, list(overrides))
            with open_dict(config):
                config.hydra.job.id = config.hydra.job.num = number
            folder = Path(config.hydra.sweep.dir, str(config.hydra.sweep.subdir)).absolute()
            jobs.append(Job(config.hydra, config, list(overrides), folder, gpus_wanted(config.trainer), may_fork=True))
        run_jobs(jobs, free_gpus(at_least=max(job.gpus_wanted for job in jobs)))

        returns = []
        for job in jobs:
            ending = JobReturn(job.overrides, working_dir=str(job.folder))
            try:
                ending.return_value = job.outcome().val_error
                ending.status = JobStatus.COMPLETED
            except JobFailedError as error:
                ending.return_value = error
                ending.status = JobStatus.FAILED
            returns.append(ending)
        return returns
