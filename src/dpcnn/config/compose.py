"""From Hydra's config to typed settings, and from its errors to a line that names the fix."""

import difflib
import re
from typing import Any, cast

from hydra.core.config_store import ConfigStore
from hydra.errors import MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from dpcnn.config.arguments import escaped
from dpcnn.config.schema import ROOT, Settings
from dpcnn.errors import InputError

CONFIG_DIR = ROOT / "conf"


def register_schema() -> None:
    ConfigStore.instance().store("schema", Settings)
    OmegaConf.register_new_resolver("dpcnn_root", lambda: str(ROOT), replace=True)


def to_settings(config: Any) -> Settings:
    """Merging again catches the unknown keys that `+key=value` lets past Hydra."""
    try:
        values = config  # a saved config is a dict, and is resolved already
        if not isinstance(config, dict):
            values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        return cast(Settings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), escaped(values))))
    except OmegaConfBaseException as error:
        raise explained(error) from None


def explained(error: BaseException) -> InputError:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return InputError(f"There is no {group}={name}. Choose from {', '.join(error.options)}.")
    cause = error
    while cause.__cause__ and not isinstance(cause, OmegaConfBaseException):
        cause = cause.__cause__
    message = str(cause).partition("\n")[0]
    if not isinstance(cause, OmegaConfBaseException):
        return InputError(_hydra_advice(str(error)))
    if isinstance(cause, ConfigAttributeError | ConfigKeyError):
        asked = re.search(r"override '([^']+)'", str(error))
        return unknown_key(asked[1] if asked else str(cause.full_key))
    return InputError(f"{cause.full_key}: {message}")


def unknown_key(key: str) -> InputError:
    known, leaf = [*_schema_keys(Settings), "sweeps"], key.rpartition(".")[2]
    close = [name for name in known if name.partition(".")[2] == leaf] or difflib.get_close_matches(key, known, 1)
    return InputError(f"There is no setting {key}. " + (f"Did you mean {close[0]}?" if close else "See --help."))


def _schema_keys(schema: Any, prefix: str = "") -> list[str]:
    keys = []
    for name, field in getattr(schema, "__dataclass_fields__", {}).items():
        keys += [prefix + name, *_schema_keys(field.type, f"{prefix}{name}.")]
    return keys


def _hydra_advice(message: str) -> str:
    if ambiguous := re.search(r"Ambiguous value for argument '(.*?)=(.*)'", message):
        key, values = ambiguous.groups()
        return f"{key} has several values. Add -m to run a job for each, or write a list: {key}=[{values}]"
    return " ".join(message.splitlines()[:2])
