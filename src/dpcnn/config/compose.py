"""Composes conf/ and a list of overrides into one config, with Hydra."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dpcnn.config.messages import explained
from dpcnn.config.schema import ROOT
from dpcnn.data.settings import DatasetSettings
from dpcnn.errors import InputError
from dpcnn.pretrained.settings import TeacherSettings, TvSettings, VectorSettings
from dpcnn.training.settings import Recipe

CONFIG_DIR = ROOT / "conf"
# Groups whose keys depend on a class that the user may choose. They are checked against that class, not by Hydra.
_OPEN_GROUPS = ("model.", "trainer.", "logger.", "callbacks.", "recipe.optimizer_args.")


@dataclass
class Command:
    """What a run was asked for, in the form in which another process could be asked for the same."""

    overrides: list[str]
    flags: list[str] = field(default_factory=list)  # Hydra's --config-dir and --config-name

    @property
    def config_dir(self) -> Path | None:
        if "--config-dir" not in self.flags:
            return None
        return Path(self.flags[self.flags.index("--config-dir") + 1].removeprefix("file://"))


def register_schema() -> None:
    closed_groups = {
        "dataset": DatasetSettings,
        "recipe": Recipe,
        "tv": TvSettings,
        "vectors": VectorSettings,
        "teacher": TeacherSettings,
    }
    ConfigStore.instance().store("dpcnn_schema", closed_groups)
    resolvers: dict[str, Any] = {
        "dpcnn_root": lambda: str(ROOT),
        "paper": _paper_value,
        "sgd_or_adam": _by_optimizer,
        "if_set": lambda setting, then, otherwise: otherwise if setting in (None, "none") else then,
    }
    for name, resolver in resolvers.items():
        OmegaConf.register_new_resolver(name, resolver, replace=True)


def _paper_value(key: str, *, _root_: DictConfig) -> Any:
    """`${paper:lr}`: what the authors used on this dataset, which for a few differs without tv-embeddings."""
    paper = _root_.dataset.paper
    has_tv = _root_.tv.sizes and _root_.tv.inputs
    return paper[key] if has_tv else paper.without_tv.get(key, paper[key])


def _by_optimizer(for_sgd: float, for_adam: float, *, _root_: DictConfig) -> float:
    """`${sgd_or_adam:0.25,1e-3}`: a learning rate that suits SGD would ruin an adaptive optimiser."""
    return for_sgd if _root_.recipe.optimizer.lower().endswith("sgd") else for_adam


def opened(overrides: Sequence[str]) -> list[str]:
    """The overrides with `++` on each key of an open group, so that it may be typed with or without `+`."""
    return [f"++{own.lstrip('+')}" if own.lstrip("+").startswith(_OPEN_GROUPS) else own for own in overrides]


def compose(command: Command) -> DictConfig:
    """One run's config, with its `hydra` node. It leaves Hydra's global state alone, since the caller may use that."""
    register_schema()
    setup_globals()
    if version.getbase() is None:
        version.setbase("1.3")
    search_path = create_config_search_path(str(CONFIG_DIR))
    if command.config_dir:
        if not command.config_dir.is_dir():
            raise InputError(f"There is no config folder {command.config_dir}. Check the path.")
        search_path.prepend("command-line", f"file://{command.config_dir}", SearchPathQuery(provider="schema"))
    try:
        return ConfigLoaderImpl(search_path).load_configuration("config", opened(command.overrides), RunMode.RUN)
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from None
