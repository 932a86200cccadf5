"""Error against prediction time, for dpcnn and for its peers, on the same rows and from one run.

Every time is from raw strings on the CPU, and every error is that of the very model that was timed. fastText is left
out if it is not installed, and MiniLM without the `encoder` extra.
"""

import argparse
import random
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch
from matplotlib import rc_context
from matplotlib.figure import Figure

import dpcnn
from benchmarks import rivals
from benchmarks.rivals import Predict, Rows
from benchmarks.speed import ONE_AT_A_TIME, read_texts, seconds_per_call
from dpcnn.commands.export import CALIBRATION_TEXTS
from dpcnn.config.arguments import quoted
from dpcnn.console import show_table
from dpcnn.data.sources.find import find_files
from dpcnn.experiment.dataset import load_dataset
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.inference.onnx.export import export_onnx
from dpcnn.pretrained.settings import TeacherSettings


class Point(NamedTuple):
    name: str
    error: float
    in_bulk: float  # ms a text, as is the next
    alone: float


def our_models(model: dpcnn.Classifier, train: Rows, folder: Path) -> dict[str, Predict]:
    """Quantised on training texts."""
    alone = dpcnn.Classifier(model.model.without_blend())
    typical = list(model.tokenize(random.Random(0).choices(train.texts, k=CALIBRATION_TEXTS)))
    models = {"dpcnn, torch": model}
    exports = {"dpcnn, ONNX": (model, None), "dpcnn, int8": (model, typical), "dpcnn network, int8": (alone, typical)}
    for name, (own, texts) in exports.items():
        export_onnx(own, folder / "dpcnn.onnx", texts)
        models[name] = dpcnn.OnnxClassifier.load(folder / "dpcnn.onnx", torch.get_num_threads())
    return {name: lambda texts, own=own: own.predict_proba(texts).argmax(1) for name, own in models.items()}


def compare(options: argparse.Namespace) -> list[Point]:
    run = RunFolder(options.work / "run")
    result = dpcnn.train(
        "dataset=custom", f"dataset.dir={quoted(options.data)}", *options.overrides, f"hydra.run.dir={quoted(run.path)}"
    )
    corpus = load_dataset(run.settings()).corpus
    files = find_files(run.settings().dataset).by_part()
    texts = [text for part in ("train", "val", "test") for path in files[part] for text in read_texts(path)]
    train, val, test = (
        Rows([texts[index] for index in own], corpus.targets[own]) for own in (corpus.train, corpus.val, corpus.test)
    )

    models = our_models(result.load("cpu"), train, options.work) | rivals.tfidf_svm(train, val)
    if find_spec("fasttext"):
        models |= rivals.fasttext_bigrams(train, val, options.work)
    if find_spec("transformers"):
        encoder = TeacherSettings(name="encoder", model=options.encoder, epochs=options.encoder_epochs)
        models |= rivals.fine_tuned_encoder(corpus, encoder, options.work)

    many = random.Random(0).choices(test.texts, k=options.texts)
    in_bulk = seconds_per_call(models, [many])
    alone = seconds_per_call(models, [[text] for text in many[:ONE_AT_A_TIME]])
    return [
        Point(name, test.error_of(predict), 1000 * in_bulk[name] / len(many), 1000 * alone[name])
        for name, predict in models.items()
    ]


def draw(points: list[Point], path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "dpcnn", "font.size": 10}):
        figure = Figure((6.4, 3.6), layout="constrained")
        axes = figure.add_subplot(xscale="log", xlabel="Milliseconds a text, in bulk", ylabel="Test error, %")
        for point in points:
            if point.name != "dpcnn, torch":  # it would hide the ONNX model's mark
                colour = "C0" if point.name.startswith("dpcnn") else "dimgray"
                axes.scatter(point.in_bulk, point.error, color=colour)
                is_exact = point.name.endswith("ONNX")
                place = {"xytext": (0, -14 if is_exact else 7), "textcoords": "offset points", "ha": "center"}
                axes.annotate(point.name, (point.in_bulk, point.error), color=colour, **place)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.12, 0.15)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a training and a test file, one label to a text")
    parser.add_argument("--work", type=Path, default=Path("outputs/peers"), help="keeps the models, for timing again")
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--encoder-epochs", type=float, default=1)
    parser.add_argument("--overrides", nargs="*", default=[], help="for train.py, such as vectors=encoder")
    options = parser.parse_args()
    points = compare(options)
    draw(points, options.work / "peers.svg")
    print(f"CPU, {torch.get_num_threads()} threads. The figure is {options.work / 'peers.svg'}")
    rows = [[point.name, f"{point.error:.2f}", *(f"{ms:.3g}" for ms in point[2:])] for point in points]
    show_table(rows, ["Model", "Test error, %", "In bulk, ms", "One text, ms"])


if __name__ == "__main__":
    main()
