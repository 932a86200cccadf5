"""The inputs that supervised training leaves unchanged: tv-embeddings and pretrained word vectors."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from dpcnn.model.architecture import TvView
from dpcnn.model.compute import Compute
from dpcnn.model.packed.bags import bag_sum, ngram_bags, ngram_ids
from dpcnn.model.packed.layout import Layout
from dpcnn.text.ngrams import ORDERS


def tv_activation(sums: Tensor) -> Tensor:
    """z = a / sqrt(1 + ‖a‖²), where a = relu(U x + c). It overwrites `sums`, which is U x + c."""
    activation = sums.relu_()
    return activation * (1 + torch.linalg.vector_norm(activation, dim=-1, keepdim=True).square()).rsqrt()


def word_bags(ids: Tensor, windows: Tensor, words: int) -> Tensor:
    """[regions, size] Each window's word ids. A table covers the `words` commonest, and the rest become unknown."""
    return (ids * (ids <= words)).index_select(0, windows.flatten()).view_as(windows)


class FrozenInputs(nn.Module):
    """The frozen tables. Each source has a word list of its own; `tv_ids` and `vector_ids` map into it."""

    tv_ids: Tensor
    ngram_keys: Tensor
    vector_ids: Tensor
    vectors: Tensor

    def __init__(self, views: Sequence[TvView] = (), tables: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.views = list(views)
        for name, table in (tables or {}).items():
            self.register_buffer(name, table, persistent=False)  # keeps them out of checkpoints
        self.has_vectors = hasattr(self, "vectors")
        self.width = sum(len(self._weights(view)[1]) for view in views)
        self.width += self.vectors.shape[1] if self.has_vectors else 0

    def unfreeze_vectors(self) -> None:
        """Lets the word vectors train. A model folder stores them as it would a frozen table."""
        self.vectors = nn.Parameter(self.vectors)

    def _weights(self, view: TvView) -> tuple[Tensor, Tensor]:
        return self.get_buffer(f"{view}-table"), self.get_buffer(f"{view}-bias")

    def tv(self, views: Sequence[TvView], ids: Tensor, layout: Layout, compute: Compute) -> list[Tensor]:
        """[rows, dimension] for each view, from the model's word ids [rows]."""
        ids = self.tv_ids[ids]
        ngrams = ids
        if any(view.input == "ngrams" for view in views):
            ngrams = ngram_ids(ids, self.ngram_keys)
            if not layout.has_gaps:  # then no unknown word stops an n-gram at its document's end
                ngrams = ngrams * (layout.windows(2 * ORDERS - 1)[:, ORDERS - 1 :].T > 0)
        embedded = []
        for view in views:
            table, bias = self._weights(view)
            windows = layout.windows(view.size)
            bags = ngram_bags(ngrams, windows) if view.input == "ngrams" else word_bags(ids, windows, len(table) - 1)
            embedded.append(tv_activation(bag_sum(table, bags, compute) + bias))
        return embedded

    def forward(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows] → [rows, width]"""
        parts = self.tv(self.views, ids, layout, compute) if self.views else []
        if self.has_vectors:
            parts.append(self.vectors.index_select(0, self.vector_ids[ids]))
        return torch.cat([part.to(compute.dtype) for part in parts], 1)
