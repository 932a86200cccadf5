"""The supervised loss: softmax for one label a text, sigmoids for any number."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


def prior_logits(label_counts: np.ndarray, rows: int) -> Tensor:
    """The log-odds of each label among the training rows."""
    counts = torch.from_numpy(label_counts).float()
    return ((counts + 1) / (rows - counts + 1)).log()


def balancing_weights(label_counts: np.ndarray, rows: int, multilabel: bool) -> Tensor:
    """Weights that make each class count the same, or each label's positive rows as much as its negative ones."""
    if multilabel:
        return (-prior_logits(label_counts, rows)).exp()
    counts = torch.from_numpy(label_counts).float()
    return rows / (counts > 0).sum() / counts.clamp(min=1)


class LabelLoss(nn.Module):
    class_weights: Tensor | None

    def __init__(self, multilabel: bool, smoothing: float = 0.0, class_weights: Tensor | None = None) -> None:
        super().__init__()
        self.multilabel = multilabel
        self.smoothing = smoothing
        self.register_buffer("class_weights", class_weights, persistent=False)

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """[documents] Each one's loss. A label that has no output adds nothing."""
        labels = logits.shape[1]
        if self.multilabel:
            return F.binary_cross_entropy_with_logits(
                logits, targets[:, :labels].float(), pos_weight=self.class_weights, reduction="none"
            ).sum(1)
        known = targets.clamp(max=labels - 1)
        losses = F.cross_entropy(logits, known, label_smoothing=self.smoothing, reduction="none")
        if self.class_weights is not None:
            losses = losses * self.class_weights[known]
        return losses * (known == targets)
