from dataclasses import replace

import numpy as np
import pytest
import torch
from reference import key_of, make_documents, make_network, pack
from safetensors.torch import load_file
from support import FILLER, TOPICS, dpcnn, refusal, tiny_encoder, train, write_csv, write_topics

from dpcnn import Classifier
from dpcnn.model.architecture import TvView
from dpcnn.model.compute import PORTABLE
from dpcnn.model.frozen import FrozenInputs, tv_activation
from dpcnn.model.packed.layout import Layout
from dpcnn.pretrained.settings import TvSettings
from dpcnn.pretrained.tv import GROUP, Strips, TvModule, TvText, tv_loss

TV = ["tv=paper", "tv.dim=4", "tv.sizes=[5]", "tv.min_count=2", "tv.epochs=2", "trainer.max_steps=2"]


def test_the_tv_loss_is_its_dense_formula():
    torch.manual_seed(0)
    spans, regions, words = 2 * GROUP, 3, 9
    embedded, outputs = torch.rand(spans, regions, 5, requires_grad=True), torch.randn(words, 6, requires_grad=True)
    ids, belongs = torch.randint(words, (spans, 7)), (torch.rand(spans, regions, 7) > 0.5).float()  # with repeats
    belongs[7, 1] = 0

    y = (belongs @ torch.eye(words)[ids] > 0).float()
    y[..., 0] = 0
    alpha, counted = y.clone(), y.any(2)
    for span, region in counted.nonzero():
        for other in range(span - span % GROUP, span - span % GROUP + GROUP):
            alpha[span, region] += 0.2 * y[other, region] * (1 - y[span, region])
    p = embedded @ outputs[:, :-1].T + outputs[:, -1]
    expected = 0.5 * (alpha * (p - y) ** 2).sum() / counted.sum()
    found = tv_loss(embedded, Strips.of(ids, belongs), outputs)

    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, (embedded, outputs)) for loss in (found, expected)))


@pytest.mark.parametrize(
    ("view", "centre", "bag", "targets"),
    [
        (TvView(5, "words"), 8, {7, 8, 9, 10, 11}, {2, 4, 5, 6, 20 + 12, 20 + 13}),  # 3 is a stop word
        (TvView(9, "words"), 8, set(range(5, 14)), {1, 2, 4}),
        (TvView(5, "words"), 13, {14, 15, 16}, {20 + 17}),  # the second document
        (TvView(5, "ngrams"), 8, {1, 3}, {2, 4, 5, 6, 32, 33}),
        (TvView(5, "ngrams"), 2, set(), set()),  # an empty input
    ],
)
def test_a_regions_input_and_target(view, centre, bag, targets):
    keys = torch.tensor([0, *map(key_of, [(7, 8), (11, 12), (9, 10, 11)])])
    text = TvText(
        torch.arange(1, 18).int(), torch.tensor([0, 13, 17]), torch.arange(21) * (torch.arange(21) != 3), 20, keys
    )
    numbers = {"dim": 2, "epochs": 1, "words": 20, "ngrams": 9, "min_count": 1, "batch_size": 6, "lr": 1, "seed": 0}
    settings = TvSettings(name="", sizes=[], inputs=[], max_regions=None, span=1, **numbers)
    for span, region in [(1, 0), (3, 2), (4, 1)]:
        found = TvModule(view, text, replace(settings, span=span)).spans_at(torch.tensor([centre - region]))
        assert [set(own.ids[0, own.shares[0, region] > 0].tolist()) for own in found] == [bag, targets]


@pytest.mark.parametrize("view", [TvView(5, "words"), TvView(9, "ngrams"), TvView(1, "ngrams")])
def test_pretraining_embeds_a_region_as_the_network_will(view):
    network, documents = make_network(frozen=True), make_documents([1, 2, 30, 3, 12])
    ids, lengths = pack(documents)
    text = TvText(ids.int(), torch.tensor([0, *lengths.cumsum(0)]), torch.arange(12), 10, network.frozen.ngram_keys)
    numbers = {"dim": 4, "epochs": 1, "words": 10, "ngrams": 9, "min_count": 1, "batch_size": 6, "lr": 1, "seed": 0}
    module = TvModule(view, text, TvSettings(name="", sizes=[], inputs=[], max_regions=None, span=8, **numbers))
    inputs, _ = module.spans_at(torch.arange(0, 48, 8))
    found = tv_activation(inputs.shares @ (100 * module.table.data)[inputs.ids]).flatten(0, 1)

    tables = {f"{view}-table": 100 * module.table.data, f"{view}-bias": module.bias.data}
    frozen = FrozenInputs([view], tables | {"tv_ids": torch.arange(12), "ngram_keys": text.ngram_keys})
    layout = Layout(lengths, 1, len(ids), static=True)
    torch.testing.assert_close(found, frozen(layout.spread(ids), layout, PORTABLE)[layout.live[0]])


