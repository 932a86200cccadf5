"""Made-up data, and ways to run the product on it."""

import csv
import json
import os
import random
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from safetensors.torch import load_file

from dpcnn.cli import main

ROOT = Path(__file__).parents[1]
TOPICS = {
    "food": ["soup", "bread", "oven", "garlic"],
    "sport": ["goal", "match", "coach", "league"],
    "weather": ["rain", "storm", "frost", "cloud"],
}
FILLER = ["the", "a", "was", "today", "very", "quokka", "and", "then", "we", "saw"]
PLAIN = [
    "recipe.batch_size=16",
    "logger=none",
    "baseline=false",
    "trainer.precision=32-true",
    "trainer.accelerator=cpu",
]
SMALL = ["model.channels=16", "model.depth=5", *PLAIN]


def sentence(rng, topics):
    words = rng.choices(FILLER, k=rng.randint(2, 12)) + [
        word for name in topics for word in rng.sample(TOPICS[name], 2)
    ]
    rng.shuffle(words)
    return " ".join(words)


def write_csv(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def write_topics(path, count, seed, multilabel=False):
    rng, rows = random.Random(seed), [["text", *(TOPICS if multilabel else ["label"])]]
    for row in range(count):
        chosen = [name for name in TOPICS if rng.random() < 0.35] if multilabel else [list(TOPICS)[row % 3]]
        rows.append([sentence(rng, chosen), *([int(name in chosen) for name in TOPICS] if multilabel else chosen)])
    return write_csv(path, rows)


@dataclass
class Run:
    path: Path

    @property
    def model(self):
        return self.path / "model"

    @property
    def result(self):
        return json.loads((self.path / "result.json").read_text())

    @property
    def weights(self):
        return load_file(self.model / "weights.safetensors")

    def metric(self, name):
        with (self.path / "metrics.csv").open() as file:
            return [(int(row["update"]), float(row[name])) for row in csv.DictReader(file) if row[name]]


def dpcnn(*arguments):
    """Runs the command in this process, which saves importing Lightning again."""
    with mock.patch.object(sys, "argv", ["dpcnn", *map(str, arguments)]):
        main()


def train(folder, *overrides):
    dpcnn("train", *SMALL, *overrides, f"hydra.run.dir={folder}")
    return Run(folder)


def stop_before(step, folder, *overrides, settings=SMALL):
    """A run that gets SIGTERM just before this step."""
    from dpcnn.training.callbacks.checkpoints import SaveLast

    check = SaveLast.on_train_batch_start

    def signalled(self, trainer, *rest):
        if trainer.global_step == step:
            signal.raise_signal(signal.SIGTERM)
        check(self, trainer, *rest)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(SaveLast, "on_train_batch_start", signalled)
        dpcnn("train", *settings, *overrides, f"hydra.run.dir={folder}")
    return Run(folder)


def refusal(capsys, *arguments):
    """The message of a command that must fail."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        dpcnn(*arguments)
    assert stop.value.code == 1
    return capsys.readouterr().err.strip()


def start(*arguments, **options):
    """train.py in a process of its own. It heeds Ctrl-C even if the tests do not, as under `nohup ... &`."""
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    command = [sys.executable, str(ROOT / "train.py"), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def finish(process, status=0):
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)


def group_is_gone(process):
    """For a process started with `start_new_session`."""
    for _ in range(100):
        states = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout.splitlines()
        if not any(line.split()[0] == str(process.pid) and "Z" not in line for line in states):
            return True
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGKILL)
    return False


def largest_difference(first, second):
    ours, theirs = first.weights, second.weights
    assert ours.keys() == theirs.keys()
    return max(float((ours[name] - theirs[name]).abs().max()) for name in ours)


def tiny_encoder(folder, words, width=8):
    """A Hugging Face encoder with random weights, whose pieces are these words."""
    import torch
    import transformers

    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    sizes = {"hidden_size": width, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    return folder
