"""What training and prediction expect of a network, and what the built-in ones share."""

import torch
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture, OutsideArchitecture
from dpcnn.model.compute import PORTABLE, Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.packed import passes
from dpcnn.model.packed.layout import Layout, layout_of_one
from dpcnn.model.packed.pooling import document_maxima

_LONGEST_KEPT_LAYOUT = 512


class Network(nn.Module):
    """Packed word ids in, logits out."""

    architecture: Architecture | OutsideArchitecture
    has_kernels = False  # whether `Compute.fused` may be asked of it
    prefers_bfloat16 = False  # whether `trainer.precision=auto` may choose it

    def __init__(self, labels: int, frozen: FrozenInputs) -> None:
        super().__init__()
        self.labels = labels
        self.frozen = frozen

    def forward(self, ids: Tensor, lengths: Tensor, compute: Compute = PORTABLE) -> Tensor:
        """[tokens], [documents] → [documents, labels] in float32. Ids past the last document are ignored."""
        raise NotImplementedError

    def initialize(self, prior_logits: Tensor | None = None) -> None:
        """Draws the first weights. The outputs start from `prior_logits` where the network allows it."""

    def decayed_parameters(self) -> list[Tensor]:
        """Those that weight decay applies to."""
        raise NotImplementedError

    def saved_weights(self) -> dict[str, Tensor]:
        """What a model folder holds, as views of the network's own tensors."""
        return self.state_dict()


class PackedNetwork(Network):
    """A built-in network: `embed` each position, `encode` those rows, take each document's maximum, `classify` it."""

    architecture: Architecture
    prefers_bfloat16 = True

    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs) -> None:
        super().__init__(labels, frozen)
        self.architecture = architecture
        self.output_bias = nn.Parameter(torch.zeros(labels))

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows] → [rows, features]"""
        raise NotImplementedError

    def encode(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows, features] → [rows of the last level, channels]"""
        raise NotImplementedError

    def classify(self, features: Tensor) -> Tensor:
        """[documents, channels] → [documents, labels]"""
        raise NotImplementedError

    def forward(self, ids: Tensor, lengths: Tensor, compute: Compute = PORTABLE) -> Tensor:
        return self.classify(self.features(ids, lengths, compute))

    def features(self, ids: Tensor, lengths: Tensor, compute: Compute) -> Tensor:
        """[documents, channels] Each document's vector, in as many passes as its size needs."""
        limit = passes.most_tokens(ids.device)
        if torch.compiler.is_exporting() or len(ids) <= limit:
            return self._features_in_one_pass(ids, lengths, compute)
        parts = []
        for own_ids, own_lengths in passes.split_batch(ids, lengths, limit):
            if len(own_ids) <= limit:
                parts.append(passes.recomputed(self._features_in_one_pass, own_ids, own_lengths, compute))
            else:
                parts.append(self._features_by_windows(own_ids, limit, compute))
        return torch.cat(parts)

    def lay_out(self, ids: Tensor, lengths: Tensor, compute: Compute) -> Layout:
        static = compute.fused or torch.compiler.is_exporting()
        is_one_text = not static and torch.is_inference_mode_enabled() and ids.is_cpu and len(lengths) == 1
        if is_one_text and len(ids) <= _LONGEST_KEPT_LAYOUT:
            return layout_of_one(int(lengths), self.architecture.levels)
        return Layout(lengths, self.architecture.levels, ids.shape[0], static)

    @property
    def feature_width(self) -> int:
        """How many of a document's features are real, and not padding."""
        return self.architecture.top_channels

    @property
    def reach(self) -> int:
        """At least how many tokens a row of the last level sees to each side."""
        widest_region = max([*self.architecture.region_sizes, *(view.size for view in self.frozen.views)])
        if self.architecture.pooling == "none":
            return widest_region // 2 + 2 * self.architecture.blocks
        # Each level's convolutions and pooling add 3 of its strides.
        return widest_region // 2 + 3 * 2**self.architecture.levels

    def decayed_parameters(self) -> list[Tensor]:
        """Not the biases, nor pretrained vectors: those of words that training lacks would only fade."""
        return [parameter for name, parameter in self.named_parameters() if not name.endswith(("bias", "vectors"))]

    def _last_level(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        return self.encode(self.embed(layout.spread(ids), layout, compute), layout, compute)

    def _features_in_one_pass(self, ids: Tensor, lengths: Tensor, compute: Compute) -> Tensor:
        layout = self.lay_out(ids, lengths, compute)
        return document_maxima(self._last_level(ids, layout, compute), layout, compute)

    def _features_by_windows(self, ids: Tensor, limit: int, compute: Compute) -> Tensor:
        """[1, channels] For one long document."""

        def maxima_of(window: passes.Window) -> Tensor:
            own_ids = ids[window.tokens]
            layout = self.lay_out(own_ids, own_ids.new_tensor([len(own_ids)]), compute)
            return self._last_level(own_ids, layout, compute)[window.own_rows].float().amax(0)

        windows = passes.windows(len(ids), limit, 2 ** (self.architecture.levels - 1), self.reach)
        return torch.stack([passes.recomputed(maxima_of, window) for window in windows]).amax(0, keepdim=True)
