"""Learning from unlabelled text, and going on from an earlier model."""

import itertools
import random
import shutil

import numpy as np
import pytest
import torch
from support import (
    FILLER,
    PLAIN,
    ROOT,
    SMALL,
    TOPICS,
    Run,
    dpcnn,
    finish,
    largest_difference,
    refusal,
    sentence,
    start,
    stop_before,
    tiny_encoder,
    train,
    write_csv,
    write_topics,
)

from dpcnn import Classifier, build
from dpcnn.experiment.advice import notes_on
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.train import train_teacher
from dpcnn.text.tokenizer import tokenize
from dpcnn.training.soft_labels import SoftLabels

pytestmark = pytest.mark.slow

HEADER = ("text", "label")
ONLY_IN_THE_POOL = {"food": "pudding", "sport": "umpire", "weather": "drizzle"}
TV = ["tv=paper", "tv.dim=4", "tv.sizes=[3]", "tv.min_count=2", "tv.epochs=1"]


def pool_texts():
    """Each has one word that labelled rows have too, and one that they lack."""
    rng = random.Random(5)
    return [
        " ".join([word, *rng.choices(FILLER, k=3), rng.choice(TOPICS[name]), word])
        for name, word in [*ONLY_IN_THE_POOL.items()] * 40
    ]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    path = tmp_path_factory.mktemp("pool") / "pool.txt"
    path.write_text("".join(f"{text}\n" for text in pool_texts()))
    return f"dataset.unlabeled={path}"


def test_a_first_model_teaches_words_that_no_labelled_row_has(tmp_path, data, pool, empty_cache, capsys):
    settings = [*data, pool, "teacher=self", "baseline=true", "trainer.max_epochs=15"]
    run = train(tmp_path / "first", *settings)
    output, log = capsys.readouterr()
    student = Classifier.load(run.model)
    student.model.blend = None  # the linear part never sees the pool
    assert student.predict(ONLY_IN_THE_POOL.values()) == list(ONLY_IN_THE_POOL)
    assert (run.result["teacher"]["texts"], run.result["updates"]) == (120, 15 * 16)
    assert run.result["teacher"]["test_error"] < 10
    assert "The teacher" in output
    assert "as the teacher" in log
    assert not list(empty_cache.glob("teachers/*-run"))

    resumed = stop_before(20, tmp_path / "resumed", *settings)
    dpcnn("train", f"resume={resumed.path}")
    train(tmp_path / "other seed", *settings, "seed=1", "teacher.temperature=2")
    assert "as the teacher" not in capsys.readouterr().err
    assert largest_difference(run, resumed) == 0


@pytest.mark.parametrize("model", [[], ["model=dpcnn_bn"], ["VECTORS", "vectors.trainable=true"]])
def test_a_student_goes_on_from_its_first_models_weights(tmp_path, data, pool, vector_file, model):
    if "VECTORS" in model:
        model = ["vectors=file", f"vectors.path={vector_file}", *model[1:], "recipe.lr=1e-9"]
    settings = [*SMALL, *data, *model, "trainer.max_steps=4"]
    first = Classifier.load(train(tmp_path / "first", *settings).model)
    module, _ = build(*settings, pool, "teacher=self")
    student = Classifier(module.eval().model)
    assert student.vocabulary.words != first.vocabulary.words
    texts = ["the goal was a striker", "soup and stew today", "rain"]
    np.testing.assert_allclose(student.embed(texts), first.embed(texts), atol=1e-6)


@pytest.mark.parametrize(("linear_error", "teaches_alone"), [(100, True), (0, False)])
def test_the_network_teaches_alone_if_it_beats_the_linear_part(
    tmp_path, data, pool, empty_cache, monkeypatch, linear_error, teaches_alone
):
    def first_model(settings, dataset, folder, ranks):
        result = train_teacher(settings, dataset, folder, ranks)
        result.baseline.val_error = linear_error
        shutil.copytree(folder.model, tmp_path / "first")
        return result

    monkeypatch.setattr("dpcnn.experiment.train.train_teacher", first_model)
    _, built = build(*SMALL, *data, pool, "teacher=self", "baseline=true", "teacher.epochs=5", "trainer.precision=32")
    first = Classifier.load(tmp_path / "first")
    if teaches_alone:
        first.model.blend = None
    found = built.soft_labels.take(built.corpus.unlabeled)
    np.testing.assert_allclose(found, first.predict_proba(pool_texts()), atol=0.01)


def test_a_student_that_loses_to_its_first_model_says_so(tmp_path, data, pool, capsys, monkeypatch):
    monkeypatch.setattr("dpcnn.pretrained.inherited.Learnt.copy_to", lambda *_: None)
    train(tmp_path, *data, pool, "teacher=self", "teacher.epochs=15", "trainer.max_steps=1")
    assert "The first model beats its student" in capsys.readouterr().out

    folder = RunFolder(tmp_path)
    result = folder.result()
    result.teacher.val_error = result.val_error - 0.1  # well within chance
    assert not any("beats its student" in note for note in notes_on(result, folder.settings()))


