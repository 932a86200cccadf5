"""The linear part, the blend and calibration."""

import csv
import json
import math
import random
from collections import Counter

import numpy as np
import pytest
import torch
from support import FILLER, TOPICS, dpcnn, train, write_csv, write_topics

from dpcnn import Classifier, OnnxClassifier
from dpcnn.blending import features, linear_fit, svm
from dpcnn.blending.weights import fit_weights
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.inference.answers import to_probabilities
from dpcnn.inference.onnx.export import export_onnx
from dpcnn.text.characters import spell_out
from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import tokenize
from dpcnn.text.vocabulary import Vocabulary

HEADER = ("text", "label")
TEXTS = ["", "goal", "stormy rainy rainy", "zq", "the soup the soup the soups", "we saw rain and frosty " * 1500]


@pytest.fixture(scope="module")
def blended(tmp_path_factory, data):
    """A network that has hardly trained, beside its linear part."""
    return train(tmp_path_factory.mktemp("blended"), *data, "baseline=true", "trainer.max_steps=8")


def word_grams(words):
    return {tuple(words[start : start + size]) for size in (1, 2, 3) for start in range(len(words) - size + 1)}


def character_grams(word):
    return {f" {word} "[start : start + size] for size in (2, 3, 4, 5) for start in range(len(word) + 3 - size)}


def plain_features(words, training):
    """The two bags as the manual describes them, from lists of words."""

    def idf(gram, grams_of):
        texts = sum(gram in grams_of(text) for text in training)
        return 1 + math.log((1 + len(training)) / (1 + texts)) if texts > 1 else 0

    def spelt(text):
        return set().union(*map(character_grams, text))

    ngrams = {gram: idf(gram, word_grams) for gram in word_grams(words)}
    characters, squares = Counter(), 0
    for word in set(words):
        own = {gram: idf(gram, spelt) for gram in character_grams(word)}
        characters.update(own)
        squares += sum(value**2 for value in own.values())
    length = math.hypot(*ngrams.values())
    values = [value / length for value in ngrams.values() if value]
    return sorted(values + [value / math.sqrt(squares) for value in characters.values() if value])


def test_training_and_prediction_both_see_the_documented_features():
    texts = ["a red car", "a red cart red", "the blue cars", "a blue car one1off", "a red car", "the red"]
    tokens = tokenize(texts)
    distinct = [text.split() for text in dict.fromkeys(texts)]
    vocabulary = Vocabulary(["a", "red", "car", "the", "blue"])
    documents = vocabulary.encode_tokens(tokens)
    is_first = np.array([1, 1, 1, 1, 0, 1], bool)
    found = features.extract_features(Documents(tokens.indices, tokens.lengths), tokens.words, vocabulary, is_first, 2)
    for text, row in zip(texts, found.matrix, strict=True):
        assert sorted(row.data) == pytest.approx(plain_features(text.split(), distinct), rel=1e-5)

    # With an output for each feature, and a weight of 1, the linear part's margins are the features themselves.
    weights = np.diag(found.idf)
    keys = np.concatenate([np.arange(len(vocabulary)), found.keys])
    rows = np.concatenate([found.spellings @ weights, weights])
    squares = np.concatenate([found.spellings @ found.idf**2, found.idf**2])
    order = keys.argsort()
    fit = linear_fit.LinearFit(keys[order], rows[order][None], squares[order], np.zeros((1, len(weights))), 6, 6, 0)
    unknown = np.flatnonzero(documents.ids == 0)
    characters = spell_out(tokens.words, tokens.indices[unknown], np.repeat(range(6), tokens.lengths)[unknown])
    margins = fit.blend(0, np.ones(1)).linear(*map(torch.from_numpy, (documents.ids, documents.lengths, characters)))
    np.testing.assert_allclose(margins, found.matrix.toarray(), atol=1e-6)


def test_a_run_shows_three_figures_and_ships_the_blend(blended, topics, capsys, tmp_path, data):
    result = blended.result
    assert result["blended"]
    assert max(result["test_error"], result["baseline"]["test_error"]) < 10 < result["network"]["test_error"]
    capsys.readouterr()
    dpcnn("evaluate", blended.model, topics / "test.csv", "--json")
    assert json.loads(capsys.readouterr().out)["confusion"] == result["test"]["confusion"]

    alone = train(tmp_path, *data, "baseline=true", "blend=false", "trainer.max_steps=8")
    output = capsys.readouterr().out
    assert alone.result["test_error"] == result["network"]["test_error"]
    assert "To ship both, set blend=true" in output
    assert "blend.linear.table" in blended.weights.keys() - alone.weights.keys()


