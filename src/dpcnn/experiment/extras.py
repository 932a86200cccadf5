"""The Lightning objects that a Python caller adds to a run, beside those that its settings name."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Extras:
    callbacks: list[Any] = field(default_factory=list)
    loggers: list[Any] = field(default_factory=list)
