"""Times each feature through the command that users run, with its peak memory, at one size and at ten times it."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.texts import write_generated
from dpcnn.console import show_table

_PREPARE = """
import sys
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.experiment.dataset import load_dataset
settings = to_settings(compose(Command(["dataset=custom", f"dataset.train={sys.argv[1]}", "tv=paper"])))
corpus = load_dataset(settings).corpus
"""
_COUNT = f"""{_PREPARE}
from dpcnn.pretrained.tv_cache import TvEmbeddings
TvEmbeddings(corpus, settings.tv).ngram_keys
"""
_ONNX = """
import csv, sys
from dpcnn import OnnxClassifier
OnnxClassifier.load(sys.argv[1]).predict(row["text"] for row in csv.DictReader(open(sys.argv[2])))
"""
_PREDICT = _ONNX.replace("OnnxClassifier", "Classifier")
_EMBED = _PREDICT.replace(".predict(", ".embed(")
_FIT = """
import csv, sys
from dpcnn import DPCNNClassifier
texts, labels = zip(*list(csv.reader(open(sys.argv[1])))[1:])
DPCNNClassifier(overrides=["trainer.max_steps=10"]).fit(texts, labels)
"""
_CONVERT = """
import csv, json, sys, openpyxl
rows = list(csv.DictReader(open(sys.argv[1])))
json.dump(rows, open(sys.argv[1] + ".json", "w"))
book = openpyxl.Workbook()
for row in [rows[0], *(row.values() for row in rows)]:
    book.active.append(list(row))
book.save(sys.argv[1] + ".xlsx")
"""
_DPCNN = ("-m", "dpcnn")
_EXAMPLES = Path(__file__).parents[1] / "examples/conf"


def measure(*arguments: object, status: int = 0) -> str:
    """Of `python ARGUMENTS`. Peak memory includes the pages of mapped files, and is in Linux's units."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, ending, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if os.waitstatus_to_exitcode(ending) != status:
            sys.exit(log.read())
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def generate(path: Path, rows: int, words: int, seed: int = 0) -> Path:
    """In another process, since a child's peak memory starts from its parent's."""
    if (child := os.fork()) == 0:
        write_generated(path, rows, words, seed)
        os._exit(0)
    os.waitpid(child, 0)
    return path


def training_features(folder: Path, rows: int, words: int) -> dict[str, str]:
    data = generate(folder / "train.csv", rows, words)
    train = (*_DPCNN, "train", "dataset=custom", f"dataset.train={data}", "baseline=false", "trainer.max_steps=10")
    tv = ("tv=paper", "tv.max_regions=81920")
    return {
        "preparation": measure("-c", _PREPARE, data),
        "counting n-grams": measure("-c", _COUNT, data),
        "10 updates of each tv and of DPCNN": measure(*train, *tv, f"hydra.run.dir={folder / 'run'}"),
    }


def short_runs(folder: Path, rows: int, words: int) -> dict[str, str]:
    """Each has 10 updates, so its time is that of all the rest."""
    data = folder / "train.csv"
    pool = generate(folder / "pool.csv", rows, words, seed=1)
    train = (*_DPCNN, "train", "dataset=custom", f"dataset.train={data}", "trainer.max_steps=10", "baseline=false")
    overrides = {
        "the network alone": [],
        "with the blend": ["baseline=true"],
        "init_from": [f"init_from={folder / 'runs/0/model'}"],
        "tv.path": ["tv=paper", f"tv.path={folder / 'run/model'}"],
        "teacher=self, with a pool of that size": ["teacher=self", f"dataset.unlabeled={pool}"],
        "validation and a checkpoint after each update": ["trainer.val_check_interval=1", "checkpoint_minutes=0"],
        "one fold of five": ["dataset.folds=5"],
        "TextCNN": ["model=text_cnn", "--config-dir", _EXAMPLES],
    }
    found = {
        f"a run: {name}": measure(*train, f"hydra.run.dir={folder / f'runs/{number}'}", *own)
        for number, (name, own) in enumerate(overrides.items())
    }
    found["DPCNNClassifier.fit, with the blend"] = measure("-c", _FIT, data)
    found["report on those runs"] = measure(*_DPCNN, "report", folder / "runs")
    return found