def test_the_blend_is_the_default_for_users_data_and_off_for_benchmarks():
    found = [to_settings(compose(Command([f"dataset={name}"]))) for name in ("custom", "demo", "toxic", "ag")]
    assert [(own.blend, own.is_calibrated) for own in found] == [(True, True)] * 3 + [(False, False)]


def test_unknown_words_are_read_by_their_characters_and_explained(blended):
    model = Classifier.load(blended.model)
    assert not model.vocabulary.lookup(["stormy", "garlicky"]).any()
    assert model.predict(["stormy", "garlicky"]) == ["weather", "food"]
    assert model.explain(["we saw very garlicky"])[0][0].text == "garlicky"
    alone = np.concatenate([model.predict_proba([text]) for text in TEXTS])
    np.testing.assert_allclose(model.predict_proba(TEXTS), alone, atol=1e-5)


@pytest.mark.slow
def test_onnx_holds_the_blend_and_takes_characters_only_if_given(blended, tmp_path):
    import onnxruntime

    dpcnn("export", blended.model, tmp_path / "m.onnx")
    model = Classifier.load(blended.model)
    found = OnnxClassifier.load(tmp_path / "m.onnx").predict_proba(TEXTS)
    np.testing.assert_allclose(found, model.predict_proba(TEXTS), atol=1e-4)

    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert [own.name for own in session.get_inputs()] == ["ids", "lengths"]
    ids = model.vocabulary.lookup(["the", "soup", "goal"]).astype(np.int64)
    (found,) = session.run(None, {"ids": ids, "lengths": np.array([2, 1])})
    np.testing.assert_allclose(found, model.predict_proba(["the soup", "goal"]), atol=1e-4)


@pytest.mark.slow
def test_onnx_is_exact_for_many_texts_and_a_large_table(blended, tmp_path):
    model = Classifier.load(blended.model)
    linear = model.model.blend.linear
    unused = linear.keys[-1] + torch.arange(1, 300_000)  # so that bags × rows is past float32's whole numbers
    linear.keys = torch.cat([linear.keys, unused])
    linear.table = torch.cat([linear.table, torch.ones(len(unused), linear.table.shape[1])])
    export_onnx(model, tmp_path / "m.onnx")
    texts = TEXTS[:5] * 300
    found = OnnxClassifier.load(tmp_path / "m.onnx").predict_proba(texts)
    np.testing.assert_allclose(found, model.predict_proba(texts), atol=1e-4)


def test_multilabel_data_is_blended(tmp_path):
    write_topics(tmp_path / "train.csv", 400, 0, multilabel=True)
    write_topics(tmp_path / "test.csv", 60, 1, multilabel=True)
    settings = ["dataset=custom", f"dataset.dir={tmp_path}", "baseline=true", "trainer.max_steps=4"]
    for weights in ("false", "true"):
        run = train(tmp_path / weights, *settings, f"recipe.class_weights={weights}")
        assert run.result["test_error"] < 8 < run.result["network"]["test_error"]
    assert Classifier.load(run.model).predict(["soup oven and goal match", "we saw"]) == [["food", "sport"], []]


def test_class_weights_reach_the_blend(tmp_path):
    kinds = [("fine", "ok")] * 900 + [("odd", "ok")] * 80 + [("odd", "fraud")] * 20
    rows = [(f"{word} {chr(0x4E00 + row)}", label) for row, (word, label) in enumerate(kinds)]  # no two are copies
    path = write_csv(tmp_path / "a.csv", [HEADER, *rows])
    settings = ["dataset=custom", f"dataset.train={path}", "baseline=true", "trainer.max_steps=2"]
    runs = [train(tmp_path / on, *settings, f"recipe.class_weights={on}") for on in ("false", "true")]
    assert [Classifier.load(run.model).predict(["odd"]) for run in runs] == [["ok"], ["fraud"]]


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_weights_recover_a_known_blend(multilabel):
    rng = np.random.default_rng(0)
    parts, prior = rng.normal(size=(20_000, 3, 2)), np.array([-1.0, 0, 1])
    bias = (0.5 * prior - 1) * multilabel
    probabilities = to_probabilities(parts @ [2.0, 0.3] + bias, multilabel)
    if multilabel:
        targets = rng.random(probabilities.shape) < probabilities
    else:
        targets = (rng.random((len(parts), 1)) > probabilities.cumsum(1)).sum(1)
    weights = fit_weights(parts, targets, np.ones(2), prior)
    np.testing.assert_allclose([*weights.scales, *weights.bias], [2, 0.3, *bias], atol=0.06)


