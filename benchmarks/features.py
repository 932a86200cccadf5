"""Times each feature through the command that users run, with its peak memory, at one size and at ten times it."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.texts import write_generated
from dpcnn.console import show_table
from dpcnn.storage import read_json

_PREPARE = """
import sys
from pathlib import Path
from dpcnn.data.prepare import Files, prepare_corpus
from dpcnn.data.settings import DatasetSettings
corpus = prepare_corpus(Files(Path(sys.argv[1])), DatasetSettings())
corpus.train_word_counts
"""
_COUNT = f"""{_PREPARE}
from types import SimpleNamespace
from dpcnn.pretrained.tv_cache import TvEmbeddings
TvEmbeddings(corpus, SimpleNamespace(inputs=["ngrams"], words=30_000, ngrams=200_000, min_count=5)).ngram_keys
"""
_ONNX = """
import csv, sys
from dpcnn import OnnxClassifier
OnnxClassifier.load(sys.argv[1]).predict(row["text"] for row in csv.DictReader(open(sys.argv[2])))
"""
_PREDICT = _ONNX.replace("OnnxClassifier", "Classifier")
_STAGES = """
import sys, time
from pytorch_lightning import Trainer
from pytorch_lightning.loops import _EvaluationLoop
from dpcnn.cli import main
def timed(owner, name):
    work = getattr(owner, name)
    def run(*args, **kwargs):
        started, result = time.perf_counter(), work(*args, **kwargs)
        print(f"timed {name} {time.perf_counter() - started:.2f} s")
        return result
    setattr(owner, name, run)
timed(Trainer, "save_checkpoint"), timed(_EvaluationLoop, "run")
main()
"""
_DPCNN = ("-m", "dpcnn")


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


def generate(path: Path, rows: int, words: int) -> Path:
    """In another process, since a child's peak memory starts from its parent's."""
    if (child := os.fork()) == 0:
        write_generated(path, rows, words)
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


def loop_features(folder: Path) -> dict[str, str]:
    """What a run spends apart from its updates."""
    train = ("train", "dataset=custom", f"dataset.train={folder / 'train.csv'}", "trainer.max_steps=1")
    command = [sys.executable, "-c", _STAGES, *train, f"hydra.run.dir={folder / 'stages'}"]
    times = dict(
        re.findall(r"timed (\w+) (.*)", subprocess.run(command, check=True, capture_output=True, text=True).stdout)
    )
    return {
        "validating a tenth of the rows": times["run"],
        "a checkpoint": times["save_checkpoint"],
        "the linear baseline": f"{read_json(folder / 'stages/result.json')['baseline']['seconds']:.1f} s",
        "Classifier.predict, all the rows": measure("-c", _PREDICT, folder / "run/model", folder / "train.csv"),
    }


def model_features(folder: Path, rows: int, words: int) -> dict[str, str]:
    model, data = folder / "run/model", generate(folder / "texts.csv", rows, words)
    few = generate(folder / "few.csv", rows // 20, words)
    return {
        "predict": measure(*_DPCNN, "predict", model, "--input", data),
        "predict --explain, a twentieth of the texts": measure(*_DPCNN, "predict", model, "--input", few, "--explain"),
        "evaluate": measure(*_DPCNN, "evaluate", model, data),
        "neighbors": measure(*_DPCNN, "neighbors", model, "we wt", "--corpus", data),
        "export": measure(*_DPCNN, "export", model, folder / "model.onnx"),
        "OnnxClassifier": measure("-c", _ONNX, folder / "model.onnx", data),
        "report": measure(*_DPCNN, "report", folder / "run"),
    }


def start_up(folder: Path) -> dict[str, str]:
    tiny = ("train", "dataset=custom", f"dataset.train={generate(folder / 'tiny.csv', 20, 5)}", "trainer.max_steps=1")
    return {
        "a run of one update": measure(*_DPCNN, *tiny, f"hydra.run.dir={folder / 'one'}"),
        "a sweep of two such jobs": measure(*_DPCNN, *tiny, "-m", "seed=0,1", f"hydra.sweep.dir={folder / 'two'}"),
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
    options, columns = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DPCNN_CACHE": f"{scratch}/cache", "WANDB_MODE": "offline"}
        show_table(start_up(Path(scratch)).items())
        for rows in [3_600_000] if options.amazon else [options.rows, 10 * options.rows]:
            (folder := Path(scratch, str(rows))).mkdir()
            found = training_features(folder, rows, 92 if options.amazon else options.words)
            if not options.amazon:
                found |= loop_features(folder) | model_features(folder, rows // 10, options.words)
            columns[f"{rows:,} rows"] = found
    show_table(
        [(name, *(column[name] for column in columns.values())) for name in next(iter(columns.values()))],
        ["", *columns],
    )


if __name__ == "__main__":
    main()
