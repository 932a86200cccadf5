"""Refuses settings that cannot work, before any data is read."""

import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dpcnn.config.schema import Settings, flatten
from dpcnn.data.checks import check_dataset
from dpcnn.errors import InputError, require_extra
from dpcnn.model.architecture import NETWORKS, REGION_INPUTS, TV_INPUTS
from dpcnn.tables.settings import as_list
from dpcnn.text.ngrams import BASE
from dpcnn.training.schedules import SCHEDULES
from dpcnn.training.settings import PRECISIONS

Rule = tuple[Callable[[Any], bool], str]  # a test, and what it asks for
FILE_KEYS = ("tv.unlabeled", "vectors.path")


def _one_of(names: Any) -> Rule:
    return lambda value: all(item in names for item in as_list(value)), f"one of {', '.join(names)}"


def _are_odd_sizes(value: Any) -> bool:
    sizes = as_list(value)
    return all(type(size) is int and size > 0 and size % 2 for size in sizes) and len(set(sizes)) == len(sizes)


_POSITIVE: Rule = (lambda value: 0 < value < math.inf, "above 0")
_NOT_NEGATIVE: Rule = (lambda value: 0 <= value < math.inf, "0 or more")
_SHARE: Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_RULES: dict[str, Rule] = {
    "model.channels model.vocabulary_size recipe.lr recipe.batch_size recipe.epochs recipe.patience": _POSITIVE,
    "tv.dim tv.epochs tv.max_regions tv.ngrams tv.min_count tv.batch_size tv.lr": _POSITIVE,
    "vectors.dim vectors.max_words trainer.max_epochs trainer.max_steps trainer.num_nodes": _POSITIVE,
    "seed tv.seed checkpoint_minutes": _NOT_NEGATIVE,
    "recipe.weight_decay recipe.min_updates recipe.clip_norm": _NOT_NEGATIVE,
    "model.dropout recipe.word_dropout recipe.label_smoothing recipe.momentum": _SHARE,
    "model.region_size tv.sizes": (_are_odd_sizes, "an odd number, or a list of different ones such as [1,3,5]"),
    "tv.words": (lambda words: 0 < words < BASE, f"from 1 to {BASE - 1}"),
    "model.name": _one_of(NETWORKS),
    "model.region_input": _one_of(REGION_INPUTS),
    "tv.inputs": _one_of(TV_INPUTS),
    "recipe.optimizer": _one_of(("sgd", "adam")),
    "recipe.schedule": _one_of(SCHEDULES),
    "trainer.precision": _one_of(PRECISIONS),
    "logger.mode": _one_of(("auto", "online", "offline")),
}


def check(settings: Settings) -> None:
    values = flatten(asdict(settings))
    for keys, (holds, wanted) in _RULES.items():
        for key in keys.split():
            if values[key] is not None and not holds(values[key]):
                raise InputError(f"{key}={values[key]} cannot be used. It must be {wanted}.")
    _check_model(settings)
    check_dataset(settings.dataset)
    _check_sources(settings)
    for key in FILE_KEYS:
        if values[key] and not Path(values[key]).is_file():
            raise InputError(f"{key}: there is no file {values[key]}. Check the path.")


def _check_model(settings: Settings) -> None:
    model = settings.model
    if model.name == "shallow" and model.depth != 1:
        raise InputError("model=shallow has no blocks. Leave out model.depth, or use model=dpcnn.")
    if model.name != "shallow" and (model.depth < 3 or model.depth % 2 == 0):
        nearest = f"{model.depth - 1} or {model.depth + 1}" if model.depth > 3 else "3, or model=shallow"
        raise InputError(f"model.depth={model.depth} cannot be used. It must be odd and at least 3: try {nearest}.")
    if model.depth > 63:
        raise InputError(f"model.depth={model.depth} cannot be used. 63 already pools any text to one position.")
    if not model.region_sizes:
        raise InputError("model.region_size needs at least one size, such as 3.")
    if model.name == "dpcnn_bn" and (model.region_sizes != [1] or model.region_input != "bow"):
        raise InputError("model=dpcnn_bn reads single words. Leave out model.region_size and model.region_input.")


def _check_sources(settings: Settings) -> None:
    """A setting that would be ignored is a mistake too."""
    vectors = settings.vectors
    if settings.tv.unlabeled and not settings.tv.views:
        raise InputError("tv.unlabeled is text for the tv-embeddings, which are off. Add tv=paper.")
    if settings.tv.name == "none" and settings.tv.sizes:
        raise InputError("tv.sizes is for the tv-embeddings, which are off. Add tv=paper.")
    if (vectors.name == "file") != bool(vectors.path):
        raise InputError("vectors=file and vectors.path=FILE go together. Add the one that is missing.")
    if (vectors.name == "encoder") != bool(vectors.model) or (vectors.dim and not vectors.model):
        raise InputError("vectors.model and vectors.dim go with vectors=encoder, which needs a model.")
    if vectors.name == "encoder":
        require_extra("encoder", "transformers")
