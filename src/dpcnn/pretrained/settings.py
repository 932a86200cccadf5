"""What the frozen inputs and the teachers can be told. Free of torch, so that they can be checked at once."""

from dataclasses import dataclass

from dpcnn.model.architecture import TvView

VECTOR_SOURCES = ("none", "file", "encoder")
TEACHERS = ("none", "self", "encoder")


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
    path: str | None = None  # a model whose embeddings are used, in place of training any
    span: int = 1  # how many neighbouring regions are drawn together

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
    trainable: bool = False


@dataclass(kw_only=True)
class TeacherSettings:
    name: str = "none"  # one of TEACHERS
    seed: int = 0  # apart from the run's, so that runs with different seeds share their teacher
    epochs: float | None = None  # its own. If None, `self` is as long as the run would be without a teacher
    max_texts: int = 100_000  # of the pool that it labels
    temperature: float = 1.5
    model: str | None = None  # this and the rest are for `encoder`
    lr: float = 1e-4
    batch_size: int = 32
    max_tokens: int = 256
