"""A folder belongs to one run. Starting that run again resumes it; starting another there is refused."""

import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from dpcnn.config.schema import Settings, flatten
from dpcnn.errors import InputError
from dpcnn.storage import read_json, write_json, write_text

FORMAT_VERSION = 1  # of run.json and result.json
# These change where and how a run is computed or shown, and not what it is.
_FREE = (
    *("logger.", "trial.", "resume", "baseline", "checkpoint_minutes"),
    *("trainer.accelerator", "trainer.devices", "trainer.num_nodes", "trainer.precision"),
)
_LENGTH = ("trainer.max_epochs", "trainer.max_steps")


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
    def failure(self) -> Path:
        """Left by a sweep for a job that failed, since the job may not have got far enough to say so."""
        return self.path / "failed.txt"

    @property
    def has_started(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def has_progress(self) -> bool:
        return self.checkpoint.exists() or (self.path / "result.json").exists()

    def state(self) -> dict[str, Any]:
        """The run's overrides, its W&B id, and digests of what it trains on."""
        return self._read("run.json")

    def config(self) -> dict[str, Any]:
        return yaml.safe_load((self.path / "config.yaml").read_bytes())

    def result(self) -> dict[str, Any] | None:
        return self._read("result.json") if (self.path / "result.json").exists() else None

    def write_result(self, result: dict[str, Any]) -> None:
        write_json(self.path / "result.json", {"format_version": FORMAT_VERSION} | result)

    def claim(self, settings: Settings, overrides: list[str], flags: list[str], data_key: str) -> None:
        self.failure.unlink(missing_ok=True)
        if self.has_started and self.has_progress:
            self.refuse_changes(asdict(settings), resuming=settings.resume is not None)
            self.confirm("data", data_key)
        elif self.has_progress or self.model.exists() or (self.metrics.exists() and not self.has_started):
            raise InputError(f"{self.path} holds files that a run would overwrite. Choose another hydra.run.dir.")
        else:
            same_run = self.has_started and not changes(self.config(), asdict(settings))
            wandb_id = self.state()["wandb_id"] if same_run else secrets.token_hex(4)
            state = {"overrides": overrides, "flags": flags, "wandb_id": wandb_id, "digests": {"data": data_key}}
            self.write_config(settings)
            write_json(self.path / "run.json", {"format_version": FORMAT_VERSION} | state)

    def is_finished(self, settings: Settings) -> bool:
        result, limits = self.result(), [settings.trainer.max_epochs, settings.trainer.max_steps]
        return result is not None and [result["max_epochs"], result["max_steps"]] == limits

    def refuse_changes(self, config: dict[str, Any], resuming: bool) -> None:
        for key, (before, now) in changes(self.config(), config).items():
            if not (resuming and key in _LENGTH):
                fix = "Leave that override out" if resuming else "Choose another folder, or delete this one"
                raise InputError(f"{self.path} holds a run with {key}={before}, which cannot become {now}. {fix}.")

    def confirm(self, what: str, key: str) -> None:
        """Notes a digest the first time, and insists on it once there is a checkpoint."""
        state = self.state()
        if self.has_progress and state["digests"].get(what, key) != key:
            raise InputError(f"The {what} of the run in {self.path} changed after it began. Start a new run.")
        state["digests"][what] = key
        write_json(self.path / "run.json", state)

    def write_config(self, settings: Settings) -> None:
        config = asdict(settings) | {"resume": None}
        write_text(self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def _read(self, name: str) -> dict[str, Any]:
        try:
            saved = read_json(self.path / name)
            version = saved["format_version"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path / name} is damaged, or was not written by dpcnn.") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path / name} was written by a newer dpcnn. Upgrade dpcnn.")
        return saved


def changes(before: dict[str, Any], now: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The settings that would make it another run, with both values."""
    old, new = flatten(before), flatten(now)
    names_first = sorted(old.keys() & new.keys(), key=lambda key: (not key.endswith(".name"), key))
    return {key: (old[key], new[key]) for key in names_first if old[key] != new[key] and not key.startswith(_FREE)}