def test_tv_is_trained_once_and_stays_frozen(tmp_path, data, empty_cache, capsys):
    first = train(tmp_path / "first", *data, *TV)
    assert capsys.readouterr().err.count("it will be cached") == 2
    other_test = write_csv(tmp_path / "test.csv", [("text", "label"), ("unseen words here", "food")])
    second = train(tmp_path / "second", *data, *TV, "seed=1", "model.depth=3", f"dataset.test={other_test}")
    assert "it will be cached" not in capsys.readouterr().err

    cached = {name: table for path in empty_cache.glob("tv/*/*.safetensors") for name, table in load_file(path).items()}
    assert len(cached) == 4
    for name, table in cached.items():
        assert torch.equal(first.weights[f"frozen.{name}"], table)
        assert torch.equal(second.weights[f"frozen.{name}"], table)
    train(tmp_path / "third", *data, *TV, "tv.lr=0.01")
    assert capsys.readouterr().err.count("it will be cached") == 2


def test_unlabelled_text_enters_and_held_out_text_does_not(tmp_path, topics):
    held = write_csv(tmp_path / "held.csv", [("text", "label"), *[("secret words", "food")] * 5])
    (tmp_path / "more.txt").write_text("a novel, extra line\none more novel\nSecret words\n")
    files = [
        f"dataset.train={topics / 'train.csv'}",
        f"dataset.val={held}",
        f"dataset.unlabeled={tmp_path / 'more.txt'}",
    ]
    model = Classifier.load(train(tmp_path / "run", "dataset=custom", *files, *TV).model)
    assert model.vocabulary.lookup(["novel"])[0] > model.network.architecture.vocabulary_size
    assert "secret" not in model.vocabulary.words


def test_tv_learns_which_words_keep_company(tmp_path, capsys):
    texts = write_topics(tmp_path / "a.csv", 9, 0)
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(words, 6)) for words in TOPICS.values() for _ in range(40)]
    (tmp_path / "more.txt").write_text("\n".join(lines))
    (tmp_path / "words.txt").write_text("\n".join(word for words in TOPICS.values() for word in words))
    settings = ["tv.sizes=[1]", "tv.inputs=[words]", "tv.dim=16", "tv.epochs=40", "tv.batch_size=120", "tv.lr=0.02"]
    files = ["dataset=custom", f"dataset.train={texts}", f"dataset.unlabeled={tmp_path / 'more.txt'}"]
    run = train(tmp_path / "run", *files, *TV, *settings)
    capsys.readouterr()
    dpcnn("neighbors", run.model, "Goal", "--corpus", tmp_path / "words.txt", "--top-k", 4)
    found = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert found[0] == ["1.000", "goal"]
    assert {word for _, word in found} == set(TOPICS["sport"])


def test_neighbors_names_what_is_missing(run, full_run, topics, capsys):
    corpus = ["--corpus", topics / "test.csv"]
    assert "tv=paper" in refusal(capsys, "neighbors", run.model, "goal", *corpus)
    assert "knows no word" in refusal(capsys, "neighbors", full_run.model, "zzqx", *corpus)
    assert "'9-ngrams'" in refusal(capsys, "neighbors", full_run.model, "goal", "--embedding", "7", *corpus)


def test_word_vectors_reach_words_that_training_never_saw(full_run):
    model = Classifier.load(full_run.model)
    unknown, striker, stew = model.predict_proba(["zzqx zzqx", "striker striker", "stew stew"])
    assert model.labels[np.argmax(striker / unknown)] == "sport"
    assert model.labels[np.argmax(stew / unknown)] == "food"
    frozen = model.network.frozen
    vectors = frozen.vectors[frozen.vector_ids[model.vocabulary.lookup(["soup", "stew", "coach"])]]
    torch.testing.assert_close(vectors / vectors[0, 1], torch.tensor([[0, 1, 0], [0, 0.9, 0.1], [0, 0, 0]]))


def test_an_encoder_is_distilled_once(tmp_path, data, monkeypatch):
    tiny_encoder(tmp_path / "encoder", [*FILLER, "goal", "so", "##up", "umpire"])
    settings = [
        *data,
        "vectors=encoder",
        f"vectors.model={tmp_path / 'encoder'}",
        "vectors.dim=4",
        "trainer.max_steps=1",
    ]
    model = Classifier.load(train(tmp_path / "run", *settings).model)
    assert "umpire" in model.vocabulary.words
    assert not {"up", "##up", "[pad]"} & set(model.vocabulary.words)
    torch.testing.assert_close(model.network.frozen.vectors.norm(dim=1)[1:], torch.ones(len(model.vocabulary) - 1))

    monkeypatch.setattr("dpcnn.pretrained.inputs.distil", None)
    assert torch.equal(train(tmp_path / "again", *settings).weights["frozen.vectors"], model.network.frozen.vectors)
