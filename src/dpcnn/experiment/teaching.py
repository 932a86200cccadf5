"""A teacher labels the pool of unlabelled text. Its answers are cached, so that a sweep pays for it once."""

import math
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dpcnn.config.schema import LoggerSettings, OutsideModel, Settings, TrialSettings
from dpcnn.console import is_main_process, say
from dpcnn.data.corpus import Corpus
from dpcnn.experiment.assemble import network_class
from dpcnn.experiment.dataset import Dataset, taught_rows
from dpcnn.experiment.figures import answers_by_folds, tokens_of
from dpcnn.experiment.lesson import Lesson
from dpcnn.experiment.result import Result, TeacherFigures
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.inference.answers import Answers, to_probabilities, tune_thresholds
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.folder import load_model
from dpcnn.inference.scores import error_of
from dpcnn.pretrained.encoder_teacher import EncoderTeacher
from dpcnn.pretrained.encoders import source_key
from dpcnn.pretrained.inherited import Learnt
from dpcnn.storage import cache_path, digest
from dpcnn.text.vocabulary import most_frequent
from dpcnn.training.callbacks.monitor import StageMonitor
from dpcnn.training.callbacks.seeding import SeedEachBatch
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.loss import LabelLoss, starting_logits
from dpcnn.training.settings import Recipe
from dpcnn.training.soft_labels import SoftLabels

TrainModel = Callable[[Settings, Dataset, RunFolder, Ranks], Result | None]
_VERSION = 3  # raise it when the same data and settings would give another teacher
_WEIGHTS = "weights."  # in the cache, the start of the names of a first model's tensors


def teach(settings: Settings, dataset: Dataset, ranks: Ranks, train_model: TrainModel) -> Lesson | None:
    """None without a teacher. `train_model` makes a whole run, as `teacher=self` needs."""
    teacher = settings.teacher
    corpus = dataset.corpus
    if teacher.name == "none":
        return None
    indices = taught_rows(settings, corpus)
    if teacher.name == "self":
        own = _first_models_settings(settings)
        key = _key(corpus, indices, _definition_of_run(own))
        make = partial(_first_model, own, dataset, ranks, indices, key, train_model)
    else:
        fields = asdict(teacher) | {"model": source_key(str(teacher.model)), "temperature": None}
        key = _key(corpus, indices, [fields, settings.recipe.class_weights])
        make = partial(_fine_tuned_encoder, settings, corpus, ranks, indices)
    found = ranks.cached_tensors("teachers", key, make)
    val_error, test_error = found["errors"].tolist()
    figures = TeacherFigures(val_error, test_error if len(corpus.test) else None, len(indices) - len(corpus.train))
    labels = SoftLabels.of(corpus, indices, found["logits"].numpy(), teacher.temperature)
    return Lesson(labels, figures, _stored_network(found, corpus))


def _key(corpus: Corpus, indices: np.ndarray, definition: list[object]) -> str:
    return digest(_VERSION, corpus.facts.content_key, len(indices), definition)


def _definition_of_run(settings: Settings) -> list[object]:
    """All that decides the model that these settings make of a corpus."""
    sources = [source_key(path) for path in (settings.vectors.path, settings.tv.path, settings.init_from) if path]
    config = settings.to_config()
    parts = [config[part] for part in ("model", "recipe", "tv", "vectors", "seed", "blend")]
    return [*parts, settings.trainer.max_epochs, settings.trainer.max_steps, sources]


def _first_models_settings(settings: Settings) -> Settings:
    """The run that the student's settings would make with no teacher, at the teacher's seed."""
    recipe = replace(settings.recipe, default_epochs=Recipe.default_epochs)
    trainer = replace(settings.trainer, arguments={})
    if settings.teacher.epochs is not None:
        trainer = replace(trainer, max_epochs=math.ceil(settings.teacher.epochs), max_steps=None)
    return replace(
        settings,
        recipe=recipe,
        teacher=replace(settings.teacher, name="none"),
        trainer=trainer,
        seed=settings.teacher.seed,
        logger=LoggerSettings("none"),
        callbacks={},
        trial=TrialSettings(None, None),
        baseline=settings.blend,
    )


