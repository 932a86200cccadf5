"""Trains on a prepared dataset, and leaves the model and the result in the run's folder."""

import math
import time
import zlib

import numpy as np
import torch

from dpcnn.config.schema import Settings
from dpcnn.config.targets import instantiate
from dpcnn.console import is_main_process, say
from dpcnn.errors import InputError
from dpcnn.experiment.assemble import assemble
from dpcnn.experiment.dataset import Dataset
from dpcnn.experiment.extras import Extras
from dpcnn.experiment.figures import fair_validation
from dpcnn.experiment.fit import Fitted, fit
from dpcnn.experiment.paper import paper_reference
from dpcnn.experiment.result import BaselineFigures, Figures, Result
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.tracking import track
from dpcnn.inference.classifier import Classifier
from dpcnn.model.frozen import FrozenInputs
from dpcnn.training.callbacks.checkpoints import steps_done
from dpcnn.training.engine.memory import keep_freed_memory
from dpcnn.training.engine.ranks import start_ranks
from dpcnn.training.evaluation import Evaluation
from dpcnn.training.metrics_file import MetricsFile
from dpcnn.training.module import ClassifierModule
from dpcnn.training.schedules import plan_length


def train(settings: Settings, dataset: Dataset, folder: RunFolder, extras: Extras, started: float) -> None:
    keep_freed_memory()
    done = _steps_to_resume_from(settings, dataset, folder)
    specs = [(name, spec) for name, spec in settings.callbacks.items() if spec is not None]
    callbacks = [*(instantiate(spec, f"callbacks.{name}") for name, spec in specs), *extras.callbacks]

    with torch.random.fork_rng([]), start_ranks(settings.trainer) as ranks, track(settings, folder) as tracker:
        if is_main_process():
            folder.write_settings(settings)
        loggers = [*tracker.loggers, *extras.loggers]
        module, data = assemble(settings, dataset, ranks, loggers)
        if is_main_process():
            folder.confirm("frozen tables", _checksum(module.network.frozen))
        if done:
            say(f"Resuming after update {done:,}")
        fitted = fit(settings, module, data, ranks, folder, callbacks, [*loggers, MetricsFile(folder.metrics, done)])
        if not is_main_process():
            return

        val, test = _save_and_score(settings, dataset, module.to(ranks.device), fitted, folder)
        result = _result(settings, dataset, module, fitted, folder, val, test)
        result.fallbacks = list(dict.fromkeys([*ranks.fallbacks, *module.fallbacks]))
        result.total_seconds = time.perf_counter() - started
        tracker.record(result, dataset.corpus, test or val)
        folder.write_result(result)


def _steps_to_resume_from(settings: Settings, dataset: Dataset, folder: RunFolder) -> int:
    done = steps_done(folder.checkpoint)
    batches = math.ceil(len(dataset.corpus.train) / settings.recipe.batch_size)
    planned = plan_length(settings.recipe, settings.trainer, batches).steps
    if planned < done:
        raise InputError(f"The run has done {done:,} updates, so it cannot end at {planned:,}. Raise its limit.")
    return done


def _checksum(frozen: FrozenInputs) -> str:
    return ",".join(f"{zlib.crc32(table.numpy().data):x}" for _, table in sorted(frozen.named_buffers()))


def _save_and_score(
    settings: Settings, dataset: Dataset, module: ClassifierModule, fitted: Fitted, folder: RunFolder
) -> tuple[Evaluation, Evaluation | None]:
    """The validation and the test. A pruned run has no model, and only its last validation."""
    corpus = dataset.corpus
    assert module.evaluation
    if fitted.best.pruned:
        return module.evaluation, None
    module.save(folder.model)

    indices, logits = np.zeros(0, np.int64), np.zeros((0, len(corpus.labels)), np.float32)
    if settings.dataset.format_version > 1:  # a format-1 run reports the saved state's own figure
        indices, logits = (fitted.best.held_out[name].cpu().numpy() for name in ("indices", "logits"))
    module.network.eval()
    val = fair_validation(corpus, Classifier(module.model, fused=module.compute.fused), indices, logits)
    return val, module.evaluation if len(corpus.test) else None


def _result(
    settings: Settings,
    dataset: Dataset,
    module: ClassifierModule,
    fitted: Fitted,
    folder: RunFolder,
    val: Evaluation,
    test: Evaluation | None,
) -> Result:
    corpus, pruned = dataset.corpus, fitted.best.pruned
    figures = Figures.of(val.scores, test.scores if test else None)
    paper_error, paper_model = paper_reference(settings)
    return Result(
        **vars(figures),
        folder=folder.path,
        dataset=settings.dataset.name,
        official=dataset.official,
        paper_error=paper_error,
        paper_model=paper_model,
        multilabel=corpus.multilabel,
        pruned=pruned,
        rows_digest=corpus.facts.labelled_key,
        train_rows=len(corpus.train),
        val_rows=len(corpus.val),
        test_rows=test.scores.rows if test else 0,
        updates=fitted.steps,
        epochs=fitted.steps / fitted.steps_per_epoch,
        best_epoch=fitted.best.best.get("update", fitted.steps) / fitted.steps_per_epoch,
        train_seconds=fitted.seconds,
        setup_seconds=module.setup_seconds,
        total_seconds=0.0,
        parameters=sum(weight.numel() for weight in module.network.saved_weights().values()),
        max_epochs=settings.trainer.max_epochs,
        max_steps=settings.trainer.max_steps,
        path=fitted.path,
        network=figures,
        baseline=_baseline(dataset) if settings.baseline and not pruned else None,
        settings=settings.to_config() | {"resume": None},
    )


def _baseline(dataset: Dataset) -> BaselineFigures:
    from dpcnn.inference.scores import Scores
    from dpcnn.training.linear_baseline import linear_baseline  # scikit-learn is slow to import

    found = linear_baseline(dataset.corpus)
    found |= {part: found[part] and Scores.from_json(found[part]) for part in ("val", "test")}
    return BaselineFigures(**found)
