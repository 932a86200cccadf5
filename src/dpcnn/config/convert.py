"""From a composed or a saved config to typed settings."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dpcnn.config.arguments import escaped, key_of
from dpcnn.config.compose import CONFIG_DIR
from dpcnn.config.init_from import with_earlier_model
from dpcnn.config.messages import explained
from dpcnn.config.schema import LOGGERS, LoggerSettings, OutsideModel, Settings, WandbSettings
from dpcnn.errors import InputError
from dpcnn.model.architecture import Architecture
from dpcnn.training.settings import TrainerSettings


def to_settings(config: DictConfig, overrides: Sequence[str] = ()) -> Settings:
    """`overrides` are those that `config` was composed from."""
    try:
        return from_values(resolved(config, overrides))
    except OmegaConfBaseException as error:
        raise explained(error) from None


def resolved(config: DictConfig, overrides: Sequence[str]) -> dict[str, Any]:
    """The config as plain values, with the defaults that depend on the classes that it names."""
    values = cast(dict[str, Any], OmegaConf.to_container(config))
    values.pop("hydra", None)
    if "_target_" in values["logger"]:
        values["logger"] = _without_stock_keys(values["logger"])
    if "_target_" not in values["model"]:  # a user's file for a built-in network need hold only what differs
        values["model"] = _file("model/dpcnn") | values["model"]
    elif not any(key_of(override).partition(".")[0] == "tv" for override in overrides):
        values["tv"] |= _file("tv/none")  # in place of a benchmark's default
    values = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(values), resolve=True, throw_on_missing=True))
    return with_earlier_model(values, overrides) if values["init_from"] and not values["resume"] else values


def from_values(values: dict[str, Any]) -> Settings:
    """Checks the types, and catches the unknown keys that `+key=value` lets past Hydra."""
    values = dict(values)
    for group in ("model", "trainer", "logger", "callbacks"):
        if not isinstance(values.get(group, {}), dict):
            raise InputError(f"{group}={values[group]} cannot be used. Choose a file from conf/, or set {group}.KEY.")
    schema = OmegaConf.structured(Settings)
    values["trainer"] = _with_arguments(values["trainer"], TrainerSettings)

    if "_target_" in values["model"]:
        schema.model = OmegaConf.structured(OutsideModel)
        name = str(values["model"]["_target_"]).rpartition(".")[2]
        values["model"] = _with_arguments({"name": name} | values["model"], OutsideModel)
    else:
        schema.model = OmegaConf.structured(Architecture)

    if values["logger"].get("name") == "wandb" and not values["logger"].get("_target_"):
        schema.logger = OmegaConf.structured(WandbSettings)
    else:
        schema.logger = OmegaConf.structured(LoggerSettings)
        values["logger"] = _with_arguments(values["logger"], LoggerSettings)

    if "_target_" in values.get("callbacks", {}):  # a file that holds one callback, with no name above it
        values["callbacks"] = {"callback": values["callbacks"]}
    try:
        return cast(Settings, OmegaConf.to_object(OmegaConf.merge(schema, escaped(values))))
    except OmegaConfBaseException as error:
        raise explained(error) from None


def _without_stock_keys(logger: dict[str, Any]) -> dict[str, Any]:
    """A logger that was given a `_target_`, without the keys that it has only from the stock logger it replaces."""
    stock = [("name", name) for name in LOGGERS]
    wandb = _file("logger/wandb")
    if wandb.keys() <= logger.keys():
        stock += wandb.items()
    return {key: value for key, value in logger.items() if (key, value) not in stock}


def _with_arguments(group: dict[str, Any], schema: type) -> dict[str, Any]:
    """The group, with the keys that `schema` lacks gathered under `arguments`."""
    known = {field.name for field in fields(schema)} - {"arguments"}
    arguments = {key: value for key, value in group.items() if key not in known}
    return {key: value for key, value in group.items() if key in known} | {"arguments": arguments}


def _file(name: str) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / f"{name}.yaml")))