def encoder_features(folder: Path, rows: int, words: int) -> dict[str, str]:
    """With MiniLM, which is downloaded, and its least fine-tuning. The second run finds its labels in the cache."""
    data = generate(folder / "few labelled.csv", rows, words, seed=3)
    pool = generate(folder / "few unlabelled.csv", rows, words, seed=4)
    files = ("dataset=custom", f"dataset.train={data}", f"dataset.unlabeled={pool}")
    train = (*_DPCNN, "train", *files, "trainer.max_steps=10", "baseline=false")
    teacher = ("teacher=encoder", "teacher.epochs=0.01")
    runs = {"vectors=encoder": ["vectors=encoder"], "teacher=encoder": teacher, "teacher=encoder, cached": teacher}
    return {
        f"a run on a tenth of the rows: {name}": measure(*train, *own, f"hydra.run.dir={folder / f'encoder/{number}'}")
        for number, (name, own) in enumerate(runs.items())
    }


def model_features(folder: Path, rows: int, words: int) -> dict[str, str]:
    """Of a blended model, except where the feature needs tv-embeddings."""
    model = folder / "runs/1/model"
    exact = folder / "model.onnx"
    int8 = folder / "int8.onnx"
    data = generate(folder / "texts.csv", rows, words, seed=2)
    few = generate(folder / "few.csv", rows // 20, words, seed=2)
    measure("-c", _CONVERT, data)
    predict = (*_DPCNN, "predict", model, "--input")
    return {
        "predict": measure(*predict, data),
        "predict, from a JSON array": measure(*predict, f"{data}.json"),
        "predict --keep-columns, from a workbook": measure(*predict, f"{data}.xlsx", "--keep-columns"),
        "predict --explain, a twentieth of the texts": measure(*predict, few, "--explain"),
        "evaluate --mistakes": measure(*_DPCNN, "evaluate", model, data, "--mistakes", folder / "mistakes.csv"),
        "Classifier.predict": measure("-c", _PREDICT, model, data),
        "Classifier.embed": measure("-c", _EMBED, model, data),
        "neighbors": measure(*_DPCNN, "neighbors", folder / "run/model", "we wt", "--corpus", data),
        "export": measure(*_DPCNN, "export", model, exact),
        "export --int8": measure(*_DPCNN, "export", model, int8, "--int8", "--calibrate", data),
        "OnnxClassifier.predict": measure("-c", _ONNX, exact, data),
        "predict, by int8": measure(*_DPCNN, "predict", int8, "--input", data),
        "evaluate, by int8": measure(*_DPCNN, "evaluate", int8, data),
    }


def start_up(folder: Path) -> dict[str, str]:
    tiny = ("train", "dataset=custom", f"dataset.train={generate(folder / 'tiny.csv', 20, 5)}", "trainer.max_steps=1")
    sweep = (*_DPCNN, *tiny, "-m")
    return {
        "a run of one update": measure(*_DPCNN, *tiny, f"hydra.run.dir={folder / 'one'}"),
        "a sweep of one such job": measure(*sweep, "seed=0", f"hydra.sweep.dir={folder / 'single'}"),
        "a sweep of six": measure(*sweep, "seed=range(6)", f"hydra.sweep.dir={folder / 'six'}"),
        "importing Lightning": measure("-c", "import pytorch_lightning"),
        "dpcnn --help": measure(*_DPCNN, "--help"),
        "train.py --help": measure(*_DPCNN, "train", "--help"),
        "a misspelt key": measure(*_DPCNN, "train", "+model.dept=3", f"hydra.run.dir={folder}", status=1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="to train on; a tenth as many are predicted")
    parser.add_argument("--words", type=int, default=30, help="in a text, on average")
    parser.add_argument("--amazon", action="store_true", help="only train, on 3.6 M documents of 92 words")
    parser.add_argument("--encoder", action="store_true", help="also time the features that download MiniLM")
    options, columns = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DPCNN_CACHE": f"{scratch}/cache", "WANDB_MODE": "offline"}
        show_table(start_up(Path(scratch)).items())
        for rows in [3_600_000] if options.amazon else [options.rows, 10 * options.rows]:
            (folder := Path(scratch, str(rows))).mkdir()
            found = training_features(folder, rows, 92 if options.amazon else options.words)
            if not options.amazon:
                found |= short_runs(folder, rows, options.words) | model_features(folder, rows // 10, options.words)
            if options.encoder:
                found |= encoder_features(folder, rows // 10, options.words)
            columns[f"{rows:,} rows"] = found
    show_table(
        [(name, *(column[name] for column in columns.values())) for name in next(iter(columns.values()))],
        ["", *columns],
    )


if __name__ == "__main__":
    main()
