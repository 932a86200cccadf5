"""Turns Hydra's and OmegaConf's errors into a line that names the fix."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

from hydra.errors import MissingConfigException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from dpcnn.config.schema import Settings, WandbSettings
from dpcnn.errors import InputError
from dpcnn.model.architecture import Architecture

_RENAMED = {"tv.unlabeled": "dataset.unlabeled"}


def explained(error: BaseException) -> InputError:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return InputError(f"There is no {group}={name}. Choose from {', '.join(error.options)}.")
    cause = error
    while cause.__cause__ and not isinstance(cause, OmegaConfBaseException):
        cause = cause.__cause__
    if not isinstance(cause, OmegaConfBaseException):
        return InputError(_hydra_advice(str(error)))
    if isinstance(cause, ConfigAttributeError | ConfigKeyError):
        asked = re.search(r"override '([^']+)'", str(error))
        return unknown_key(asked[1] if asked else str(cause.full_key))
    first_line = str(cause).partition("\n")[0]
    return InputError(f"{cause.full_key}: {first_line}")


def unknown_key(key: str, further_keys: Iterable[str] = ()) -> InputError:
    """`further_keys` are those of a class that the user chose."""
    if key in _RENAMED:
        return InputError(f"{key} is now {_RENAMED[key]}. Write {_RENAMED[key]}=VALUE in its place.")
    ours = [*_keys(Settings), *_keys(Architecture, "model."), *_keys(WandbSettings, "logger."), "sweeps"]
    known = [name for name in (*further_keys, *ours) if name != key]
    last_part = key.rpartition(".")[2]
    close = [name for name in known if name.partition(".")[2] == last_part] or difflib.get_close_matches(key, known, 1)
    return InputError(f"There is no setting {key}. " + (f"Did you mean {close[0]}?" if close else "See --help."))


def _keys(schema: Any, prefix: str = "") -> list[str]:
    keys = []
    for name, field in getattr(schema, "__dataclass_fields__", {}).items():
        keys += [prefix + name, *_keys(field.type, f"{prefix}{name}.")]
    return keys


def _hydra_advice(message: str) -> str:
    ambiguous = re.search(r"Ambiguous value for argument '\+*(.*?)=(.*)'", message)
    if ambiguous:
        key, values = ambiguous.groups()
        return f"{key} has several values. Add -m to run a job for each, or write a list: {key}=[{values}]"
    return " ".join(message.splitlines()[:2])
