"""All that decides a network's shape. Saved with the model, and free of torch so that it can be checked at once."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

# Each built-in network's class, by `model.name`.
NETWORKS = {
    "dpcnn": "dpcnn.model.dpcnn:DPCNN",
    "shallow": "dpcnn.model.dpcnn:DPCNN",
    "dpcnn_bn": "dpcnn.model.dpcnn_bn:BatchNormDPCNN",
}
REGION_INPUTS = ("bow", "sequential")
ACTIVATIONS = ("pre", "post")
POOLINGS = ("max", "none")
SWITCHES = ("shortcut", "activation", "pooling", "growth")  # each undoes one of the paper's choices
TV_INPUTS = ("words", "ngrams")
_MOST_GROWTH = 4  # over the whole pyramid


@dataclass(kw_only=True)
class Architecture:
    """The shape of a built-in network."""

    name: str  # a key of NETWORKS
    depth: int  # the region embedding and two convolutions a block
    channels: int
    dropout: float
    region_size: Any  # one odd size, or a list whose embeddings are summed
    region_input: str  # one of REGION_INPUTS
    vocabulary_size: int  # the most words that the trained table covers
    shortcut: bool = True
    activation: str = "pre"  # one of ACTIVATIONS
    pooling: str = "max"  # one of POOLINGS
    growth: float = 1.0  # the channels are multiplied by this at each pooling

    @property
    def blocks(self) -> int:
        return self.depth // 2

    @property
    def levels(self) -> int:
        """How many different lengths a text has on its way up."""
        return max(1, self.blocks) if self.pooling == "max" else 1

    @property
    def block_channels(self) -> list[int]:
        return [round(self.channels * min(self.growth**block, _MOST_GROWTH)) for block in range(self.blocks)]

    @property
    def top_channels(self) -> int:
        return self.block_channels[-1] if self.blocks else self.channels

    @property
    def changed_switches(self) -> list[str]:
        """Those of SWITCHES in which the blocks differ from the paper's."""
        return [name for name in SWITCHES if getattr(self, name) != getattr(Architecture, name)]

    @property
    def region_sizes(self) -> list[int]:
        return self.region_size if isinstance(self.region_size, list) else [self.region_size]


@dataclass(kw_only=True)
class OutsideArchitecture:
    """The settings of a user's own network. Its class is always given apart, so a model folder names no code."""

    name: str  # for people to read
    vocabulary_size: int  # the most words, without the unknown one
    arguments: dict[str, Any] = field(default_factory=dict)


class TvView(NamedTuple):
    """What one tv-embedding sees."""

    size: int
    input: str  # one of TV_INPUTS

    def __str__(self) -> str:
        return f"{self.size}-{self.input}"
