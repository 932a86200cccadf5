"""Finds, checks and builds the classes that settings name by `_target_`."""

import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import hydra
from hydra.errors import InstantiationException

from dpcnn.config.arguments import escaped
from dpcnn.config.messages import unknown_key
from dpcnn.errors import InputError, cause_of


@contextmanager
def users_modules_importable(config_dir: Path | None) -> Iterator[None]:
    """Lets a `_target_` name a module in the working folder or beside the user's config files."""
    added = [str(folder) for folder in (Path.cwd(), config_dir) if folder and str(folder) not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def import_target(path: Any, setting: str) -> Any:
    try:
        return resolve_name(str(path))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{setting}={path} cannot be imported ({cause_of(error)}). "
            "Write MODULE.CLASS, with the module installed, in the working folder or in --config-dir."
        ) from None


def check_arguments(target: Any, group: str, given: Iterable[str], supplied: Iterable[str] = ()) -> None:
    """Refuses an argument that `target` does not take, or the lack of one that it needs. We pass those `supplied`."""
    parameters = inspect.signature(target).parameters.values()
    named = [own for own in parameters if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
    given = [key for key in given if key != "_target_"]
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        for key in given:
            if key not in [parameter.name for parameter in named]:
                raise unknown_key(f"{group}.{key}", (f"{group}.{parameter.name}" for parameter in named))
    for parameter in named:
        if parameter.default is parameter.empty and parameter.name not in (*given, *supplied):
            raise InputError(f"{target.__name__} needs {parameter.name}. Add {group}.{parameter.name}=VALUE.")


def instantiate(spec: Any, group: str) -> Any:
    """`spec` with each `_target_` in it built."""
    try:
        return hydra.utils.instantiate({"built": escaped(spec)}, _convert_="all")["built"]
    except InstantiationException as error:
        raise InputError(f"{group} could not be built ({cause_of(error.__cause__ or error)}).") from None
