"""How long a run is, and what share of the full learning rate each step gets."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from dpcnn.training.settings import Recipe, TrainerSettings

_DROP_AT = 0.8
_WARM_UP = 0.05
_MOST_VALIDATIONS = 50


def _linear(done: float) -> float:
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def _cosine(done: float) -> float:
    if done < _WARM_UP:
        return done / _WARM_UP
    return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


# From the share of the run that is done, measured at the middle of the step.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "drop": lambda done: 1.0 if done < _DROP_AT else 0.1,
    "linear": _linear,
    "cosine": _cosine,
    "steps": lambda done: 1.0 if done < 0.25 else 0.5 if done < 0.5 else 0.1,
    "hold": lambda done: min(1.0, 2 * (1 - done)),
    "constant": lambda done: 1.0,
}


@dataclass(frozen=True)
class Schedule:
    shape: str  # a key of SCHEDULES
    steps: int

    def factor(self, step: int) -> float:
        """This step's share of the full learning rate. Past the end, it stays at the last step's."""
        return SCHEDULES[self.shape]((min(step, self.steps - 1) + 0.5) / self.steps)

    @property
    def first_eligible_step(self) -> int:
        """From when a state may be kept as the best. The paper's early stopping looks only after the drop."""
        return math.floor(_DROP_AT * self.steps) + 1 if self.shape == "drop" else 0


@dataclass(frozen=True)
class Length:
    """A run's length. Under gradient accumulation, a step takes several batches."""

    steps: int
    batches_per_epoch: int
    batches_per_step: int = 1

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.batches_per_epoch / self.batches_per_step)

    @property
    def epochs(self) -> int:
        return math.ceil(self.steps / self.steps_per_epoch)

    @property
    def epochs_between_validations(self) -> int:
        """1, except for a tiny set: it runs thousands of epochs, and would spend most of its time validating."""
        return max(1, self.epochs // _MOST_VALIDATIONS)


def plan_length(recipe: Recipe, trainer: TrainerSettings, batches_per_epoch: int) -> Length:
    """The Trainer's limits if it has any, else the recipe's length."""
    limit = trainer.arguments.get("limit_train_batches")
    if limit is not None:  # as in Lightning, an integer counts batches and a float is a share of them
        batches_per_epoch = min(batches_per_epoch, limit if isinstance(limit, int) else int(limit * batches_per_epoch))
    batches_per_epoch = max(1, batches_per_epoch)
    batches_per_step = trainer.arguments.get("accumulate_grad_batches", 1)
    steps_per_epoch = math.ceil(batches_per_epoch / batches_per_step)

    epochs = max(recipe.epochs or recipe.default_epochs, math.ceil(recipe.min_updates / steps_per_epoch))
    limits = [limit for limit in ((trainer.max_epochs or 0) * steps_per_epoch, trainer.max_steps) if limit]
    return Length(min(limits, default=epochs * steps_per_epoch), batches_per_epoch, batches_per_step)
