"""`DPCNNClassifier`: a whole training run as a scikit-learn estimator."""

import contextlib
import io
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from dpcnn.api import train
from dpcnn.config.arguments import key_of, quoted
from dpcnn.errors import InputError
from dpcnn.inference.answers import Answers

_LABEL = "dpcnn label"  # the column's name in the file that a fit trains on


class DPCNNClassifier(ClassifierMixin, BaseEstimator):
    """Takes texts as a list, a Series, or a DataFrame whose columns are joined.

    `overrides` are settings as on the command line. `set_params` and a parameter grid also take a setting by its own
    name, such as `{"model.depth": [7, 15]}`. `y` is a label for each text, or a matrix of 0/1 for multi-label data.
    """

    def __init__(self, overrides: Sequence[str] = (), config_dir: str | None = None, verbose: bool = False) -> None:
        self.overrides = overrides
        self.config_dir = config_dir
        self.verbose = verbose

    def set_params(self, **params: Any) -> "DPCNNClassifier":
        own = {name: params.pop(name) for name in self.get_params() if name in params}
        super().set_params(**own)
        settings = {key.replace("__", "."): _as_override_value(value) for key, value in params.items()}
        if settings:
            kept = [override for override in self.overrides if key_of(override) not in settings]
            self.overrides = [*kept, *(f"{key}={value}" for key, value in settings.items())]
        return self

    def fit(self, X: Any, y: Any) -> "DPCNNClassifier":
        if isinstance(self.overrides, str):
            raise InputError('overrides is a list of settings, as in overrides=["vectors=encoder"].')
        columns = _text_columns(X)
        names, cells = self._label_cells(y)
        if any(len(column) != len(cells) for column in columns.values()):
            raise InputError(f"There are {len(next(iter(columns.values()))):,} texts and {len(cells):,} labels.")
        with tempfile.TemporaryDirectory() as scratch, self._output_as_asked():
            path = Path(scratch, "texts.parquet")
            pq.write_table(pa.table(columns | {_LABEL: cells}), path)
            data = [
                "dataset=custom",
                f"dataset.train={quoted(path)}",
                f"dataset.text={_as_override_value(list(columns))}",
                f"dataset.label={quoted(_LABEL)}",
                f"dataset.classes={_as_override_value(names)}",
                f"dataset.multilabel={self.multilabel_}",
            ]
            own = [f"hydra.run.dir={quoted(Path(scratch, 'run'))}", "logger=none"]
            self.result_ = train(*data, *own, *self.overrides, config_dir=self.config_dir)
            self.model_ = self.result_.load()
        self.columns_ = list(columns)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        columns = _text_columns(X)
        if len(self.columns_) == 1 == len(columns):
            return self.model_.predict_proba(*columns.values())
        return self.model_.predict_proba(columns)

    def predict(self, X: Any) -> np.ndarray:
        chosen = Answers.of(self.predict_proba(X), self.model_.description.thresholds).chosen
        return chosen.astype(int) if self.multilabel_ else self.classes_[chosen]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a model folder, for `Classifier.load` and the command line."""
        check_is_fitted(self)
        self.model_.save(folder)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.classifier_tags.multi_label = True
        return tags

    def _label_cells(self, y: Any) -> tuple[list[str], list[Any]]:
        """The labels' names, and each row's cell. Sets `classes_`."""
        kind = type_of_target(y, input_name="y")
        self.multilabel_ = kind == "multilabel-indicator"
        if self.multilabel_:
            flags = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            self.classes_ = np.arange(flags.shape[1])
            names = [str(name).strip() for name in getattr(y, "columns", self.classes_)]
            return names, [[names[label] for label in np.flatnonzero(row)] for row in flags]
        if kind not in ("binary", "multiclass"):
            raise InputError(f"y is {kind}. Give one label for each text, or a matrix of 0/1.")
        self.classes_, codes = np.unique(np.asarray(y).ravel(), return_inverse=True)
        names = [str(name).strip() for name in self.classes_]
        if len(set(names) - {""}) < len(names):
            raise InputError("Some labels are empty, or differ only in the spaces around them. Clean y first.")
        return names, [names[code] for code in codes]

    def _output_as_asked(self) -> contextlib.ExitStack:
        stack = contextlib.ExitStack()
        if not self.verbose:
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        return stack


def _text_columns(X: Any) -> dict[str, list[str]]:
    if isinstance(X, str):
        raise InputError("Pass a list of texts, not one string: [text].")
    if hasattr(X, "columns"):
        columns = {str(name): X[name] for name in X.columns}
    else:
        array = np.asarray(X, dtype=object)
        columns = {"text": array} if array.ndim == 1 else {f"text {at}": own for at, own in enumerate(array.T)}
    # Arrow reads pandas' missing values as null, and refuses a cell that is not text.
    try:
        arrays = {name: pa.array(list(own), pa.large_string(), from_pandas=True) for name, own in columns.items()}
    except pa.ArrowException as error:
        raise InputError(f"X must hold only texts: {error}") from None
    return {name: array.fill_null("").to_pylist() for name, array in arrays.items()}


def _as_override_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(quoted(item) if isinstance(item, str) else _as_override_value(item) for item in value)}]"
    return json.dumps(None) if value is None else str(value)
