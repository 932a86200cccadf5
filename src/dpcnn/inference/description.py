"""All that prediction needs to know of a model, apart from its weights and words."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dpcnn.data.corpus import Corpus
from dpcnn.data.settings import FORMAT_VERSION as DATA_FORMAT_VERSION
from dpcnn.data.settings import DatasetSettings
from dpcnn.errors import InputError
from dpcnn.tables.columns import FileColumns
from dpcnn.tables.settings import Reading
from dpcnn.text import tokenizer

FORMAT_VERSION = 2
# The settings of the training file that hold for any later file too.
_KEPT_READING = ("classes", "first_class", "escapes", "label_separator", "no_label")


@dataclass
class Description:
    labels: list[str]
    thresholds: list[float] | None  # one a label for a multi-label model, else None
    reading: Reading
    columns: FileColumns  # of the training file
    tokenizer_version: int = tokenizer.VERSION
    data_format_version: int = DATA_FORMAT_VERSION  # the `dataset.format_version` that it was trained with
    label_names: dict[str, str] = field(default_factory=dict)  # that the training file gave to numbers
    split_seed: int | None = None  # by which it held out validation rows. None with a validation file or folds
    spelt_words: int = 0  # the linear part has the characters of word ids below this. 0 if it reads no characters

    @classmethod
    def of(cls, corpus: Corpus, dataset: DatasetSettings, thresholds: list[float] | None) -> "Description":
        return cls(
            labels=corpus.labels,
            thresholds=thresholds,
            reading=Reading(**{name: getattr(dataset, name) for name in _KEPT_READING}),
            columns=corpus.facts.columns["train"],
            tokenizer_version=corpus.tokenizer_version,
            data_format_version=corpus.facts.format_version,
            label_names=corpus.facts.label_names,
            split_seed=None if "val" in corpus.facts.columns or dataset.folds else dataset.split_seed,
        )

    def to_json(self) -> dict[str, Any]:
        reading = {name: getattr(self.reading, name) for name in _KEPT_READING}
        return {"format_version": FORMAT_VERSION} | asdict(self) | {"reading": reading}

    @classmethod
    def from_json(cls, saved: dict[str, Any], source: object) -> "Description":
        if saved["format_version"] > FORMAT_VERSION or saved["tokenizer_version"] > tokenizer.VERSION:
            raise InputError(
                f"{source} was written by a newer dpcnn (format {saved['format_version']}; this one reads "
                f"format {FORMAT_VERSION}). Upgrade dpcnn."
            )
        if saved["format_version"] == 1:
            saved = saved | {"columns": saved["layout"], "data_format_version": 1, "label_names": {}}
        if saved["thresholds"] is not None and len(saved["thresholds"]) != len(saved["labels"]):
            raise InputError(f"{source} is damaged: it needs one threshold for each label.")
        return cls(
            labels=saved["labels"],
            thresholds=saved["thresholds"],
            reading=Reading(**saved["reading"]),
            columns=FileColumns(**saved["columns"]),
            tokenizer_version=saved["tokenizer_version"],
            data_format_version=saved["data_format_version"],
            label_names=saved["label_names"],
            split_seed=saved.get("split_seed"),
            spelt_words=saved.get("spelt_words", 0),
        )
