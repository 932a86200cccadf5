"""Fits the few weights that blend and calibrate a model's parts, by log loss on validation rows."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

_MOST_CELLS = 500_000  # rows × labels in one fit
_PRIOR_SPREAD = 1.5  # of a weight's logarithm. It decides the weights only where the rows are very few


@dataclass
class Weights:
    scales: np.ndarray  # [parts], each above 0
    bias: np.ndarray  # [labels]

    def apply(self, parts: np.ndarray) -> np.ndarray:
        """[rows, labels, parts] → logits"""
        return parts @ self.scales + self.bias


def fit_weights(
    parts: np.ndarray,
    targets: np.ndarray,
    usual_scales: np.ndarray,
    prior_logits: np.ndarray,
    row_weights: np.ndarray | None = None,
) -> Weights:
    """`parts` [rows, labels, parts] are logits and margins, and `usual_scales` what their weights tend to be.

    Multi-label data also gets a bias: a constant, and a share of each label's `prior_logits`.
    """
    rows, labels, count = parts.shape
    is_multilabel = targets.ndim == 2
    chosen = np.arange(rows) if is_multilabel else np.flatnonzero(targets < labels)
    if not len(chosen):
        return Weights(usual_scales.astype(np.float32), np.zeros(labels, np.float32))
    chosen = np.random.default_rng(0).permutation(chosen)[: max(1, _MOST_CELLS // labels)]
    parts = parts[chosen].astype(np.float64)
    truth = targets[chosen, :labels] if is_multilabel else targets[chosen, None] == np.arange(labels)
    importance = np.ones((len(chosen), 1)) if row_weights is None else row_weights[chosen, None]
    # As in Platt's scaling, the truth is softened by one row's worth, so that a few right answers give no certainty.
    doubt = 1 / (len(chosen) * (labels if is_multilabel else 1) + 2)
    truth = truth * (1 - doubt) + doubt / (2 if is_multilabel else labels)
    biases = np.column_stack([np.ones(labels), prior_logits]) if is_multilabel else np.zeros((labels, 0))

    def weights_at(point: np.ndarray) -> Weights:
        return Weights(usual_scales * np.exp(point[:count]), biases @ point[count:])

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = weights_at(point)
        logits = weights.apply(parts)
        if is_multilabel:
            losses = np.logaddexp(0, logits) - truth * logits
            probabilities = special.expit(logits)
        else:
            logs = special.log_softmax(logits, axis=1)
            losses = -truth * logs
            probabilities = np.exp(logs)
        residuals = importance * (probabilities - truth)
        gradient = np.append(np.tensordot(residuals, parts, 2) * weights.scales, residuals.sum(0) @ biases)
        penalty = point @ point / (2 * _PRIOR_SPREAD**2)
        return float((importance * losses).sum() + penalty), gradient + point / _PRIOR_SPREAD**2

    start = np.zeros(count + biases.shape[1])
    found = optimize.minimize(loss_and_gradient, start, jac=True, bounds=[(-10, 10)] * len(start), tol=1e-6)
    best = weights_at(found.x)
    return Weights(best.scales.astype(np.float32), best.bias.astype(np.float32))
