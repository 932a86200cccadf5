"""A batch of rows, and the one way from a row's cells to its tokens, in training and in every interface."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from dpcnn.tables.escapes import ESCAPES
from dpcnn.text.tokenizer import BadTextError, Tokens, tokenize

JOINER = "|"  # the token between joined columns


@dataclass
class Records:
    source: str  # for messages
    rows: list[int]  # their numbers in the source
    texts: list[str]  # joined, and with their escapes as typed
    cells: list[list[str]] = field(default_factory=list)  # empty for a row that holds no data
    labels: list[str | None] = field(default_factory=list)  # as typed; several columns become a JSON list of names
    label_names: list[tuple[str, str]] = field(default_factory=list)  # numbers, with the names that the file gives them

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Makes an error about one of `texts` name its file and row."""
        try:
            yield
        except BadTextError as error:
            raise BadTextError(error.index, error.fault, f"{self.source}, row {self.rows[error.index]}") from None


def join_columns(cells: Iterable[str]) -> str:
    return f" {JOINER} ".join([cell for cell in cells if cell.strip()])


def tokenize_rows(texts: Sequence[str], escapes: Sequence[str], tokenizer_version: int) -> Tokens:
    for escape in escapes:
        texts = list(map(ESCAPES[escape], texts))
    return tokenize(texts, tokenizer_version)
