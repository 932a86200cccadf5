"""Refuses settings that cannot work, before any data is read."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from dpcnn.config.arguments import key_of
from dpcnn.config.class_checks import check_classes
from dpcnn.config.schema import LOGGERS, LoggerSettings, OutsideModel, Settings, flatten
from dpcnn.data.checks import check_dataset
from dpcnn.data.settings import FORMAT_VERSION
from dpcnn.errors import InputError, require_extra
from dpcnn.model.architecture import ACTIVATIONS, NETWORKS, POOLINGS, REGION_INPUTS, SWITCHES, TV_INPUTS, Architecture
from dpcnn.pretrained.settings import TEACHERS, VECTOR_SOURCES
from dpcnn.tables.escapes import ESCAPES
from dpcnn.tables.settings import as_list, is_delimiter, is_encoding
from dpcnn.text.ngrams import BASE
from dpcnn.training.optimizers import OPTIMIZERS
from dpcnn.training.schedules import SCHEDULES
from dpcnn.training.settings import PRECISIONS, STRATEGIES

Rule = tuple[Callable[[Any], bool], str]  # a test, and what it asks for


def _one_of(names: Any) -> Rule:
    return lambda value: all(item in names for item in as_list(value)), f"one of {', '.join(names)}"


def _each_is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: all(isinstance(item, kinds) for item in as_list(value))


def _are_odd_sizes(value: Any) -> bool:
    sizes = as_list(value)
    return all(type(size) is int and size > 0 and size % 2 for size in sizes) and len(set(sizes)) == len(sizes)


_POSITIVE: Rule = (lambda value: 0 < value < math.inf, "above 0")
_NOT_NEGATIVE: Rule = (lambda value: 0 <= value < math.inf, "0 or more")
_SHARE: Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_RULES: dict[str, Rule] = {
    "dataset.text dataset.label": (_each_is(str, int), "a column's name, its position from 0, or a list of those"),
    "dataset.train": (_each_is(str), "a path, or a list of paths such as [a.csv,b.csv]"),
    "dataset.delimiter": (is_delimiter, "one character, or tab"),
    "dataset.encoding": (is_encoding, "an encoding that Python knows, such as utf-8, cp1252 or gbk"),
    "dataset.escapes": _one_of(ESCAPES),
    "dataset.label_separator": (bool, "one or more characters"),
    "dataset.no_label": (_each_is(str, int, float), "a value, or a list of values such as [NULL,-1]"),
    "dataset.folds": (lambda folds: folds >= 2, "2 or more"),
    "dataset.fraction": (lambda share: 0 < share <= 1, "above 0 and at most 1"),
    "dataset.format_version": (lambda version: 1 <= version <= FORMAT_VERSION, f"from 1 to {FORMAT_VERSION}"),
    "model.channels model.vocabulary_size recipe.lr recipe.batch_size recipe.epochs recipe.patience": _POSITIVE,
    "recipe.default_epochs": _POSITIVE,
    "tv.span tv.dim tv.epochs tv.max_regions tv.ngrams tv.min_count tv.batch_size tv.lr": _POSITIVE,
    "vectors.dim vectors.max_words trainer.max_epochs trainer.max_steps trainer.num_nodes": _POSITIVE,
    "seed dataset.split_seed tv.seed teacher.seed checkpoint_minutes": _NOT_NEGATIVE,
    "recipe.weight_decay recipe.min_updates recipe.clip_norm": _NOT_NEGATIVE,
    "model.dropout recipe.word_dropout recipe.label_smoothing recipe.momentum": _SHARE,
    "model.region_size tv.sizes": (_are_odd_sizes, "an odd number, or a list of different ones such as [1,3,5]"),
    "tv.words": (lambda words: 0 < words < BASE, f"from 1 to {BASE - 1}"),
    "model.name": _one_of(NETWORKS),
    "model.region_input": _one_of(REGION_INPUTS),
    "model.activation": _one_of(ACTIVATIONS),
    "model.pooling": _one_of(POOLINGS),
    "model.growth": (lambda growth: 1 <= growth <= 4, "from 1 to 4"),
    "tv.inputs": _one_of(TV_INPUTS),
    "teacher.name": _one_of(TEACHERS),
    "teacher.epochs teacher.max_texts teacher.temperature teacher.lr teacher.batch_size teacher.max_tokens": _POSITIVE,
    "vectors.name": _one_of(VECTOR_SOURCES),
    "recipe.schedule": _one_of(SCHEDULES),
    "trainer.precision": _one_of(PRECISIONS),
    "trainer.strategy": _one_of(STRATEGIES),
    "logger.mode": _one_of(("auto", "online", "offline")),
    "logger.tags": (lambda tags: all(1 <= len(str(tag)) <= 64 for tag in tags), "names of 1 to 64 characters"),
    "logger.project": (lambda name: not set(name) & set("/\\#?%:"), "free of / \\ # ? % and :. See logger.entity"),
}


def check(settings: Settings, overrides: Sequence[str] = ()) -> None:
    """`overrides` are those that the user typed."""
    values = flatten(asdict(settings))  # a class's own arguments lie deeper, out of these rules' reach
    if isinstance(settings.model, OutsideModel):
        del values["model.name"]
    for keys, (holds, wanted) in _RULES.items():
        for key in keys.split():
            if values.get(key) is not None and not holds(values[key]):
                raise InputError(f"{key}={values[key]} cannot be used. It must be {wanted}.")
    logger = settings.logger
    if isinstance(logger, LoggerSettings) and not logger._target_ and logger.name not in LOGGERS:
        raise InputError(f"logger.name={logger.name} cannot be used. Choose logger={', '.join(LOGGERS)}.")
    if isinstance(settings.model, OutsideModel):
        if settings.tv.views or settings.vectors.name != "none":
            raise InputError("An outside network reads only word ids. Leave out tv and vectors.")
    else:
        _check_model(settings.model)
    check_dataset(settings.dataset)
    if settings.init_from and settings.dataset.folds:
        raise InputError("init_from: that model may have trained on the rows of any fold. Leave out dataset.folds.")
    _check_unused(settings, overrides)
    _check_frozen_inputs(settings)
    check_classes(settings)


def switched_off(settings: Settings) -> dict[str, str]:
    """The settings that this run would ignore, by the start of their keys, each with the reason and the way out."""
    reasons = _idle_switches(settings.model) if isinstance(settings.model, Architecture) else {}
    if settings.tv.name == "none":
        reasons["tv."] = "the tv-embeddings are off. Add tv=paper"
    elif settings.tv.path:
        own = [f"tv.{field.name}" for field in fields(settings.tv) if field.name != "path"]
        reasons |= dict.fromkeys(own, "tv.path brings the embeddings as they are. Leave one of them out")
    if settings.teacher.name == "none":
        reasons["teacher."] = "there is no teacher. Add teacher=self or teacher=encoder"
    elif settings.teacher.name == "self":
        own = ["teacher.model", "teacher.lr", "teacher.batch_size", "teacher.max_tokens"]
        reasons |= dict.fromkeys(own, "teacher=self follows the run's own model and recipe. Use teacher=encoder")
    if settings.vectors.name == "none":
        reasons["vectors."] = "word vectors are off. Add vectors=encoder or vectors=file"
    if isinstance(settings.logger, LoggerSettings) and settings.logger.spec is None:
        reasons["logger."] = "logger=none. Choose a logger"
    trains_tv = settings.tv.name != "none" and not settings.tv.path
    if settings.teacher.name == settings.vectors.name == "none" and not trains_tv:
        reasons["dataset.unlabeled"] = "nothing here learns from it. Add teacher=encoder, teacher=self or tv=paper"
    if settings.dataset.val and settings.dataset.fraction == 1:
        reasons["dataset.split_seed"] = "dataset.val is the validation set. Leave one of them out"
    if settings.recipe.optimizer not in OPTIMIZERS:
        reasons["recipe.momentum"] = "the optimiser is not a built-in one. Use recipe.optimizer_args.momentum"
    return reasons


def _idle_switches(model: Architecture) -> dict[str, str]:
    """As `switched_off`, for the switches that this network has no part for."""
    keys = [f"model.{name}" for name in SWITCHES]
    if model.name == "dpcnn_bn":
        return dict.fromkeys(keys, "model=dpcnn_bn has blocks of its own. Use model=dpcnn")
    if model.depth == 1:
        return dict.fromkeys(keys, "ShallowCNN has no blocks. Use model=dpcnn at a depth of 3 or more")
    if model.depth == 3:
        return dict.fromkeys(["model.pooling", "model.growth"], "one block has no pooling. Raise model.depth")
    if model.pooling == "none":
        return {"model.growth": "channels grow at each pooling, and model.pooling=none. Leave one of them out"}
    return {}


def _check_unused(settings: Settings, overrides: Sequence[str]) -> None:
    # A switch may also have been set in a file.
    keys = [*map(key_of, overrides), *(f"model.{name}" for name in getattr(settings.model, "changed_switches", []))]
    for start, reason in switched_off(settings).items():
        for key in keys:
            if key.startswith(start) and not key.endswith(".name"):
                raise InputError(f"{key} would be ignored, since {reason}.")


def _check_model(model: Architecture) -> None:
    if model.name == "shallow" and model.depth != 1:
        raise InputError("model=shallow has no blocks. Leave out model.depth, or use model=dpcnn.")
    least = 3 if model.name == "dpcnn_bn" else 1
    if model.depth < least or model.depth % 2 == 0:
        nearest = f"{model.depth - 1} or {model.depth + 1}" if model.depth > least else least
        raise InputError(
            f"model.depth={model.depth} cannot be used. It must be odd and at least {least}: try {nearest}."
        )
    if model.depth > 63:
        raise InputError(f"model.depth={model.depth} cannot be used. 63 already pools any text to one position.")
    if not model.region_sizes:
        raise InputError("model.region_size needs at least one size, such as 3.")
    if model.name == "dpcnn_bn" and (model.region_sizes != [1] or model.region_input != "bow"):
        raise InputError("model=dpcnn_bn reads single words. Leave out model.region_size and model.region_input.")


def _check_frozen_inputs(settings: Settings) -> None:
    vectors = settings.vectors
    if vectors.path and not Path(vectors.path).is_file():
        raise InputError(f"vectors.path: there is no file {vectors.path}. Check the path.")
    if settings.tv.name == "none" and settings.tv.sizes:
        raise InputError("tv.sizes is for the tv-embeddings, which are off. Add tv=paper.")
    if vectors.trainable and vectors.name == "none":
        raise InputError("vectors.trainable is for word vectors, which are off. Add vectors=encoder or vectors=file.")
    if (vectors.name == "file") != bool(vectors.path):
        raise InputError("vectors=file and vectors.path=FILE go together. Add the one that is missing.")
    if (vectors.name == "encoder") != bool(vectors.model) or (vectors.dim and not vectors.model):
        raise InputError("vectors.model and vectors.dim go with vectors=encoder, which needs a model.")
    if settings.teacher.name == "encoder" and not settings.teacher.model:
        raise InputError("teacher=encoder needs teacher.model, a Hugging Face model or a local folder.")
    if "encoder" in (vectors.name, settings.teacher.name):
        require_extra("encoder", "transformers")