@pytest.mark.parametrize(("patience", "kept_epoch"), [("null", 3), (5, 1)])
def test_a_student_keeps_its_last_state_unless_it_has_patience(tmp_path, data, pool, monkeypatch, patience, kept_epoch):
    ever_worse = itertools.count()
    monkeypatch.setattr("dpcnn.training.callbacks.best.error_of", lambda *_, balanced: next(ever_worse))
    run = train(tmp_path, *data, pool, "teacher=self", "trainer.max_epochs=3", f"recipe.patience={patience}")
    assert run.result["best_epoch"] == kept_epoch


@pytest.mark.parametrize("multilabel", [False, True])
def test_an_encoder_teaches_from_the_training_files_own_unlabelled_rows(tmp_path, monkeypatch, multilabel):
    monkeypatch.setattr("dpcnn.pretrained.encoder_teacher._FEWEST_STEPS", 80)
    path = write_topics(tmp_path / "train.csv", 200, 0, multilabel)
    rng = random.Random(7)
    with path.open("a") as file:
        file.writelines(sentence(rng, [name]) + "," * (3 if multilabel else 1) + "\n" for name in [*TOPICS] * 40)
    pieces = [*FILLER, *(word for words in TOPICS.values() for word in words)]
    encoder = tiny_encoder(tmp_path / "encoder", pieces, width=64)  # wide enough to tell its fixed pieces apart
    teacher = ["teacher=encoder", f"teacher.model={encoder}", "teacher.lr=0.01", "teacher.max_texts=100"]
    settings = ["dataset=custom", f"dataset.train={path}", *teacher]
    run = train(tmp_path / "run", *settings, "trainer.max_epochs=12")
    assert (run.result["teacher"]["texts"], run.result["teacher"]["test_error"]) == (100, None)
    assert max(run.result["teacher"]["val_error"], run.result["val_error"]) < 20

    monkeypatch.setattr("dpcnn.experiment.teaching.EncoderTeacher", None)  # its labels are cached
    _, data = build(*SMALL, *settings)
    pool = np.setdiff1d(data.train, data.corpus.train)
    topics = (data.corpus.rows[pool] - 202) % 3
    assert len(pool) == 100
    assert np.mean(data.soft_labels.take(pool).argmax(1) == topics) > 0.85


def test_a_teacher_on_two_ranks(tmp_path, data, pool, empty_cache):
    settings = [*SMALL, *data, pool, "teacher=self", "trainer.max_steps=3", "trainer.devices=2"]
    finish(start(*settings, f"hydra.run.dir={tmp_path / 'run'}"))
    assert Run(tmp_path / "run").result["teacher"]["texts"] == 120


