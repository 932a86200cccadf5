"""Runs a sweep's jobs, each in a fresh process.

Jobs that share a process also share its W&B run and its process group, and Lightning starts further ranks by running
the whole command line again, sweep and all.
"""

import os
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from dpcnn.config.arguments import key_of, quoted
from dpcnn.config.compose import opened
from dpcnn.console import say
from dpcnn.errors import InputError
from dpcnn.experiment.result import Result
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.storage import write_text
from dpcnn.sweeps.forking import ForkedProcess, ready_to_fork
from dpcnn.training.engine.lifetime import SWEEP_PID
from dpcnn.training.engine.signals import STOP_SIGNALS

_SECONDS_TO_SAVE = 60
Process = subprocess.Popen[bytes] | ForkedProcess


class JobFailedError(InputError):
    """A job ended without a result."""


class JobStoppedError(JobFailedError):
    """A signal ended a job, which may go on when its sweep is run again."""


def config_flags(hydra: Any) -> list[str]:
    """The flags that give another process the same config files."""
    sources = {source.provider: source.path for source in hydra.runtime.config_sources}
    flags = ["--config-dir", sources["command-line"]] if "command-line" in sources else []
    return flags + (["--config-name", hydra.job.config_name] if hydra.job.config_name != "config" else [])


def sweep_overrides(hydra: Any) -> list[Any]:
    """A sweep file's parameters and then the command line's, parsed. The last for a key wins."""
    lines = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    parsed = OverridesParser.create().parse_overrides([*opened(lines), *OmegaConf.to_container(hydra.overrides.task)])  # type: ignore[misc]
    return list({override.key_or_group: override for override in parsed}.values())


@dataclass
class Job:
    hydra: Any  # the `hydra` node of its config
    config: Any  # the rest
    overrides: list[str]
    folder: Path
    gpus_wanted: int = 0
    gpus: list[str] = field(default_factory=list)
    may_fork: bool = False
    process: Process | None = None

    @cached_property
    def name(self) -> str:
        """The settings that the sweep varies."""
        hydra = OmegaConf.load(Path(self.hydra.sweep.dir, "multirun.yaml")).hydra
        swept = {override.key_or_group for override in sweep_overrides(hydra) if override.is_sweep_override()}
        ablations = hydra.sweeper.get("ablations", [])
        own = [override.lstrip("+") for override in self.overrides]
        name = " ".join(override for override in own if key_of(override) in swept or override in ablations)
        return name or ("base" if ablations else self.folder.name)

    def start(self, to_log_file: bool) -> None:
        arguments = ["train", *config_flags(self.hydra), *self._wandb_overrides(), *self.overrides]
        arguments += [f"hydra.run.dir={quoted(self.folder)}", "hydra.mode=RUN"]
        environment = os.environ | {SWEEP_PID: str(os.getpid())}
        if self.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(self.gpus)
        self.folder.mkdir(parents=True, exist_ok=True)
        log_file = self.folder / "job.log"
        say(f"\nJob {self.folder.name}: {self.name}" + (f" (log in {log_file})" if to_log_file else ""))
        with log_file.open("ab") if to_log_file else nullcontext() as log:
            if self.may_fork and ready_to_fork():
                self.process = ForkedProcess(arguments, environment, log)
            else:
                command = [sys.executable, "-m", "dpcnn", *arguments]
                self.process = subprocess.Popen(
                    command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def outcome(self) -> Result:
        assert self.process
        folder = RunFolder(self.folder)
        status = self.process.wait()
        result = folder.result() if status == 0 else None
        if result:
            return result
        if status - 128 in STOP_SIGNALS or -status in STOP_SIGNALS or (status < 0 and folder.checkpoint.exists()):
            raise JobStoppedError(f"Job {self.folder.name} ({self.name}) was stopped. Run the sweep again to go on.")
        write_text(folder.failure, f"{self.name} (exit status {status})")
        raise JobFailedError(f"Job {self.folder.name} ({self.name}) failed with exit status {status}.")

    def _wandb_overrides(self) -> list[str]:
        """One group and one folder for the sweep's runs, since W&B's local viewer does not look into sub-folders."""
        if self.config.logger.get("name") != "wandb" or "_target_" in self.config.logger:
            return []
        sweep = Path(self.hydra.sweep.dir).absolute()
        values = {"group": f"{sweep.parent.name}/{sweep.name}", "run_name": self.name, "dir": sweep}
        return [f"logger.{key}={quoted(value)}" for key, value in values.items()]


def run_jobs(jobs: list[Job], gpus: list[str]) -> None:
    """Runs them in order, as many at a time as `gpus` allow or else one. If it is interrupted, none is left."""
    waiting = list(jobs)
    try:
        while True:
            running = [job for job in jobs if job.is_running()]
            if not running and not waiting:
                return
            free = [gpu for gpu in gpus if not any(gpu in job.gpus for job in running)]
            if waiting and (not running or 0 < waiting[0].gpus_wanted <= len(free)):
                job = waiting.pop(0)
                job.gpus = free[: job.gpus_wanted]
                job.start(to_log_file=len(gpus) > 1 and len(jobs) > 1)
            else:
                time.sleep(0.02)
    finally:
        _stop([job.process for job in jobs if job.process and job.is_running()])


def _stop(processes: list[Process]) -> None:
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait(_SECONDS_TO_SAVE)
    except subprocess.TimeoutExpired:
        say("A job did not stop when asked, and is killed.")
    finally:  # a second Ctrl-C comes here at once
        for process in processes:
            process.kill()
            process.wait()
