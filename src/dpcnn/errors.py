"""The ways to end that the command line reports without a traceback."""

from importlib.util import find_spec


class InputError(ValueError):
    """A setting, file or text cannot be used. The message names the cause and the fix."""


class DivergedError(InputError):
    """The loss stopped being finite."""


class StoppedError(BaseException):
    """A signal ended the run. As with `KeyboardInterrupt`, no `except Exception` may swallow it."""

    def __init__(self, signal_number: int, *, saved: bool = False) -> None:
        self.signal_number = signal_number
        self.saved = saved  # whether it wrote its checkpoint first
        self.exit_status = 128 + signal_number


def cause_of(error: BaseException) -> str:
    """A library's error in one short line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f"This needs {module}. In the dpcnn checkout, run: pip install -e '.[{extra}]'")
