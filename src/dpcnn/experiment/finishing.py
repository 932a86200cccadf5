"""Turns a trained network into the model that ships: fits the linear part, blends, calibrates, saves and scores."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from dpcnn.blending.linear_fit import VARIANTS, LinearFit, fit_linear
from dpcnn.blending.weights import Weights, fit_weights
from dpcnn.config.schema import Settings
from dpcnn.data.corpus import Corpus
from dpcnn.experiment.figures import evaluation_of, fair_validation, score_test, tokens_of
from dpcnn.experiment.result import BaselineFigures, Figures
from dpcnn.inference.answers import to_probabilities, tune_thresholds
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.description import Description
from dpcnn.inference.folder import Model, save_model
from dpcnn.inference.predictor import Predictor
from dpcnn.model.linear import Blend
from dpcnn.text.documents import Documents
from dpcnn.text.vocabulary import Vocabulary
from dpcnn.training.callbacks.best import KeepBest
from dpcnn.training.evaluation import Evaluation
from dpcnn.training.loss import prior_logits
from dpcnn.training.module import ClassifierModule

# What the weights tend to be. They decide only where there are very few validation rows.
_NETWORK_ALONE = [1.0]
_LINEAR_ALONE = [1.0] * len(VARIANTS)
_BLENDED = [0.4] + [0.8] * len(VARIANTS)


@dataclass
class Finished:
    val: Evaluation  # this and the next are the saved model's
    test: Evaluation | None
    network: Figures
    baseline: BaselineFigures | None = None
    classifier: Classifier | None = None  # the saved model


def _unweighted(parts: np.ndarray, indices: np.ndarray) -> Weights:
    return Weights(np.ones(1, np.float32), np.zeros(1, np.float32))


class _LinearAlone(Predictor):
    def __init__(self, description: Description, vocabulary: Vocabulary, blend: Blend) -> None:
        super().__init__(description, vocabulary)
        self.blend = blend

    def logits(self, documents: Documents, characters: np.ndarray) -> np.ndarray:
        arrays = (documents.ids, documents.lengths, characters)
        return self.blend(torch.zeros(()), *map(torch.from_numpy, arrays)).numpy()


class Finisher:
    def __init__(self, settings: Settings, corpus: Corpus, module: ClassifierModule, best: KeepBest) -> None:
        """`module` holds its best state, and that state's test."""
        self.settings = settings
        self.corpus = corpus
        self.module = module
        self.plain = module.model
        self.plain.network.eval()
        # The validation rows that choices are made on, and their logits from states that were chosen without them.
        self.indices = best.held_out["indices"].cpu().numpy()
        self.held_out = best.held_out["logits"].cpu().numpy()[..., None]
        weights = module.loss.class_weights
        self.class_weights = None if weights is None or corpus.multilabel else weights.cpu().numpy()

    def finish(self, folder: Path) -> Finished:
        finished = self._network_alone()
        linear = margins = None
        if self.settings.baseline or self.settings.blend:
            linear = fit_linear(self.corpus, self.plain.vocabulary, self.class_weights)
            margins = self._margins(linear)
            finished.baseline = self._linear_alone(linear, margins)
        if not self.settings.is_calibrated:
            save_model(folder, self.plain)
            return finished

        logits = self._logits(self._classifier(self.plain))[..., None]
        if self.settings.blend:
            assert linear and margins is not None
            fit = partial(self._fit_weights, _BLENDED)
            held_out, parts = (np.concatenate([own, margins], 2) for own in (self.held_out, logits))
            weights = fit(parts, self.indices)
            blend = linear.blend(weights.scales[0], weights.scales[1:], weights.bias)
            description = self._description(weights.apply(parts), linear.spelt_words)
        else:
            fit = partial(self._fit_weights, _NETWORK_ALONE)
            held_out = self.held_out
            weights = fit(logits, self.indices)
            blend = Blend(torch.tensor(weights.scales[0]), torch.from_numpy(weights.bias), None)
            description = self._description(weights.apply(logits), 0)

        del linear  # its weights may be large, and saving needs room to load the model again
        model = replace(self.plain, description=description, blend=blend.to(self.module.device))
        save_model(folder, model)
        finished.classifier = classifier = self._classifier(model)
        finished.val = fair_validation(self.corpus, classifier, self.indices, held_out, fit)
        if self.settings.blend or self.corpus.multilabel:  # a scale alone changes no single-label answer
            finished.test = score_test(self.corpus, classifier)
        return finished

    def _network_alone(self) -> Finished:
        # A format-1 run reports its saved state's own figure, as it would have.
        rows = slice(None) if self.settings.dataset.format_version > 1 else slice(0)
        classifier = self._classifier(self.plain)
        val = fair_validation(self.corpus, classifier, self.indices[rows], self.held_out[rows], _unweighted)
        test = None
        tested = self.module.evaluation
        if tested and len(self.corpus.test):
            test = evaluation_of(self.corpus, tested.indices, tested.answers)
        return Finished(val, test, Figures.of(val.scores, test.scores if test else None), classifier=classifier)

    def _linear_alone(self, linear: LinearFit, margins: np.ndarray) -> BaselineFigures:
        fit = partial(self._fit_weights, _LINEAR_ALONE)
        weights = fit(margins, self.indices)
        description = self._description(weights.apply(margins), linear.spelt_words)
        model = _LinearAlone(description, self.plain.vocabulary, linear.blend(0, weights.scales, weights.bias))
        val = fair_validation(self.corpus, model, self.indices, margins, fit)
        test = score_test(self.corpus, model)
        figures = Figures.of(val.scores, test.scores if test else None)
        return BaselineFigures(**vars(figures), train_rows=linear.train_rows, seconds=linear.seconds)

    def _margins(self, linear: LinearFit) -> np.ndarray:
        """[rows, labels, variants] on the validation rows."""
        description = replace(self.plain.description, spelt_words=linear.spelt_words)
        blends = (linear.blend(0, scales) for scales in np.eye(len(VARIANTS)))
        return np.stack([self._logits(_LinearAlone(description, self.plain.vocabulary, own)) for own in blends], 2)

    def _logits(self, model: Predictor) -> np.ndarray:
        return np.concatenate(list(map(model.logits_of, tokens_of(self.corpus, self.indices))))

    def _fit_weights(self, usual_scales: list[float], parts: np.ndarray, indices: np.ndarray) -> Weights:
        corpus = self.corpus
        targets = self.corpus.targets[indices]
        row_weights = None if self.class_weights is None else self.class_weights.take(targets, mode="clip")
        prior = prior_logits(corpus).numpy()
        return fit_weights(parts, targets, np.array(usual_scales), prior, row_weights)

    def _description(self, logits: np.ndarray, spelt_words: int) -> Description:
        """With thresholds for a model that gives these logits on the validation rows."""
        thresholds = None
        if self.corpus.multilabel:
            thresholds = tune_thresholds(to_probabilities(logits, True), self.corpus.targets[self.indices])
        return replace(self.plain.description, thresholds=thresholds, spelt_words=spelt_words)

    def _classifier(self, model: Model) -> Classifier:
        return Classifier(model, fused=self.module.compute.fused)
