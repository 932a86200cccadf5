"""A run's folder. It belongs to one run: starting that run again resumes it, and starting another there is refused."""

import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from dpcnn.config.compose import Command
from dpcnn.config.convert import from_values
from dpcnn.config.migrations import upgraded
from dpcnn.config.schema import Settings, flatten
from dpcnn.errors import InputError
from dpcnn.experiment.result import Result
from dpcnn.inference.files import refuse_to_replace_other_files
from dpcnn.storage import read_json, write_json, write_text

FORMAT_VERSION = 2  # of run.json and result.json
_LENGTH = ("trainer.max_epochs", "trainer.max_steps")
_FREE = ("logger", "trial.", "resume", "baseline", "checkpoint_minutes", "trainer.")
_BINDING = (*_LENGTH, "trainer.accumulate_grad_batches", "trainer.limit_train_batches", "trainer.gradient_clip_")


def is_free(key: str) -> bool:
    """Whether a setting changes only where and how a run is computed or shown, so that it may change on resuming."""
    return key.startswith(_FREE) and not key.startswith(_BINDING)


def changes(before: Settings, now: Settings) -> dict[str, tuple[Any, Any]]:
    """The settings that would make it another run, with both values."""
    old = flatten(before.to_config())
    new = flatten(now.to_config())
    keys = sorted(old.keys() | new.keys(), key=lambda key: (not key.endswith(".name"), key))
    return {key: (old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key) and not is_free(key)}


@dataclass
class RunState:
    """The contents of `run.json`."""

    overrides: list[str]
    flags: list[str]
    wandb_id: str
    digests: dict[str, str]  # of what the run trains on

    @property
    def command(self) -> Command:
        return Command(self.overrides, self.flags)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.parquet"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def failure(self) -> Path:
        """Left by a sweep for a job that failed, since the job may not have got far enough to say so."""
        return self.path / "failed.txt"

    @property
    def has_started(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def has_progress(self) -> bool:
        return self.checkpoint.exists() or (self.path / "result.json").exists()

    def state(self) -> RunState:
        return self._read("run.json", lambda saved: RunState(**saved))

    def result(self) -> Result | None:
        if not (self.path / "result.json").exists():
            return None
        return self._read("result.json", lambda saved: Result.from_json(saved, self.path))

    def settings(self) -> Settings:
        """Those that the run was last started with."""
        try:
            return from_values(upgraded(yaml.safe_load(self.config.read_bytes())))
        except (yaml.YAMLError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self.config} is damaged, or was not written by dpcnn.") from None

    def write_result(self, result: Result) -> None:
        self._write("result.json", result.to_json())

    def write_settings(self, settings: Settings) -> None:
        config = settings.to_config() | {"resume": None}
        write_text(self.config, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def claim(self, settings: Settings, command: Command, data_key: str) -> None:
        """Makes the folder this run's, unless that would lose anything."""
        if self.has_started and self.has_progress:
            self.refuse_changes(settings)
            self.confirm("data", data_key)
            if not self.is_finished(settings):
                self._refuse_what_cannot_go_on()
        else:
            self._refuse_others_files()
            is_same_run = self.has_started and self.config.exists() and not changes(self.settings(), settings)
            wandb_id = self.state().wandb_id if is_same_run else secrets.token_hex(4)
            self._write("run.json", asdict(RunState(command.overrides, command.flags, wandb_id, {"data": data_key})))
            self.write_settings(settings)
        self.failure.unlink(missing_ok=True)

    def is_finished(self, settings: Settings) -> bool:
        result = self.result()
        trainer = settings.trainer
        return result is not None and (result.max_epochs, result.max_steps) == (trainer.max_epochs, trainer.max_steps)

    def refuse_changes(self, settings: Settings) -> None:
        may_change: tuple[str, ...] = ()
        if settings.resume:
            teacher_follows_length = settings.teacher.name == "self" and settings.teacher.epochs is None
            may_change = ("callbacks",) if teacher_follows_length else ("callbacks", *_LENGTH)
        for key, (before, now) in changes(self.settings(), settings).items():
            if not key.startswith(may_change):
                fix = "Leave that override out" if settings.resume else "Choose another folder, or delete this one"
                raise InputError(f"{self.path} holds a run with {key}={before}, which cannot become {now}. {fix}.")

    def confirm(self, what: str, key: str) -> None:
        """Notes a digest the first time, and insists on it once there is a checkpoint."""
        state = self.state()
        if self.has_progress and state.digests.get(what, key) != key:
            raise InputError(f"The {what} of the run in {self.path} changed after it began. Start a new run.")
        state.digests[what] = key
        self._write("run.json", asdict(state))

    def _refuse_what_cannot_go_on(self) -> None:
        if not self.checkpoint.exists():
            raise InputError(f"The run in {self.path} cannot go on, since its last.ckpt is gone. Start a new run.")
        refuse_to_replace_other_files(self.model)

    def _refuse_others_files(self) -> None:
        endangered = [self.checkpoint, self.path / "result.json", self.model]
        if self.has_started:
            self.state()  # refuses a run.json of another program's
        else:
            endangered += [self.metrics, self.config, self.predictions]
        for path in endangered:
            if path.exists():
                raise InputError(
                    f"{self.path} holds {path.name}, which a run would overwrite. Choose another hydra.run.dir."
                )

    def _write(self, name: str, values: dict[str, Any]) -> None:
        write_json(self.path / name, {"format_version": FORMAT_VERSION} | values)

    def _read(self, name: str, convert: Any) -> Any:
        try:
            saved = read_json(self.path / name)
            if saved.pop("format_version") <= FORMAT_VERSION:
                return convert(saved)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self.path / name} is damaged, or was not written by dpcnn.") from None
        raise InputError(f"{self.path / name} was written by a newer dpcnn. Upgrade dpcnn.")
