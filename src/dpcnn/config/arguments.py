"""Makes a command line, as people type it, safe for Hydra's override grammar."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from dpcnn.errors import InputError

_OUTPUT_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "logger.dir", "resume")
_PATH_KEYS = (
    *("dataset.dir", "dataset.train", "dataset.val", "dataset.test", "dataset.unlabeled"),
    *("tv.path", "init_from", "vectors.path", *_OUTPUT_KEYS),
)
_LIST_KEYS = ("dataset.classes", "dataset.no_label")  # `a,b` can only be a list
_NAME_KEYS = ("dataset.text", "dataset.label", "dataset.sheet", "vectors.model", "teacher.model", *_LIST_KEYS)
_LITERAL_KEYS = (
    *("dataset.delimiter", "dataset.label_separator"),
    *("logger.project", "logger.entity", "logger.group", "logger.run_name"),
)
_SETTING_WITH_DASHES = re.compile(r"--\w+\.|--(dataset|model|recipe|tv|vectors|teacher|seed|resume|sweeps|logger)(=|$)")
_MULTIRUN = ("-m", "--multirun")
_FLAGS_WITH_VALUE = {
    *("-c", "--cfg", "-p", "--package", "-i", "--info"),
    *("-cp", "--config-path", "-cn", "--config-name", "-cd", "--config-dir"),
}


def quoted(text: object) -> str:
    """A value that Hydra takes as it is."""
    return _in_quotes(escaped(str(text)))


def escaped(value: Any) -> Any:
    """A string, or the dicts and lists of a config, in which `${` is plain text to OmegaConf."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(escaped, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The overrides, quoted where they need it, and Hydra's own flags. Doing it twice changes nothing."""
    overrides: list[str] = []
    flags: list[str] = []
    for argument in arguments:
        if _SETTING_WITH_DASHES.match(argument):
            key, _, value = argument[2:].partition("=")
            raise InputError(f"Write settings without dashes: {key}={value or 'VALUE'}")
        if argument.startswith("-") or (flags and flags[-1] in _FLAGS_WITH_VALUE):
            flags.append(argument)
        elif "=" in argument or argument.startswith("~"):
            overrides.append(argument)
        else:
            raise InputError(f"{argument!r} is not a setting. Write key=value, as in dataset.train=FILE.")
    sweeping = any(flag in _MULTIRUN for flag in flags) or "sweeps" in map(key_of, overrides)
    return [_protect(override, sweeping) for override in overrides], flags


def _protect(override: str, sweeping: bool) -> str:
    name, _, value = override.partition("=")
    key = key_of(override)
    if value in ("", "null") or key not in (*_PATH_KEYS, *_NAME_KEYS, *_LITERAL_KEYS):
        return override
    wrapped = re.fullmatch(r"""(['"])([^'"\\]*)\1""", value)
    if value[0] in "'\"" and not wrapped:
        return override
    if key in _LITERAL_KEYS:
        return f"{name}={_in_quotes(wrapped[2] if wrapped else value)}"
    is_whole = key in _OUTPUT_KEYS or not sweeping or (key in _PATH_KEYS and _exists(value))
    values = [value] if is_whole else _split_at_commas(value)
    protect = _protect_path if key in _PATH_KEYS else _protect_name
    return f"{name}={','.join(_protect_each(own, protect, key) for own in values)}"


def _protect_each(value: str, protect: Callable[[str], str], key: str) -> str:
    """Protects one value, or each item of a list such as `[a,b]`."""
    is_list = value.startswith("[") and value.endswith("]")
    if is_list and (key in _NAME_KEYS or (key == "dataset.train" and not _exists(value))):
        return f"[{','.join(protect(item.strip()) for item in _split_at_commas(value[1:-1]) if item.strip())}]"
    if key in _LIST_KEYS and len(_split_at_commas(value)) > 1:
        return _protect_each(f"[{value}]", protect, key)
    return protect(value)


def _split_at_commas(value: str) -> list[str]:
    """Splits at the commas that are outside brackets and outside an item in quotes."""
    items = [""]
    depth = 0
    for piece in re.findall(r"""(?<![^,\[])\s*(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|.""", value, re.DOTALL):
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(piece, 0)
        if piece == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += piece
    return items


def _protect_name(name: str) -> str:
    """Quotes a column's or label's name. A position stays a number, and `${key}` by itself stays a reference."""
    if not name or name[0] in "'\"" or re.fullmatch(r"0|[1-9]\d?|\$\{[^}]*\}", name):
        return name
    return quoted(name)


def _protect_path(text: str) -> str:
    """Makes a path absolute, so that a run can be resumed from any folder.

    `${…}` is Hydra's to fill in, unless a file or folder has that very name.
    """
    if text[:1] in "'\"" and text[-1:] == text[:1]:
        if "\\" in text:  # Hydra's own escapes, or ours
            return text
        text = text[1:-1]
    if text.startswith("${") and not _exists(Path(text).parts[0]):
        return _in_quotes(text)
    path = Path(text).expanduser().absolute()
    existing = next(own for own in [path, *path.parents] if _exists(str(own)))
    return _in_quotes(str(Path(escaped(str(existing)), path.relative_to(existing))))


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 (pathlib raises on a name that is too long)


def _in_quotes(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