def _first_model(
    settings: Settings, dataset: Dataset, ranks: Ranks, indices: np.ndarray, key: str, train_model: TrainModel
) -> dict[str, Tensor]:
    """Its run's folder lies in the cache until it has labelled the pool, so a job that is stopped goes on with it."""
    say("Training a first model as the teacher; its labels will be cached")
    folder = RunFolder(cache_path("teachers", f"{key}-run"))
    corpus = dataset.corpus
    words = most_frequent(corpus.words, corpus.train_word_counts, settings.model.vocabulary_size)
    result = train_model(settings, replace(dataset, words=words), folder, ranks)
    if result is None:  # only the first rank stores anything
        return {}
    model = load_model(folder.model, network_class(settings))
    model.to(ranks.device)
    # The student is blended with the linear part too, and gains less from it if it has copied its answers.
    if result.network and result.baseline and result.network.val_error < result.baseline.val_error:
        model = model.without_blend()
    classifier = Classifier(model, bfloat16=ranks.precision() == "bf16-mixed")
    chunks = tokens_of(corpus, indices, "The teacher labels")
    stored = _stored(np.concatenate(list(map(classifier.logits_of, chunks))), result.val_error, result.test_error)
    if not isinstance(settings.model, OutsideModel):  # there is no telling which of its weights belong to which word
        stored |= _network_to_store(Learnt.of(model))
    shutil.rmtree(folder.path)
    return stored


def _fine_tuned_encoder(settings: Settings, corpus: Corpus, ranks: Ranks, indices: np.ndarray) -> dict[str, Tensor]:
    teacher = settings.teacher
    balanced = settings.recipe.class_weights
    torch.manual_seed(teacher.seed)
    module = EncoderTeacher(corpus, teacher, LabelLoss.of(corpus, 0.0, balanced), starting_logits(corpus, balanced))
    say(f"Fine-tuning {teacher.model} as the teacher for {module.schedule.steps:,} updates; its labels will be cached")
    callbacks = [SeedEachBatch(teacher.seed), StageMonitor("Teacher", "teacher/loss", module.schedule.steps)]
    ranks.trainer(callbacks, max_epochs=1, precision=ranks.precision(), logger=False).fit(module)
    if not is_main_process():
        return {}
    module.to(ranks.device)
    logits = module.label(indices)
    val_probabilities = to_probabilities(module.label(corpus.val), corpus.multilabel)
    val_answers = answers_by_folds(corpus, corpus.val, lambda others: val_probabilities)
    val_error = error_of(val_answers.chosen, corpus.targets[corpus.val])
    thresholds = tune_thresholds(val_probabilities, corpus.targets[corpus.val]) if corpus.multilabel else None
    test_error = None
    if len(corpus.test):
        answers = Answers.of(to_probabilities(module.label(corpus.test), corpus.multilabel), thresholds)
        test_error = error_of(answers.chosen, corpus.targets[corpus.test])
    return _stored(logits, val_error, test_error)


def _stored(logits: np.ndarray, val_error: float, test_error: float | None) -> dict[str, Tensor]:
    errors = torch.tensor([val_error, test_error or 0.0], dtype=torch.float64)
    return {"logits": torch.from_numpy(logits).half(), "errors": errors}


def _network_to_store(learnt: Learnt) -> dict[str, Tensor]:
    spelling = np.frombuffer("\n".join(learnt.words).encode(), np.uint8)  # no token holds a line break
    weights = {_WEIGHTS + name: weight.cpu().contiguous() for name, weight in learnt.weights.items()}
    return weights | {"words": torch.tensor(spelling)}


def _stored_network(stored: dict[str, Tensor], corpus: Corpus) -> Learnt | None:
    weights = {name.removeprefix(_WEIGHTS): own for name, own in stored.items() if name.startswith(_WEIGHTS)}
    if not weights:
        return None
    return Learnt(weights, stored["words"].numpy().tobytes().decode().split("\n"), corpus.labels)
