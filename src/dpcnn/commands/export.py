"""`dpcnn export`"""

import random
from argparse import Namespace

from dpcnn.commands.files import open_texts
from dpcnn.console import show_table
from dpcnn.errors import InputError
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.onnx.classifier import FILE_NAME
from dpcnn.inference.onnx.export import export_onnx
from dpcnn.inference.samples import sample_texts
from dpcnn.text.tokenizer import Tokens

CALIBRATION_TEXTS = 2000
_MADE_UP_TEXTS = 500
_MOST_CHARACTERS = 10_000  # of a calibration text, since the graph takes a text in one pass


def run(options: Namespace) -> None:
    path = options.output
    if path.is_dir() or path.suffix.lower() != ".onnx":
        if path.is_file():
            raise InputError(f"{path} is another kind of file. Name a .onnx file or a folder.")
        path /= FILE_NAME
    if options.calibrate and not options.int8:
        raise InputError("--calibrate is for --int8. Add that, or leave it out.")
    model = Classifier.load(options.model, "cpu")
    texts = _calibration_texts(model, options) if options.int8 else []
    checks = export_onnx(model, path, texts)

    rows = [("Written", f"{path} ({path.stat().st_size / 1e6:.1f} MB)")]
    rows.append(("Checked", f"in float32, probabilities are within {checks.difference:.1e} of torch's"))
    if texts:
        count = sum(len(tokens.lengths) for tokens in texts)
        source = f"texts from {options.calibrate}" if options.calibrate else "random texts of the model's own words"
        rows.append(("int8", f"changed the answer to {checks.changed_by_int8:,} of {count:,} {source}"))
    show_table([*rows, ("Use it", f"dpcnn.OnnxClassifier.load({str(path)!r}).predict(texts)")])


def _calibration_texts(model: Classifier, options: Namespace) -> list[Tokens]:
    """Drawn from the whole file, which may be sorted by label."""
    if not options.calibrate:
        return [sample_texts(model.vocabulary.words, _MADE_UP_TEXTS)]
    draw = random.Random(0).random
    drawn: list[tuple[float, str]] = []
    for records in open_texts(options.calibrate, options, model.description):
        drawn += [(draw(), text[:_MOST_CHARACTERS]) for text in records.texts if text.strip()]
        drawn = sorted(drawn)[:CALIBRATION_TEXTS]
    if not drawn:
        raise InputError(f"{options.calibrate} has no text. Give a file of typical texts, or leave out --calibrate.")
    return list(model.tokenize([text for _, text in drawn]))
