"""`predictions.parquet`: what the saved model said of each validation and test row. It holds no text."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dpcnn.data.corpus import Corpus
from dpcnn.inference.calibration import text_scores
from dpcnn.storage import staged
from dpcnn.training.evaluation import Evaluation


def write_predictions(path: Path, corpus: Corpus, evaluations: dict[str, Evaluation | None]) -> None:
    """`evaluations` are by part: "val" and "test"."""
    tables = [_table(corpus, part, evaluation) for part, evaluation in evaluations.items() if evaluation]
    with staged(path) as draft:
        pq.write_table(pa.concat_tables(tables), draft)


def _table(corpus: Corpus, part: str, evaluation: Evaluation) -> pa.Table:
    indices = evaluation.indices
    labels = pa.array(corpus.labels + corpus.unseen_labels)
    # Copies share the first one's place in the part. A hash of the text would let a short one be guessed.
    _, first, text_of_row = np.unique(corpus.text_keys[indices], return_index=True, return_inverse=True)
    return pa.table(
        {
            "part": pa.repeat(part, len(indices)),
            "row": corpus.rows[indices],
            "text_id": first[text_of_row],
            "label": _named(evaluation.targets, labels),
            "predicted": _named(evaluation.answers.chosen, labels),
            "score": text_scores(evaluation.answers).astype(np.float32),
        }
    )


def _named(answers: np.ndarray, labels: pa.Array) -> pa.Array:
    """A label for each index, or a list of labels for each row of flags."""
    if answers.ndim == 1:
        return labels.take(answers)
    offsets = np.append(0, answers.sum(1).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, labels.take(answers.nonzero()[1]))
