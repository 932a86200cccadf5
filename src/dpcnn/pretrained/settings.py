"""What the frozen inputs can be told. The values are in conf/. Free of torch, so that they can be checked at once."""

from dataclasses import dataclass

from dpcnn.model.architecture import TvView

VECTOR_SOURCES = ("none", "file", "encoder")


@dataclass(kw_only=True)
class TvSettings:
    name: str
    sizes: list[int]
    inputs: list[str]
    dim: int
    epochs: float
    max_regions: int | None  # the most that each embedding trains on, whatever `epochs`
    words: int
    ngrams: int
    min_count: int  # of an n-gram
    batch_size: int
    lr: float
    seed: int  # apart from the run's, so that runs with different seeds share their embeddings
    unlabeled: str | None

    @property
    def views(self) -> list[TvView]:
        return [TvView(size, kind) for size in self.sizes for kind in self.inputs]


@dataclass(kw_only=True)
class VectorSettings:
    name: str  # one of VECTOR_SOURCES
    path: str | None
    model: str | None
    dim: int | None  # what an encoder's vectors are reduced to
    max_words: int