@pytest.mark.parametrize("blend", ["true", "false"])
def test_scores_mean_what_they_say(tmp_path, blend):
    """A fifth of the labels are wrong, so no answer deserves much more than 0.8. Smoothing alone would give less."""
    rng = random.Random(0)
    rows = []
    for _ in range(3000):
        topic, other = rng.sample(list(TOPICS), 2)
        rows.append(
            (" ".join([*rng.choices(FILLER, k=4), rng.choice(TOPICS[topic])]), rng.choices([topic, other], [4, 1])[0])
        )
    path = write_csv(tmp_path / "a.csv", [HEADER, *rows])
    settings = [f"blend={blend}", "recipe.label_smoothing=0.6", "recipe.batch_size=100", "trainer.max_steps=150"]
    settings.append("recipe.word_dropout=0")
    model = Classifier.load(train(tmp_path / "run", "dataset=custom", f"dataset.train={path}", *settings).model)
    assert model.predict_proba([text for text, _ in rows]).max(1).mean() == pytest.approx(0.8, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize(("multilabel", "blend"), [(False, "false"), (False, "true"), (True, "true")])
def test_validation_is_not_flattered_by_the_choices_made_on_it(tmp_path, multilabel, blend):
    """The labels are coin flips, so the true error is 50%, and at least 33% by macro-F1."""
    rng, reported, best_seen = random.Random(0), [], []
    header = ("text", "a", "b", "c") if multilabel else HEADER
    for split in range(6):
        texts = [" ".join(rng.choices(FILLER, k=8)) for _ in range(100)]
        rows = [(text, *(rng.randint(0, 1) for _ in header[1:])) for text in texts]
        path = write_csv(tmp_path / f"{split}.csv", [header, *rows])
        settings = [f"blend={blend}", "recipe.batch_size=90", "trainer.max_epochs=25", "recipe.optimizer=adam"]
        run = train(tmp_path / str(split), "dataset=custom", f"dataset.train={path}", *settings, "recipe.lr=0.03")
        reported.append(run.result["val_error"])
        best_seen.append(min(error for _, error in run.metric("val/error")))
    assert np.mean(reported) > max(np.mean(best_seen) + 7, 33 if multilabel else 42)


def test_many_labels_and_rows_are_fitted_within_bounds(tmp_path, monkeypatch):
    rows = [
        (f"part{row % 40} item{row % 40} {FILLER[row % 7]} {FILLER[row % 9]}", f"c{row % 40}") for row in range(1200)
    ]
    path = write_csv(tmp_path / "a.csv", [HEADER, *rows])
    monkeypatch.setattr(features, "_MOST_CELLS", 41 * 240)
    monkeypatch.setattr(svm, "_MOST_ENTRIES", 1)
    monkeypatch.setattr(linear_fit, "_MOST_TOKENS", 3000)
    monkeypatch.setattr("dpcnn.training.datamodule._MOST_VALIDATION_LOGITS", 40 * 50)
    sizes, fit = [], svm.LinearSVC.fit
    monkeypatch.setattr(
        svm.LinearSVC, "fit", lambda self, rows, *rest: sizes.append(rows.shape[0]) or fit(self, rows, *rest)
    )
    run = train(tmp_path / "run", "dataset=custom", f"dataset.train={path}", "baseline=true", "trainer.max_steps=1")
    assert max(sizes) == 100
    assert run.weights["blend.linear.table"].numel() <= 41 * 240
    assert run.result["baseline"]["train_rows"] == 750
    assert run.result["val"]["rows"] == run.result["val_rows"] == 120
    assert run.result["val_error"] < 50


def test_no_one_off_token_is_in_a_blended_model(tmp_path, topics):
    with (topics / "train.csv").open() as file:
        rows = [
            *csv.reader(file),
            ("my pin is xq7kz9q xq7kz9q soup", "food"),
            ("my pin is xq7kz9q xq7kz9q soup", "food"),
        ]
    path = write_csv(tmp_path / "a.csv", rows)
    files = ["dataset=custom", f"dataset.train={path}", f"dataset.val={topics / 'test.csv'}"]
    model = Classifier.load(train(tmp_path / "run", *files, "baseline=true", "trainer.max_steps=1").model)
    np.testing.assert_array_equal(model.predict_proba(["xq7kz9q"]), model.predict_proba([""]))
