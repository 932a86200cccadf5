"""Builds a run's LightningModule and DataModule from its settings."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from pytorch_lightning.loggers import Logger

from dpcnn.config.schema import OutsideModel, Settings
from dpcnn.config.targets import import_target
from dpcnn.experiment.dataset import Dataset
from dpcnn.inference.description import Description
from dpcnn.model.architecture import OutsideArchitecture
from dpcnn.model.build import build_network
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import Network
from dpcnn.pretrained.inputs import build_inputs
from dpcnn.training.datamodule import CorpusDataModule
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.loss import LabelLoss, balancing_weights, prior_logits
from dpcnn.training.module import ClassifierModule
from dpcnn.training.schedules import plan_length


def assemble(
    settings: Settings, dataset: Dataset, ranks: Ranks, loggers: Sequence[Logger] = ()
) -> tuple[ClassifierModule, CorpusDataModule]:
    """Frozen inputs that the cache lacks are trained first, on `ranks`."""
    corpus, recipe = dataset.corpus, settings.recipe
    vocabulary, frozen = build_inputs(corpus, dataset.words, settings.tv, settings.vectors, ranks, loggers)
    data = CorpusDataModule(corpus, vocabulary.lookup(corpus.words), recipe.batch_size, settings.seed)

    torch.manual_seed(settings.seed)
    network = _network(settings, dataset, frozen)
    counts, rows = corpus.train_label_counts, len(corpus.train)
    starts_from_prior = corpus.multilabel and not recipe.class_weights  # or its first steps learn only that
    network.initialize(prior_logits(counts, rows) if starts_from_prior else None)

    class_weights = balancing_weights(counts, rows, corpus.multilabel) if recipe.class_weights else None
    loss = LabelLoss(corpus.multilabel, recipe.label_smoothing, class_weights)
    thresholds = [0.5] * len(corpus.labels) if corpus.multilabel else None
    description = Description.of(corpus, settings.dataset, thresholds)
    steps = plan_length(recipe, settings.trainer, data.batches_per_epoch).steps
    return ClassifierModule(network, vocabulary, description, recipe, loss, steps, corpus.unseen_labels), data


def _network(settings: Settings, dataset: Dataset, frozen: FrozenInputs) -> Network:
    model, labels, words = settings.model, len(dataset.corpus.labels), len(dataset.words)
    if isinstance(model, OutsideModel):
        architecture = OutsideArchitecture(name=model.name, vocabulary_size=words, arguments=model.arguments)
        return build_network(architecture, labels, frozen, import_target(model._target_, "model._target_"))
    return build_network(replace(model, vocabulary_size=words), labels, frozen)
