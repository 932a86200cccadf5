"""The LightningModule that trains one tv-embedding: a region learns to predict the words on both sides of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dpcnn.model.architecture import TvView
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import tv_embed, word_bags
from dpcnn.model.packed.bags import ngram_bags, ngram_ids, without_repeats
from dpcnn.pretrained.settings import TvSettings
from dpcnn.training.batch import Batches
from dpcnn.training.scheduled import ScheduledModule
from dpcnn.training.schedules import Schedule

GROUP = 6  # a region's words are also scored against the 5 others of its group
_NEGATIVE_WEIGHT = 0.2
_MOST_SIZE_WITH_SIDES = 5  # up to this size, a word on the left and on the right are different outputs


@dataclass
class TvText:
    ids: Tensor  # [tokens] int32
    offsets: Tensor  # [documents + 1]
    target_ids: Tensor  # by word id: itself, or 0 for a stop word or a rare one
    words: int  # how many ids the word inputs and the targets cover
    ngram_keys: Tensor


def tv_loss(embedded: Tensor, targets: Tensor, outputs: Tensor) -> Tensor:
    """½ Σ α (p - y)², averaged over the regions that have a target, computing only the outputs where α is not 0.

    embedded: [regions, dimension]. targets: [regions, slots] of distinct output numbers, else 0.
    outputs: [output numbers, dimension + 1], the rows of Q with q as their last column.
    """
    groups, slots = len(targets) // GROUP, targets.shape[1]
    inputs = nn.functional.pad(embedded, (0, 1), value=1).view(groups, GROUP, -1)
    weights = outputs.index_select(0, targets.flatten().long()).view(groups, GROUP * slots, -1)
    predicted = _DotProducts.apply(inputs, weights)  # [groups, GROUP regions, GROUP × slots words]

    own, asked = targets.int().view(groups, GROUP, slots, 1), targets.int().view(groups, 1, GROUP * slots)
    negative = (own - asked[:, None]).abs_().amin(2).clamp_(max=1).float()  # 1 - y
    is_own = torch.eye(GROUP, device=own.device)[..., None].expand(-1, -1, slots).flatten(1)
    counted = (own.amax(2) > 0).float()
    alpha = (is_own + _NEGATIVE_WEIGHT * negative) * (asked > 0).float() * counted
    return (alpha * (predicted - 1 + negative).square()).sum() / (2 * counted.sum().clamp(min=1))


class _DotProducts(torch.autograd.Function):
    """`inputs @ weights.mT`. Autograd's gradient for `weights` is transposed, and slow to copy."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weights)
        return inputs @ weights.mT

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        inputs, weights = ctx.saved_tensors
        return gradient @ weights, gradient.mT @ inputs


class TvModule(ScheduledModule):
    """It draws its own regions on the device, so `Trainer(max_epochs=1).fit(module)` needs no data loader."""

    lr_setting = "tv.lr"
    ids: Tensor
    offsets: Tensor
    target_ids: Tensor
    ngram_keys: Tensor

    def __init__(self, view: TvView, text: TvText, settings: TvSettings) -> None:
        regions = min(settings.epochs * len(text.ids), settings.max_regions or float("inf"))
        self.regions_per_step = min(settings.batch_size, len(text.ids))
        self.steps_per_epoch = max(1, round(regions / self.regions_per_step))
        super().__init__(settings.lr, Schedule("hold", self.steps_per_epoch))
        self.view = view
        self.words = text.words
        self.has_sides = view.size <= _MOST_SIZE_WITH_SIDES
        for name in ("ids", "offsets", "target_ids", "ngram_keys"):
            self.register_buffer(name, getattr(text, name), persistent=False)

        inputs = len(text.ngram_keys) if view.input == "ngrams" else 1 + text.words
        outputs = 1 + (2 if self.has_sides else 1) * text.words
        generator = torch.Generator().manual_seed(settings.seed)
        self.table = nn.Parameter(0.01 * torch.randn(inputs, settings.dim, generator=generator))
        self.outputs = nn.Parameter(0.01 * torch.randn(outputs, settings.dim + 1, generator=generator))
        self.bias = nn.Parameter(torch.zeros(settings.dim))
        self.table.data[0] = 0
        self.outputs.data[:, -1] = 0

    def train_dataloader(self) -> Batches:
        """Step numbers, which stand in for batches."""
        return Batches(self.steps_per_epoch, lambda: iter(range(self.steps_per_epoch)))

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr, fused=True)

    def batch_loss(self, batch: int) -> Tensor:
        regions = GROUP * max(1, self.regions_per_step // self.trainer.world_size // GROUP)
        bags, targets = self.regions_at(torch.randint(len(self.ids), (regions,), device=self.device))
        return tv_loss(tv_embed(self.table, self.bias, bags, self.compute), targets, self.outputs)

    def trial_forward(self, batch: int) -> Callable[[Compute], Tensor]:
        bags, _ = self.regions_at(torch.arange(self.regions_per_step, device=self.device))
        return lambda compute: tv_embed(self.table, self.bias, bags, compute)

    def regions_at(self, centres: Tensor) -> tuple[Tensor, Tensor]:
        """The input bags and the targets of the regions around these tokens. An empty input gets no target."""
        size = self.view.size
        reach = size + size // 2
        positions = centres[:, None] + torch.arange(-reach, reach + 1, device=self.device)
        document = torch.searchsorted(self.offsets, centres, right=True)[:, None]
        inside = (positions >= self.offsets[document - 1]) & (positions < self.offsets[document])
        left, region, right = (self.ids[positions * inside] * inside).split(size, dim=1)

        ids = region.flatten()
        windows = torch.arange(len(ids), device=self.device).view(-1, size)
        if self.view.input == "ngrams":
            bags = ngram_bags(ngram_ids(ids, self.ngram_keys), windows)
        else:
            bags = word_bags(ids, windows, self.words)
        left, right = self.target_ids[left], self.target_ids[right]
        if self.has_sides:
            right = right + self.words * (right > 0)
        return bags, without_repeats(torch.cat([left, right], 1)) * (bags > 0).any(1, keepdim=True)
