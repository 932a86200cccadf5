"""The types of a run's settings. Their values are in conf/.

A new setting needs a default here that keeps an earlier run's meaning, so that its saved config.yaml still resumes.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dpcnn.data.settings import DatasetSettings
from dpcnn.model.architecture import OutsideArchitecture
from dpcnn.pretrained.settings import TeacherSettings, TvSettings, VectorSettings
from dpcnn.training.settings import Recipe, TrainerSettings

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "yaml" if (_PACKAGE / "yaml").is_dir() else _PACKAGE.parents[1]  # holds conf/ and sweeps/

REPEATS = ("seed", "dataset.fold")  # runs that differ only in these are averaged
# Each logger's class, by `logger.name`.
LOGGERS = {
    "wandb": "pytorch_lightning.loggers.WandbLogger",
    "tensorboard": "pytorch_lightning.loggers.TensorBoardLogger",
    "csv": "pytorch_lightning.loggers.CSVLogger",
    "none": None,
}


@dataclass(kw_only=True)
class OutsideModel(OutsideArchitecture):
    """`model` for a user's own network."""

    _target_: str


@dataclass
class WandbSettings:
    """`logger` for Weights & Biases."""

    name: str = "wandb"
    project: str | None = None
    entity: str | None = None
    mode: str = "auto"
    group: str | None = None
    run_name: str | None = None
    tags: list[str] = field(default_factory=list)
    dir: str | None = None
    upload_text: bool = False
    upload_model: bool = False


@dataclass
class LoggerSettings:
    """`logger` for any other: a name from LOGGERS or a `_target_`, and the class's arguments."""

    name: str | None = None
    _target_: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def spec(self) -> dict[str, Any] | None:
        """What Hydra instantiates; None for no logger. Beside a `_target_`, `name` is the class's own argument."""
        if self._target_:
            return {"_target_": self._target_, **self.arguments} | ({"name": self.name} if self.name else {})
        target = LOGGERS[str(self.name)]
        return {"_target_": target, "name": self.name, **self.arguments} if target else None


@dataclass
class TrialSettings:
    storage: str | None
    number: int | None


@dataclass(kw_only=True)
class Settings:
    dataset: DatasetSettings
    model: Any  # an Architecture or an OutsideModel
    recipe: Recipe
    tv: TvSettings
    vectors: VectorSettings
    teacher: TeacherSettings = field(default_factory=TeacherSettings)
    trainer: TrainerSettings
    logger: Any  # WandbSettings or LoggerSettings
    callbacks: dict[str, Any] = field(default_factory=dict)  # by name, each with a `_target_`
    trial: TrialSettings
    seed: int
    resume: str | None
    baseline: bool
    blend: bool = False
    init_from: str | None = None
    checkpoint_minutes: float

    @property
    def is_calibrated(self) -> bool:
        """A benchmark's network is saved as the paper has it, and a format-1 run as its release would have."""
        return self.blend or (self.dataset.download is None and self.dataset.format_version > 1)

    def to_config(self) -> dict[str, Any]:
        """Plain values, laid out as in conf/: a group's further arguments stand beside its known keys."""
        config = asdict(self)
        for group in ("model", "trainer", "logger"):
            config[group] |= config[group].pop("arguments", {})
        return config


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} → {"a.b": 1}"""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
