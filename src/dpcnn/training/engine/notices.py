"""Silences those of Lightning's and torch's notices that advise on choices which a run has made on purpose."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from lightning_fabric.utilities.warnings import PossibleUserWarning

_LEVELS = {
    "pytorch_lightning": logging.WARNING,
    "lightning_fabric": logging.WARNING,
    "pytorch_lightning.profilers": logging.INFO,  # a profiler's report
    "pytorch_lightning.callbacks": logging.INFO,  # a model summary, or why a callback ended the run
}
_WARNINGS = (
    "`broadcast_buffers` is deprecated",  # torch 2.11 has no other way
    ".*LeafSpec.* is deprecated",
    "The AccumulateGrad node's stream does not match",  # under DDP on CUDA
    "SWA is currently only supported every epoch",
    r"Precision bf16-mixed is not supported by the model summary",
)


@contextmanager
def lightning_quietened() -> Iterator[None]:
    before = {name: logging.getLogger(name).level for name in _LEVELS}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        for message in _WARNINGS:
            warnings.filterwarnings("ignore", message=message)
        try:
            for name, level in _LEVELS.items():
                logging.getLogger(name).setLevel(level)
            yield
        finally:
            for name, level in before.items():
                logging.getLogger(name).setLevel(level)
