"""Makes a command line, as people type it, safe for Hydra's override grammar."""

import re
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from dpcnn.errors import InputError

FILE_KEYS = ("dataset.train", "dataset.val", "dataset.test", "tv.unlabeled", "vectors.path")
_OUTPUT_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "logger.dir", "resume")
_PATH_KEYS = (*FILE_KEYS, "dataset.dir", *_OUTPUT_KEYS)
_NAME_KEYS = ("dataset.text", "dataset.label", "dataset.classes", "dataset.sheet", "vectors.model")
_LITERAL_KEYS = ("dataset.delimiter", "logger.project", "logger.entity", "logger.group", "logger.run_name")
_MULTIRUN = ("-m", "--multirun")
_FLAGS_WITH_VALUE = {
    *("-c", "--cfg", "-p", "--package", "-i", "--info"),
    *("-cp", "--config-path", "-cn", "--config-name", "-cd", "--config-dir"),
}


def quoted(text: object) -> str:
    return QuotedString(str(text), Quote.single).with_quotes()


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The overrides, quoted where they need it, and Hydra's own flags. Doing it twice changes nothing."""
    overrides, flags = [], list[str]()
    for argument in arguments:
        if re.match(r"--\w+\.|--(dataset|model|recipe|tv|vectors|seed|resume|sweeps|logger)(=|$)", argument):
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
    if wrapped := re.fullmatch(r"""(['"])([^'"\\]*)\1""", value):
        values = [wrapped[2]]
    elif value[0] in "'\"":
        return override
    elif key in _NAME_KEYS:
        return f"{name}={_quote_names(value)}"
    else:
        is_one = key in (*_OUTPUT_KEYS, *_LITERAL_KEYS) or not sweeping or Path(value).expanduser().exists()
        values = [value] if is_one else value.split(",")
    if key in _PATH_KEYS:  # absolute, so that a run can be resumed from any folder
        values = [path if path.startswith("${") else str(Path(path).expanduser().absolute()) for path in values]
    return f"{name}={','.join(map(quoted, values))}"


def _quote_names(value: str) -> str:
    """Quotes each name in `a`, `[a,b]` or `[a],[a,b]`. Positions stay numbers."""

    def quote(match: re.Match[str]) -> str:
        name = match[0].strip()
        return name if not name or name[0] in "'\"" or re.fullmatch(r"0|[1-9]\d?", name) else quoted(name)

    return re.sub(r"""\s*'[^']*'|\s*"[^"]*"|[^\[\],]+""", quote, value)
