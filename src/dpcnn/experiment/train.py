"""Trains on a prepared corpus, and leaves the model and the result in the run's folder."""

import math
import time
import zlib
from dataclasses import asdict, replace
from typing import Any

import torch

from dpcnn.config.schema import Settings, narrowed
from dpcnn.console import is_main_process, say
from dpcnn.data.corpus import Corpus
from dpcnn.errors import InputError
from dpcnn.experiment.closing import paper_reference
from dpcnn.experiment.fit import checkpoint_update, fit
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.tracking import track
from dpcnn.experiment.trials import pruning_rule
from dpcnn.inference.folder import save_model
from dpcnn.inference.predictor import Description
from dpcnn.model.build import build_network
from dpcnn.model.frozen import FrozenInputs
from dpcnn.pretrained.inputs import build_inputs
from dpcnn.text.vocabulary import Vocabulary
from dpcnn.training.callbacks.best import KeepBest
from dpcnn.training.callbacks.checkpoints import SaveLast
from dpcnn.training.datamodule import CorpusDataModule
from dpcnn.training.engine.memory import keep_freed_memory
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.metrics_file import MetricsFile
from dpcnn.training.module import ClassifierModule, Evaluation
from dpcnn.training.schedules import Schedule, plan_updates
from dpcnn.training.settings import TvSettings


def train(
    settings: Settings, corpus: Corpus, words: list[str], folder: RunFolder, official: bool, started: float
) -> None:
    keep_freed_memory()
    done = checkpoint_update(folder.checkpoint)
    planned = plan_updates(settings.recipe, settings.trainer, math.ceil(len(corpus.train) / settings.recipe.batch_size))
    if planned < done:
        raise InputError(f"The run has done {done:,} updates, so it cannot end at {planned:,}. Raise its limit.")
    if is_main_process():
        folder.write_config(settings)
    schedule = Schedule(settings.recipe.schedule, settings.recipe.lr, planned)

    with Ranks(settings.trainer) as ranks, track(settings, folder, ranks.rank) as tracker:
        tv = narrowed(settings.tv, TvSettings)
        vocabulary, frozen = build_inputs(corpus, words, tv, settings.vectors, ranks, tracker.loggers)
        if ranks.rank == 0:
            folder.confirm("frozen tables", _checksum(frozen))
        module = _build_module(settings, corpus, len(words), vocabulary, frozen, schedule, ranks)
        path = f"{module.compute}{', CUDA graph' if module.graphed else ''}"
        say(f"Training for {module.schedule.updates:,} updates on {ranks.count} × {ranks.device.type}: {path}")
        if done:
            say(f"Resuming after update {done:,}")

        best = KeepBest(settings.recipe.patience, pruning_rule(settings.trial))
        saver = SaveLast(folder.checkpoint, 60 * settings.checkpoint_minutes)
        updates, evaluation = fit(module, ranks, best, saver, [MetricsFile(folder.metrics, done), *tracker.loggers])
        if ranks.rank:
            return
        if not best.pruned:
            save_model(
                folder.model, module.network, Description.of(corpus, settings.dataset, module.thresholds), vocabulary
            )

        test = evaluation if len(corpus.test) else None
        result = {
            "dataset": settings.dataset.name,
            "official": official,
            **paper_reference(settings),
            **_figures(module, best, updates, test),
            "max_epochs": settings.trainer.max_epochs,
            "max_steps": settings.trainer.max_steps,
            "path": path,
            "baseline": _baseline(corpus) if settings.baseline and not best.pruned else None,
            "total_seconds": time.perf_counter() - started,
            "val": best.best.get("scores"),
            "test": asdict(test.scores) if test else None,
        }
        tracker.record(result, corpus, evaluation)
        folder.write_result(result)


def _build_module(
    settings: Settings,
    corpus: Corpus,
    trained_words: int,
    vocabulary: Vocabulary,
    frozen: FrozenInputs,
    schedule: Schedule,
    ranks: Ranks,
) -> ClassifierModule:
    recipe = settings.recipe
    torch.manual_seed(settings.seed)
    network = build_network(replace(settings.model, vocabulary_size=trained_words), len(corpus.labels), frozen)
    data = CorpusDataModule(corpus, vocabulary.lookup(corpus.words), recipe.batch_size, settings.seed)
    compute = ranks.compute(network.has_kernels)
    return ClassifierModule(network, data, recipe, schedule, compute, ranks.can_graph(compute))


def _checksum(frozen: FrozenInputs) -> str:
    return ",".join(f"{zlib.crc32(table.numpy().data):x}" for _, table in sorted(frozen.named_buffers()))


def _figures(module: ClassifierModule, best: KeepBest, updates: int, test: Evaluation | None) -> dict[str, Any]:
    corpus, per_epoch = module.data.corpus, module.data.updates_per_epoch
    return {
        "val_error": best.best["scores"]["error"] if best.best else best.last_error,
        "test_error": test.scores.error if test else None,
        "multilabel": corpus.multilabel,
        "pruned": best.pruned,
        "rows_digest": corpus.facts.labelled_key,
        "train_rows": len(corpus.train),
        "val_rows": len(corpus.val),
        "test_rows": test.scores.rows if test else 0,
        "updates": updates,
        "epochs": updates / per_epoch,
        "best_epoch": best.best.get("update", updates) / per_epoch,
        "train_seconds": module.stopwatch.seconds,
        "setup_seconds": module.setup_seconds,
        "parameters": sum(weight.numel() for weight in module.network.true_weights().values()),
    }


def _baseline(corpus: Corpus) -> dict[str, Any]:
    from dpcnn.training.linear_baseline import linear_baseline  # scikit-learn is slow to import

    return linear_baseline(corpus)
