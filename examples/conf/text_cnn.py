"""Kim's TextCNN (2014), as an outside network: a plain `nn.Module` that knows nothing of dpcnn.

python train.py --config-dir examples/conf model=text_cnn
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class TextCNN(nn.Module):
    def __init__(
        self, vocabulary_size: int, labels: int, dim: int, widths: Sequence[int], filters: int, dropout: float
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, dim, padding_idx=0)
        nn.init.uniform_(self.embedding.weight[1:], -0.25, 0.25)
        self.convolutions = nn.ModuleList(nn.Conv1d(dim, filters, width, padding=width - 1) for width in widths)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(filters * len(widths), labels)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids [documents, longest], with 0 for padding and unknown words → logits [documents, labels]"""
        words = self.embedding(ids).transpose(1, 2)
        maxima = []
        for convolution in self.convolutions:
            features = convolution(words).relu()
            # Windows that lie wholly in the padding must not reach the maximum.
            windows = lengths + features.shape[2] - ids.shape[1]
            is_real = torch.arange(features.shape[2], device=ids.device) < windows[:, None]
            maxima.append((features * is_real[:, None]).amax(2))
        return self.output(self.dropout(torch.cat(maxima, 1)))
