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
from dpcnn.console import say
from dpcnn.errors import InputError
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.storage import write_text
from dpcnn.training.engine.lifetime import SWEEP_PID

_SECONDS_TO_SAVE = 60


class JobFailedError(InputError):
    pass


def config_flags(hydra: Any) -> list[str]:
    """The flags that give another process the same config files."""
    sources = {source.provider: source.path for source in hydra.runtime.config_sources}
    flags = ["--config-dir", sources["command-line"]] if "command-line" in sources else []
    return flags + (["--config-name", hydra.job.config_name] if hydra.job.config_name != "config" else [])


def sweep_overrides(hydra: Any) -> list[Any]:
    """A sweep file's parameters and then the command line's, parsed. The last for a key wins."""
    lines = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    parsed = OverridesParser.create().parse_overrides([*lines, *hydra.overrides.task])
    return list({override.key_or_group: override for override in parsed}.values())


@dataclass
class Job:
    hydra: Any  # the `hydra` node of its config
    overrides: list[str]
    folder: Path
    gpus_wanted: int = 0
    gpus: list[str] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    @cached_property
    def name(self) -> str:
        """The settings that the sweep varies."""
        whole = sweep_overrides(OmegaConf.load(Path(self.hydra.sweep.dir, "multirun.yaml")).hydra)
        swept = {override.key_or_group for override in whole if override.is_sweep_override()}
        return " ".join(override for override in self.overrides if key_of(override) in swept) or self.folder.name

    def start(self, to_log_file: bool) -> None:
        sweep, name = Path(self.hydra.sweep.dir).absolute(), self.name
        # One W&B folder for all, since its local viewer does not look into sub-folders.
        logging = {"group": f"{sweep.parent.name}/{sweep.name}", "run_name": name, "dir": sweep}
        command = [
            *(sys.executable, "-m", "dpcnn", "train", *config_flags(self.hydra)),
            *(f"logger.{key}={quoted(value)}" for key, value in logging.items()),
            *(*self.overrides, f"hydra.run.dir={quoted(self.folder)}", "hydra.mode=RUN"),
        ]
        environment = os.environ | {SWEEP_PID: str(os.getpid())}
        if self.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(self.gpus)
        self.folder.mkdir(parents=True, exist_ok=True)
        say(f"\nJob {self.folder.name}: {name}" + f" (log in {self.folder / 'job.log'})" * to_log_file)
        with (self.folder / "job.log").open("ab") if to_log_file else nullcontext() as log:
            self.process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def outcome(self) -> dict[str, Any]:
        """Its result."""
        folder, status = RunFolder(self.folder), self.process.returncode if self.process else None
        if status == 0 and (result := folder.result()):
            return result
        write_text(folder.failure, f"{self.name} (exit status {status})")
        raise JobFailedError(f"Job {self.folder.name} ({self.name}) failed with exit status {status}.")


def run_jobs(jobs: list[Job], gpus: list[str]) -> None:
    """In order: as many at a time as `gpus` allow, or one at a time. If it is interrupted, no job is left running."""
    waiting = list(jobs)
    try:
        while (running := [job for job in jobs if job.is_running()]) or waiting:
            free = [gpu for gpu in gpus if not any(gpu in job.gpus for job in running)]
            if waiting and (not running or 0 < waiting[0].gpus_wanted <= len(free)):
                job = waiting.pop(0)
                job.gpus = free[: job.gpus_wanted]
                job.start(to_log_file=len(gpus) > 1 and len(jobs) > 1)
            else:
                time.sleep(0.02)
    finally:
        _stop([job.process for job in jobs if job.process and job.is_running()])


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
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
