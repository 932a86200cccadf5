"""Trains on a prepared dataset, and leaves the model and the result in the run's folder."""

import math
import time
import zlib

import torch

from dpcnn.config.schema import Settings
from dpcnn.config.targets import instantiate
from dpcnn.console import is_main_process, say
from dpcnn.errors import InputError
from dpcnn.experiment.assemble import assemble
from dpcnn.experiment.dataset import Dataset, taught_rows
from dpcnn.experiment.extras import Extras
from dpcnn.experiment.finishing import Finished, Finisher
from dpcnn.experiment.fit import Fitted, fit
from dpcnn.experiment.paper import paper_reference
from dpcnn.experiment.predictions import write_predictions
from dpcnn.experiment.provenance import current_commit
from dpcnn.experiment.result import Figures, Result
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.teaching import teach
from dpcnn.experiment.timing import seconds_to_predict
from dpcnn.experiment.tracking import track
from dpcnn.model.frozen import FrozenInputs
from dpcnn.training.callbacks.checkpoints import steps_done
from dpcnn.training.engine.memory import keep_freed_memory
from dpcnn.training.engine.ranks import Ranks, start_ranks
from dpcnn.training.metrics_file import MetricsFile
from dpcnn.training.module import ClassifierModule
from dpcnn.training.schedules import plan_length

_TIMING_SHARE = 0.05  # of the time spent training
_MOST_TIMING_SECONDS = 10


def train(settings: Settings, dataset: Dataset, folder: RunFolder, extras: Extras, started: float) -> None:
    keep_freed_memory()
    commit = current_commit()  # now, since the code may be edited during a long run
    _refuse_an_end_already_passed(settings, dataset, folder)
    specs = [(name, spec) for name, spec in settings.callbacks.items() if spec is not None]
    callbacks = [*(instantiate(spec, f"callbacks.{name}") for name, spec in specs), *extras.callbacks]

    with torch.random.fork_rng([]), start_ranks(settings.trainer) as ranks, track(settings, folder) as tracker:
        if is_main_process():
            folder.write_settings(settings)
        trained = _train(settings, dataset, folder, ranks, Extras(callbacks, [*tracker.loggers, *extras.loggers]))
        if trained:
            result, finished = trained
            if finished.classifier:
                write_predictions(folder.predictions, dataset.corpus, {"val": finished.val, "test": finished.test})
                budget = min(_TIMING_SHARE * result.train_seconds, _MOST_TIMING_SECONDS)
                result.predict_seconds = seconds_to_predict(dataset.corpus, finished.classifier, budget)
            result.commit = commit
            result.total_seconds = time.perf_counter() - started
            tracker.record(result, dataset.corpus, finished.test or finished.val)
            folder.write_result(result)


def train_teacher(settings: Settings, dataset: Dataset, folder: RunFolder, ranks: Ranks) -> Result | None:
    trained = _train(settings, dataset, folder, ranks, Extras())
    return trained[0] if trained else None


def _train(
    settings: Settings, dataset: Dataset, folder: RunFolder, ranks: Ranks, extras: Extras
) -> tuple[Result, Finished] | None:
    """Leaves the model in the folder. None on all ranks but the first."""
    lesson = teach(settings, dataset, ranks, train_teacher)
    module, data = assemble(settings, dataset, ranks, extras.loggers, lesson)
    # tv-embeddings of format 1 that the cache has lost are trained again, the same but for rounding.
    if is_main_process() and folder.has_started and not (settings.dataset.format_version == 1 and settings.tv.views):
        folder.confirm("frozen tables", _checksum(module.network.frozen))
    done = steps_done(folder.checkpoint)
    if done:
        say(f"Resuming after update {done:,}")
    loggers = [*extras.loggers, MetricsFile(folder.metrics, done)]
    fitted = fit(settings, module, data, ranks, folder, extras.callbacks, loggers)
    ranks.fallbacks += module.fallbacks
    if not is_main_process():
        return None

    finished = _finish(settings, dataset, module.to(ranks.device), fitted, folder)
    result = _result(settings, dataset, module, fitted, folder, finished)
    result.fallbacks = list(dict.fromkeys(ranks.fallbacks))
    result.teacher = lesson.figures if lesson else None
    return result, finished


def _refuse_an_end_already_passed(settings: Settings, dataset: Dataset, folder: RunFolder) -> None:
    done = steps_done(folder.checkpoint)
    batches = math.ceil(len(taught_rows(settings, dataset.corpus)) / settings.recipe.batch_size)
    planned = plan_length(settings.recipe, settings.trainer, batches).steps
    if planned < done:
        raise InputError(f"The run has done {done:,} updates, so it cannot end at {planned:,}. Raise its limit.")


def _checksum(frozen: FrozenInputs) -> str:
    return ",".join(f"{zlib.crc32(table.numpy().data):x}" for _, table in sorted(frozen.named_buffers()))


def _finish(
    settings: Settings, dataset: Dataset, module: ClassifierModule, fitted: Fitted, folder: RunFolder
) -> Finished:
    if not fitted.best.pruned:
        return Finisher(settings, dataset.corpus, module, fitted.best).finish(folder.model)
    assert module.evaluation  # a pruned run has no model, and only its last validation
    return Finished(module.evaluation, None, Figures.of(module.evaluation.scores, None))


def _result(
    settings: Settings,
    dataset: Dataset,
    module: ClassifierModule,
    fitted: Fitted,
    folder: RunFolder,
    finished: Finished,
) -> Result:
    corpus = dataset.corpus
    pruned = fitted.best.pruned
    test = finished.test
    figures = Figures.of(finished.val.scores, test.scores if test else None)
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
        unlabeled_rows=len(corpus.unlabeled),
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
        network=finished.network,
        baseline=finished.baseline,
        blended=settings.blend and not pruned,
        settings=settings.to_config() | {"resume": None},
    )
