"""What training can be told. The values are in conf/. Free of torch, so that they can be checked at once."""

from dataclasses import dataclass, field
from typing import Any

# `trainer.precision`, and Lightning's full name for it. "auto" follows the device.
PRECISIONS = {"auto": None, "bf16-mixed": "bf16-mixed", "bf16": "bf16-mixed", "32-true": "32-true", "32": "32-true"}
# `trainer.strategy`, and whether DDP then looks for parameters that a step left unused.
STRATEGIES = {
    "auto": False,
    "ddp": False,
    "ddp_find_unused_parameters_false": False,
    "ddp_find_unused_parameters_true": True,
}


@dataclass(kw_only=True)
class Recipe:
    name: str
    optimizer: str  # a key of `optimizers.OPTIMIZERS`, or the import path of a torch optimiser
    optimizer_args: dict[str, Any] = field(default_factory=dict)
    lr: float
    momentum: float
    weight_decay: float
    schedule: str  # a key of `schedules.SCHEDULES`
    batch_size: int  # over all devices together
    epochs: int | None  # if None, `default_epochs`
    default_epochs: int = 15
    min_updates: int  # a small set runs more epochs to reach this many steps
    clip_norm: float | None
    label_smoothing: float  # for single-label data
    word_dropout: float
    class_weights: bool
    patience: int | None  # validations without a gain before stopping
    region_size: Any  # this and the next are defaults for the model
    dropout: float


@dataclass(kw_only=True)
class TrainerSettings:
    """Arguments of Lightning's Trainer: those that a run reads too, and then any others."""

    max_epochs: int | None = None
    max_steps: int | None = None
    accelerator: str = "auto"
    devices: Any = 1
    num_nodes: int = 1
    precision: str = "auto"  # a key of PRECISIONS
    strategy: str = "auto"  # a key of STRATEGIES
    arguments: dict[str, Any] = field(default_factory=dict)
