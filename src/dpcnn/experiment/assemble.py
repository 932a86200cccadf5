"""Builds a run's LightningModule and DataModule from its settings."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from pytorch_lightning.loggers import Logger

from dpcnn.config.schema import OutsideModel, Settings
from dpcnn.config.targets import import_target
from dpcnn.experiment.dataset import Dataset
from dpcnn.experiment.lesson import Lesson
from dpcnn.inference.description import Description
from dpcnn.model.architecture import Architecture, OutsideArchitecture
from dpcnn.model.build import build_network
from dpcnn.model.outside import NetworkClass
from dpcnn.pretrained.inherited import Learnt, continued_inputs, load_earlier, refuse_flattered_validation
from dpcnn.pretrained.inputs import build_inputs
from dpcnn.training.datamodule import CorpusDataModule
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.loss import LabelLoss, starting_logits
from dpcnn.training.module import ClassifierModule
from dpcnn.training.schedules import plan_length


def assemble(
    settings: Settings,
    dataset: Dataset,
    ranks: Ranks,
    loggers: Sequence[Logger] = (),
    lesson: Lesson | None = None,
) -> tuple[ClassifierModule, CorpusDataModule]:
    """Frozen inputs that the cache lacks are trained first, on `ranks`."""
    corpus = dataset.corpus
    recipe = settings.recipe
    thresholds = [0.5] * len(corpus.labels) if corpus.multilabel else None
    description = Description.of(corpus, settings.dataset, thresholds)
    earlier = load_earlier(settings.init_from, "init_from") if settings.init_from else None
    if earlier:
        refuse_flattered_validation(earlier.description, description)
        words, vocabulary, frozen = continued_inputs(earlier, corpus, dataset.words)
    else:
        words = dataset.words
        vocabulary, frozen = build_inputs(corpus, words, settings.tv, settings.vectors, ranks, loggers)
    soft_labels = lesson.labels if lesson else None
    data = CorpusDataModule(corpus, vocabulary.lookup(corpus.words), recipe.batch_size, settings.seed, soft_labels)

    torch.manual_seed(settings.seed)
    network = build_network(_architecture(settings, len(words)), len(corpus.labels), frozen, network_class(settings))
    network.initialize(starting_logits(corpus, recipe.class_weights))
    if settings.vectors.trainable:
        frozen.unfreeze_vectors()
    if lesson and lesson.start:
        lesson.start.copy_to(network, words, corpus.labels)
    elif earlier:
        Learnt.of(earlier).copy_to(network, words, corpus.labels)

    loss = LabelLoss.of(corpus, recipe.label_smoothing, recipe.class_weights)
    steps = plan_length(recipe, settings.trainer, data.batches_per_epoch).steps
    return ClassifierModule(network, vocabulary, description, recipe, loss, steps, corpus.unseen_labels), data


def network_class(settings: Settings) -> NetworkClass | None:
    """An outside network's class; None for a built-in one."""
    if isinstance(settings.model, OutsideModel):
        return import_target(settings.model._target_, "model._target_")
    return None


def _architecture(settings: Settings, words: int) -> Architecture | OutsideArchitecture:
    model = settings.model
    if isinstance(model, OutsideModel):
        return OutsideArchitecture(name=model.name, vocabulary_size=words, arguments=model.arguments)
    return replace(model, vocabulary_size=words)