def test_soft_labels_are_softened_and_averaged_with_the_truth():
    class corpus:
        multilabel, labels, train, targets = False, ["a", "b"], np.array([1]), np.array([0, 1])

    logits = np.log([[81, 1], [9, 1]])
    labels = SoftLabels.of(corpus, np.array([5, 1]), logits, temperature=2)
    np.testing.assert_allclose(labels.take(np.array([1, 5])), [[0.375, 0.625], [0.9, 0.1]], rtol=1e-6)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("teacher=self", "gains nothing without any. Add dataset.unlabeled=FILE"),
        ("dataset.unlabeled=MODEL/vocabulary.json", "nothing here learns from it"),
        ("teacher.epochs=2", "Add teacher=self"),
        ("teacher=self teacher.lr=0.1", "Use teacher=encoder"),
        ("tv=paper tv.unlabeled=a.txt", "tv.unlabeled is now dataset.unlabeled"),
        ("tv=paper tv.path=MODEL", "has no tv-embeddings"),
        ("tv=paper tv.path=MODEL tv.dim=3", "tv.dim would be ignored"),
        ("init_from=/no/such", "is not a model folder"),
        ("init_from=MODEL model.depth=7", "has model.depth=5"),
        ("init_from=MODEL tv=paper", "keeps that model's tv-embeddings"),
    ],
)
def test_refusals(tmp_path, data, run, capsys, overrides, message):
    overrides = overrides.replace("MODEL", str(run.model)).split()
    assert message in refusal(capsys, "train", *SMALL, *data, *overrides, f"hydra.run.dir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_another_task_reuses_a_models_tv_embeddings(tmp_path, full_run, capsys):
    rows = [(f"{word} brand new {number}", number % 2) for number, word in enumerate(TOPICS["food"] * 5)]
    path = write_csv(tmp_path / "a.csv", [HEADER, *rows])
    files = ["dataset=custom", f"dataset.train={path}", "trainer.max_steps=1"]
    capsys.readouterr()
    run = train(tmp_path / "run", *files, "tv=paper", f"tv.path={full_run.model}")
    assert "tv-embedding for" not in capsys.readouterr().err
    models = [Classifier.load(own.model) for own in (run, full_run)]
    ours, theirs = (own.network.frozen.tv_ids[own.vocabulary.lookup(["soup", "rain", "brand"])] for own in models)
    assert ours.tolist() == theirs.tolist()
    assert (ours > 0).tolist() == [True, True, False]
    assert torch.equal(run.weights["frozen.9-ngrams-table"], full_run.weights["frozen.9-ngrams-table"])
    assert "frozen.vectors" not in run.weights


@pytest.mark.parametrize("model", [["model.region_size=[1,3]", *TV], ["model=dpcnn_bn"]])
def test_init_from_starts_with_the_earlier_models_answers(tmp_path, data, topics, vector_file, model):
    vectors = ["vectors=file", f"vectors.path={vector_file}"] * ("tv=paper" in model)
    earlier = train(tmp_path / "earlier", *data, *model, *vectors, "trainer.max_epochs=2")
    more = write_csv(tmp_path / "more.csv", [HEADER, *((f"abacus algebra {word}", "arithmetic") for word in FILLER)])
    files = ["dataset=custom", f"dataset.train=[{topics / 'train.csv'},{more}]", "logger=none", "baseline=false"]

    module, _ = build(*files, f"init_from={earlier.model}")
    module.save(tmp_path / "started")
    before, after = Classifier.load(earlier.model), Classifier.load(tmp_path / "started")
    assert after.labels == ["arithmetic", *before.labels]
    assert "abacus" in after.vocabulary.words[: 1 + after.network.architecture.vocabulary_size]
    texts = tokenize(["the goal was a striker", "soup and stew today", "rain"])
    logits = [own.network(*own.to_tensors(own.vocabulary.encode_tokens(texts))) for own in (before, after)]
    torch.testing.assert_close(logits[1][:, 1:], logits[0])


def test_init_from_learns_a_new_label_in_a_third_of_the_steps_and_resumes(tmp_path, topics, run):
    more = write_csv(
        tmp_path / "more.csv", [HEADER, *((f"abacus {a} {b}", "sums") for a in FILLER for b in FILLER[:3])]
    )
    files = ["dataset=custom", f"dataset.train=[{topics / 'train.csv'},{more}]", f"init_from={run.path}"]
    continued = stop_before(3, tmp_path / "run", *files, "recipe.min_updates=100")
    dpcnn("train", f"resume={continued.path}")
    assert continued.result["settings"]["recipe"]["default_epochs"] == 5
    assert continued.result["settings"]["dataset"]["min_updates"] == 1000
    assert Classifier.load(continued.model).predict(["abacus", "garlic soup"]) == ["sums", "food"]


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        ([], "vectors=encoder"),
        (["VECTORS"], "dataset.unlabeled=FILE"),
        (["VECTORS", "POOL"], "teacher=encoder labels your 120"),
    ],
)
def test_a_run_names_the_next_thing_to_try(tmp_path, data, pool, vector_file, capsys, overrides, advice):
    meanings = {"VECTORS": ["vectors=file", f"vectors.path={vector_file}"], "POOL": [pool]}
    train(tmp_path, *data, "trainer.max_steps=1", *(own for name in overrides for own in meanings[name]))
    assert capsys.readouterr().out.splitlines()[-1].split(maxsplit=1)[1].startswith(advice)


def test_init_from_never_validates_on_rows_that_the_earlier_model_trained_on(tmp_path, data, run, capsys):
    command = ["train", *PLAIN, *data, f"hydra.run.dir={tmp_path / 'run'}"]
    assert "Set dataset.split_seed=0" in refusal(capsys, *command, f"init_from={run.model}", "dataset.split_seed=1")
    assert "Give dataset.val=FILE" in refusal(capsys, *command, f"init_from={ROOT / 'tests/formats/1/finished'}")


def test_a_format_1_model_hands_on_only_words_that_two_texts_share(tmp_path, topics):
    earlier = ROOT / "tests/formats/1/finished/model"
    path = write_csv(tmp_path / "a.csv", [HEADER, ("the soup", "food"), ("the goal", "sport"), ("a soup", "food")])
    files = ["dataset=custom", f"dataset.train={path}", f"dataset.val={topics / 'test.csv'}"]
    module, _ = build(*files, f"init_from={earlier}")
    assert {"goal", "rain"} < set(Classifier.load(earlier).vocabulary.words)
    assert sorted(module.vocabulary.words) == ["", "soup", "the"]


def test_a_run_is_extended_only_if_its_teacher_has_a_length_of_its_own(tmp_path, data, pool, capsys):
    for name, more in (("follows", []), ("own", ["teacher.epochs=1"])):
        train(tmp_path / name, *data, pool, "teacher=self", "trainer.max_steps=2", *more)
    assert "cannot become 3" in refusal(capsys, "train", f"resume={tmp_path / 'follows'}", "trainer.max_steps=3")
    dpcnn("train", f"resume={tmp_path / 'own'}", "trainer.max_steps=3")
    assert "as the teacher" not in capsys.readouterr().err
    assert Run(tmp_path / "own").result["updates"] == 3
