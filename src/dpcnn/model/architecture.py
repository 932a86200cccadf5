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
TV_INPUTS = ("words", "ngrams")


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

    @property
    def blocks(self) -> int:
        return self.depth // 2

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
