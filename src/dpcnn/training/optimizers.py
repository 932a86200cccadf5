"""The optimisers that a recipe may name. torch is imported late, so that a name can be checked at once."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from dpcnn.training.settings import Recipe

if TYPE_CHECKING:
    from torch.optim import Optimizer

# Each one's class, and how it takes the recipe's momentum.
OPTIMIZERS: dict[str, tuple[str, Callable[[float], dict[str, Any]]]] = {
    "sgd": ("torch.optim:SGD", lambda momentum: {"momentum": momentum}),
    "adam": ("torch.optim:Adam", lambda momentum: {"betas": (momentum, 0.999)}),
    "adamw": ("torch.optim:AdamW", lambda momentum: {"betas": (momentum, 0.999)}),
}


def optimizer_path(recipe: Recipe) -> str:
    return OPTIMIZERS[recipe.optimizer][0] if recipe.optimizer in OPTIMIZERS else recipe.optimizer


def make_optimizer(recipe: Recipe, decayed: list[Any], others: list[Any]) -> "Optimizer":
    """Only the `decayed` parameters get weight decay."""
    arguments: dict[str, Any] = {"lr": recipe.lr}
    if recipe.optimizer in OPTIMIZERS:
        arguments |= OPTIMIZERS[recipe.optimizer][1](recipe.momentum) | {"fused": True}
    groups = [{"params": decayed, "weight_decay": recipe.weight_decay}, {"params": others, "weight_decay": 0.0}]
    return resolve_name(optimizer_path(recipe))(groups, **arguments | recipe.optimizer_args)
