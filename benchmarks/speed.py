"""The product, the usual PyTorch DPCNN and the arithmetic floor, side by side from one run.

Training goes through train.py with its default logging, at depth 15 and batch 100. The floor is the convolutions'
arithmetic alone, at the best rate that this device reaches in a large convolution or matrix product.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks import baseline
from benchmarks.texts import write_generated
from dpcnn import Classifier, OnnxClassifier
from dpcnn.config.arguments import quoted
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.console import show_table
from dpcnn.experiment.dataset import load_dataset
from dpcnn.experiment.result import Result
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.inference.onnx.export import export_onnx
from dpcnn.model.compute import has_bfloat16
from dpcnn.model.packed.convolution import convolve_rows
from dpcnn.tables.reader import Reader
from dpcnn.tables.settings import Reading

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_TRAIN = Path(__file__).parents[1] / "train.py"
ONE_AT_A_TIME = 200
_ROUNDS = 7


class Timing(NamedTuple):
    """Seconds for one task."""

    task: str
    ours: float
    usual: float
    floor: float | None = None


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        getattr(torch, DEVICE.type).synchronize()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def seconds_per_call(models: Mapping[str, Callable[[list[str]], object]], calls: list[list[str]]) -> dict[str, float]:
    """The median of several rounds, after one that warms up. Models take turns, so a slow spell meets them all."""
    rounds = [[seconds(partial(list, map(predict, calls))) for predict in models.values()] for _ in range(1 + _ROUNDS)]
    return dict(zip(models, (np.median(rounds[1:], 0) / len(calls)).tolist(), strict=True))


def floor_seconds(lengths: np.ndarray, dtype: torch.dtype) -> float:
    """For one forward pass over documents of these lengths."""
    rows = 4096 if DEVICE.type == "cpu" else 1 << 20
    wide, weight = (torch.randn(shape, device=DEVICE, dtype=dtype) for shape in [(rows, 768), (256, 3, 256)])
    narrow = wide[:, :256].contiguous()
    best = min(seconds(lambda: convolve_rows(narrow, weight), 21), seconds(lambda: wide @ weight.flatten(1).T, 21))
    positions = sum(np.ceil(lengths / 2**level).sum() for level in range(7))
    return 2 * positions / rows * (250 / 256) ** 2 * best


def baseline_update_seconds(model: baseline.PaddedDPCNN, documents: list[list[int]], updates: int) -> float:
    """Its batches are ready on the device, and span the whole range of lengths."""
    everything = baseline.bucketed(documents)
    batches = [everything[int((n + 0.5) * len(everything) / updates)][1].to(DEVICE) for n in range(updates)]
    random.Random(0).shuffle(batches)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)

    def train(batches: list[torch.Tensor]) -> None:
        for batch in batches:
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch[:, 0] % 2).backward()
            optimizer.step()

    train(batches if DEVICE.type == "cuda" else batches[:2])
    return seconds(lambda: train(batches)) / updates


def read_texts(path: Path) -> list[str]:
    return [text for records in Reader(path, Reading()) for text in records.texts]


def dataset_of(path: Path) -> list[str]:
    return ["dataset=custom", f"dataset.train={quoted(path.absolute())}"]


def train_command(path: Path, folder: Path, updates: int, overrides: list[str]) -> list[str]:
    settings = [*dataset_of(path), "baseline=false", f"trainer.max_steps={updates}", *overrides]
    return [sys.executable, str(_TRAIN), *settings, f"hydra.run.dir={folder}"]


def train(path: Path, folder: Path, updates: int, overrides: list[str]) -> Result:
    command = train_command(path, folder, updates, overrides)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"WANDB_MODE": "offline"})
    result = RunFolder(folder).result()
    assert result
    return result


def compare_preparation(path: Path, folder: Path) -> Timing:
    settings = to_settings(compose(Command(dataset_of(path))))

    def prepare() -> None:
        os.environ["DPCNN_CACHE"] = tempfile.mkdtemp(dir=folder)
        load_dataset(settings)

    return Timing("preparation", seconds(prepare, 3), seconds(lambda: baseline.build_vocabulary(read_texts(path)), 3))


def compare_update(path: Path, folder: Path, updates: int, overrides: list[str]) -> tuple[Timing, Result]:
    """The baseline is timed before our run and after it."""
    ids, documents = baseline.build_vocabulary(read_texts(path))
    padded = baseline.PaddedDPCNN(len(ids), 2).to(DEVICE)
    before = baseline_update_seconds(padded, documents, max(5, updates // 8))
    result = train(path, folder, updates, overrides)
    after = baseline_update_seconds(padded, documents, max(5, updates // 8))
    lengths = np.array(list(map(len, documents)))
    dtype = torch.bfloat16 if "bfloat16" in result.path else torch.float32
    floor = 3 * 100 * floor_seconds(lengths, dtype) / len(lengths)  # backward is twice forward
    return Timing("an update", result.train_seconds / result.updates, (before + after) / 2, floor), result


def compare(path: Path, folder: Path, options: argparse.Namespace) -> list[Timing]:
    folder.mkdir()
    preparation = compare_preparation(path, folder)
    update, result = compare_update(path, folder / "run", options.updates, options.overrides)

    texts = read_texts(path)
    ids, _ = baseline.build_vocabulary(texts)
    padded = baseline.PaddedDPCNN(len(ids), len(result.load().labels)).to(DEVICE).eval()
    many = random.Random(0).choices(texts, k=options.texts)
    usual = partial(baseline.predict, padded, ids=ids)
    return [preparation, update, *compare_prediction(folder / "run/model", usual, many)]


def compare_prediction(folder: Path, usual: Callable[[list[str]], object], texts: list[str]) -> list[Timing]:
    models = {"": (model := Classifier.load(folder), torch.float32)}
    if has_bfloat16(DEVICE):
        models[", bfloat16"] = Classifier.load(folder, bfloat16=True), torch.bfloat16
    if DEVICE.type == "cpu" and find_spec("onnxruntime"):
        for way, int8_texts in {", ONNX": None, ", ONNX int8": list(model.tokenize(texts))}.items():
            export_onnx(model, folder / "model.onnx", int8_texts)
            models[way] = OnnxClassifier.load(folder, torch.get_num_threads()), None if int8_texts else torch.float32

    few = texts[:ONE_AT_A_TIME]
    tasks = {
        f"predicting {len(texts):,}": [texts],
        "predicting 1": [[text] for text in few],
        "predicting 1 beyond ASCII": [[f"“{text.replace('e', 'é', 1)}”"] for text in few],
    }
    rows = []
    for task, calls in tasks.items():
        tokenized = model.tokenize([text for call in calls for text in call])
        lengths = np.concatenate([tokens.lengths for tokens in tokenized])
        dtypes = {dtype for _, dtype in models.values() if dtype}
        floors = {dtype: floor_seconds(lengths, dtype) / len(calls) for dtype in dtypes}
        times = seconds_per_call({"usual": usual} | {way: own.predict_proba for way, (own, _) in models.items()}, calls)
        rows += [Timing(task + way, times[way], times["usual"], floors.get(own)) for way, (_, own) in models.items()]
    return rows


def main() -> None:
    on_gpu = DEVICE.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="labelled files; by default short and long generated text")
    parser.add_argument("--updates", type=int, default=3000 if on_gpu else 100)
    parser.add_argument("--texts", type=int, default=50_000 if on_gpu else 1000)
    parser.add_argument("--overrides", nargs="*", default=[], help="for train.py, such as tv=paper")
    options, table = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        kinds = {} if options.files else {"short": 45, "long": 270}
        generated = [write_generated(Path(scratch, f"{name}.csv"), 25_000, words) for name, words in kinds.items()]
        for number, path in enumerate(options.files or generated):
            name = f"{path.parent.name}/{path.name}" if options.files else path.stem
            for task, product, usual, floor in compare(path, Path(scratch, str(number)), options):
                times = [f"{1000 * time:,.2f}" if time else "-" for time in (product, usual, floor)]
                table.append([name, task, *times[:2], f"{usual / product:.2f}×", times[2]])
    print(torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads")
    show_table(table, ["Data", "Task", "dpcnn, ms", "Baseline, ms", "Ratio", "Floor, ms"])


if __name__ == "__main__":
    main()
