"""The supervised loss: softmax for one label a text, sigmoids for any number."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.data.corpus import Corpus


def prior_logits(corpus: Corpus) -> Tensor:
    """The log-odds of each label among the training rows."""
    counts = torch.from_numpy(corpus.train_label_counts).float()
    return ((counts + 1) / (len(corpus.train) - counts + 1)).log()


def starting_logits(corpus: Corpus, balanced: bool) -> Tensor | None:
    """Where a multi-label model's outputs start, or its first steps would learn only that labels are rare."""
    return prior_logits(corpus) if corpus.multilabel and not balanced else None


def _balancing_weights(corpus: Corpus) -> Tensor:
    """Weights that make each class count the same, or each label's positive rows as much as its negative ones."""
    if corpus.multilabel:
        return (-prior_logits(corpus)).exp()
    counts = torch.from_numpy(corpus.train_label_counts).float()
    return len(corpus.train) / (counts > 0).sum() / counts.clamp(min=1)


class LabelLoss(nn.Module):
    class_weights: Tensor | None

    def __init__(self, multilabel: bool, smoothing: float = 0.0, class_weights: Tensor | None = None) -> None:
        super().__init__()
        self.multilabel = multilabel
        self.smoothing = smoothing
        self.register_buffer("class_weights", class_weights, persistent=False)

    @classmethod
    def of(cls, corpus: Corpus, smoothing: float, balanced: bool) -> "LabelLoss":
        return cls(corpus.multilabel, smoothing, _balancing_weights(corpus) if balanced else None)

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """[documents] Each one's loss. A label that has no output adds nothing."""
        labels = logits.shape[1]
        if self.multilabel:
            return F.binary_cross_entropy_with_logits(
                logits, targets[:, :labels].float(), pos_weight=self.class_weights, reduction="none"
            ).sum(1)
        if targets.ndim == 2:  # a teacher's probabilities, which are soft already
            return F.cross_entropy(logits, targets, self.class_weights, reduction="none")
        known = targets.clamp(max=labels - 1)
        losses = F.cross_entropy(logits, known, label_smoothing=self.smoothing, reduction="none")
        if self.class_weights is not None:
            losses = losses * self.class_weights[known]
        return losses * (known == targets)
