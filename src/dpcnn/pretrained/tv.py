"""The LightningModule that trains one tv-embedding: a region learns to predict the words on both sides of it.

Regions are drawn in spans of neighbours. Those share most of their words, so a span fetches each row of a table once,
as a strip of ids, and a small matrix says which of the strip's columns belong to which region.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import TvView
from dpcnn.model.frozen import tv_activation
from dpcnn.model.packed.bags import ngram_ids
from dpcnn.pretrained.settings import TvSettings
from dpcnn.training.batch import Batches
from dpcnn.training.scheduled import ScheduledModule
from dpcnn.training.schedules import Schedule

GROUP = 6  # spans. A region's words are also scored against the region at its place in each of the 5 others
_NEGATIVE_WEIGHT = 0.2
_MOST_SIZE_WITH_SIDES = 5  # up to this size, a word on the left and on the right are different outputs


@dataclass
class TvText:
    ids: Tensor  # [tokens] int32
    offsets: Tensor  # [documents + 1]
    target_ids: Tensor  # by word id: itself, or 0 for a stop word or a rare one
    words: int  # how many ids the word inputs and the targets cover
    ngram_keys: Tensor


class Strips(NamedTuple):
    """Binary bags for each region of some spans."""

    ids: Tensor  # [spans, columns]
    shares: Tensor  # [spans, regions, columns]. 1 if the column is in the bag; an id that is in it twice has ½ each

    @classmethod
    def of(cls, ids: Tensor, belongs: Tensor) -> "Strips":
        """`belongs` [spans, regions, columns] says where each bag looks. Id 0 is in none."""
        members = belongs * (ids > 0).to(belongs.dtype)[:, None]
        return cls(ids, members / (members @ _equal(ids, ids).to(belongs.dtype)).clamp_(min=1))


def _equal(left: Tensor, right: Tensor) -> Tensor:
    """[..., a], [..., b] → [..., a, b], 1 where the ids are equal. On a CPU, comparing into floats is far faster."""
    rows, columns = torch.broadcast_tensors(left.float()[..., None], right.float()[..., None, :])
    return torch.eq(rows, columns, out=rows.new_empty(rows.shape))


def _rows(table: Tensor, ids: Tensor, dtype: torch.dtype) -> Tensor:
    return table.index_select(0, ids.flatten().long()).view(*ids.shape, -1).to(dtype)


def tv_loss(embedded: Tensor, targets: Strips, outputs: Tensor) -> Tensor:
    """½ Σ α (p - y)², averaged over the regions that have a target, computing only the outputs that a group asks for.

    embedded: [spans, regions, dimension]. outputs: [output ids, dimension + 1], the rows of Q with q as a last column.
    """
    spans, regions, columns = targets.shares.shape
    groups = spans // GROUP
    dtype = targets.shares.dtype
    asked = targets.ids.view(groups, GROUP * columns)
    inputs = F.pad(embedded.to(dtype), (0, 1), value=1).view(groups, GROUP * regions, -1)
    # Each of these is [groups, a span, its regions, the columns of all the group's spans].
    shape = (groups, GROUP, regions, GROUP * columns)
    p = (inputs @ _rows(outputs, asked, dtype).mT).view(shape)
    shares = targets.shares.view(groups, GROUP, regions, columns)
    y = (shares @ _equal(targets.ids.view(groups, GROUP, columns), asked[:, None]).to(dtype)).round_()

    is_own = torch.eye(GROUP, dtype=dtype, device=y.device)[:, None, :, None].expand(-1, -1, -1, columns).flatten(2)
    has_target = shares.sum(3, keepdim=True).round_().clamp_(max=1)
    asked_shares = shares.transpose(1, 2).reshape(groups, 1, regions, GROUP * columns)
    alpha = (1 - y).mul_(_NEGATIVE_WEIGHT).add_(is_own).mul_(asked_shares).mul_(has_target)
    return _WeightedSquares.apply(p - y, alpha) / (2 * has_target.float().sum().clamp(min=1))


class _WeightedSquares(torch.autograd.Function):
    """Σ α d², in fewer passes over memory than autograd makes."""

    @staticmethod
    def forward(ctx: Any, differences: Tensor, alpha: Tensor) -> Tensor:
        weighted = alpha * differences
        ctx.save_for_backward(weighted)
        return (weighted * differences).sum(-1).float().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (2 * gradient), None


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
        self.span = settings.span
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

    @property
    def can_be_graphed(self) -> bool:
        return True

    def train_dataloader(self) -> Batches:
        """Step numbers, which stand in for batches."""
        return Batches(self.steps_per_epoch, lambda: iter(range(self.steps_per_epoch)))

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr, fused=True)

    def batch_loss(self, batch: int) -> Tensor:
        spans = GROUP * max(1, self.regions_per_step // self.trainer.world_size // self.span // GROUP)
        inputs, targets = self.spans_at(torch.randint(len(self.ids), (spans,), device=self.device))
        embedded = tv_activation(inputs.shares @ _rows(self.table, inputs.ids, self.activations) + self.bias)
        return tv_loss(embedded, targets, self.outputs)

    def spans_at(self, starts: Tensor) -> tuple[Strips, Strips]:
        """The inputs and the targets of the spans whose first regions lie around these tokens."""
        size = self.view.size
        reach = size + size // 2
        # A span's tokens, from its first region's left target to its last region's right one.
        places = torch.arange(self.span + 2 * reach, device=self.device)
        positions = starts[:, None] - reach + places
        ids = self.ids[positions.clamp(0, len(self.ids) - 1)] * ((positions >= 0) & (positions < len(self.ids)))
        documents = self._documents_at(positions)
        in_document = documents[:, reach : reach + self.span, None] == documents[:, None]
        # [regions, places] Counted from a region's left target: under `size` is that, then its input, then its right.
        steps = places - places[: self.span, None]

        def strip(first: int, length: int, own_ids: Tensor, tokens: int = 1) -> tuple[Tensor, Tensor]:
            """The ids, of `tokens` tokens each, that lie wholly in a region's `length` places from `first`."""
            columns = slice(first, first + self.span + length - tokens)
            last_tokens = slice(columns.start + tokens - 1, columns.stop + tokens - 1)
            is_near = (steps[:, columns] >= first) & (steps[:, last_tokens] < first + length)
            return own_ids, (in_document[..., columns] & in_document[..., last_tokens] & is_near).to(self.activations)

        width = self.span + size - 1
        middle = ids[:, size : size + width]
        if self.view.input == "ngrams":
            ngrams = ngram_ids(middle.flatten(), self.ngram_keys).view(-1, *middle.shape)
            parts = [strip(size, size, own[:, : width - extra], extra + 1) for extra, own in enumerate(ngrams[:size])]
        else:
            parts = [strip(size, size, middle * (middle <= self.words))]
        inputs = _joined(parts)

        left = self.target_ids[ids[:, :width]]
        right = self.target_ids[ids[:, 2 * size :]]
        if self.has_sides:
            right = right + self.words * (right > 0)
        targets = _joined([strip(0, size, left), strip(2 * size, size, right)])
        has_input = inputs.shares.amax(2, keepdim=True).ceil_()  # a region with an empty input gets no target
        return inputs, targets._replace(shares=targets.shares * has_input)

    def _documents_at(self, positions: Tensor) -> Tensor:
        """[spans, places] A number for each position, equal within a document. Only nearby offsets are searched."""
        first = torch.searchsorted(self.offsets, positions[:, 0].contiguous(), right=True)
        later = (first[:, None] + torch.arange(positions.shape[1], device=self.device)).clamp(max=len(self.offsets) - 1)
        return torch.searchsorted(self.offsets[later], positions, right=True)


def _joined(parts: list[tuple[Tensor, Tensor]]) -> Strips:
    return Strips.of(torch.cat([ids for ids, _ in parts], 1), torch.cat([belongs for _, belongs in parts], 2))
