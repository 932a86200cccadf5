"""The types of a run's settings. Their values are in conf/."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from dpcnn.data.settings import DatasetSettings
from dpcnn.model.architecture import Architecture
from dpcnn.training.settings import Recipe, TrainerSettings, TvSettings, VectorSettings

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "yaml" if (_PACKAGE / "yaml").is_dir() else _PACKAGE.parents[1]  # holds conf/ and sweeps/

Base = TypeVar("Base")


@dataclass(kw_only=True)
class RecipeSettings(Recipe):
    region_size: Any  # the model's defaults
    dropout: float


@dataclass(kw_only=True)
class TvGroup(TvSettings):
    column: str  # of `dataset.paper`


@dataclass
class LoggerSettings:
    name: str
    project: str
    entity: str | None
    mode: str
    group: str | None
    run_name: str | None
    dir: str | None
    upload_text: bool
    upload_model: bool


@dataclass
class TrialSettings:
    storage: str | None
    number: int | None


@dataclass
class Settings:
    dataset: DatasetSettings
    model: Architecture
    recipe: RecipeSettings
    tv: TvGroup
    vectors: VectorSettings
    trainer: TrainerSettings
    logger: LoggerSettings
    trial: TrialSettings
    seed: int
    resume: str | None
    baseline: bool
    checkpoint_minutes: float


def narrowed(settings: Any, base: type[Base]) -> Base:
    """Just the fields of a base class, so that the others stay out of cache keys."""
    return base(**{field.name: getattr(settings, field.name) for field in fields(base)})  # type: ignore[arg-type]


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} → {"a.b": 1}"""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {f"{prefix}{key}": value}
    return flat
