"""All that decides a network's shape. Saved with the model, and free of torch so that it can be checked at once."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dpcnn.tables.settings import as_list

NETWORKS = ("dpcnn", "shallow", "dpcnn_bn")
REGION_INPUTS = ("bow", "sequential")
TV_INPUTS = ("words", "ngrams")


@dataclass(kw_only=True)
class Architecture:
    name: str  # one of NETWORKS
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
        return as_list(self.region_size)


class TvView(NamedTuple):
    """What one tv-embedding sees."""

    size: int
    input: str  # one of TV_INPUTS

    def __str__(self) -> str:
        return f"{self.size}-{self.input}"
