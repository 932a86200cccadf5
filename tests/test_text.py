import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import key_of

from dpcnn.text import ngrams
from dpcnn.text.documents import Documents
from dpcnn.text.keys import keys_of
from dpcnn.text.stop_words import is_stop_word
from dpcnn.text.tokenizer import MAX_TOKENS, BadTextError, join_tokens, tokenize
from dpcnn.text.vocabulary import Vocabulary, most_frequent


def tokens_of(text):
    return tokenize([text]).as_lists()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He'll pay $12.50, won't he?", "he 'll pay $ 12.50 , won 't he ?"),
        ("It’s 1,000.5 in 2004.", "it 's 1,000.5 in 2004 ."),
        ("'so' o'clock", "' so ' o ' clock"),
        ("zho1ng guo2 | x", "zho1ng guo2 | x"),
        ("今天股市大涨5%，A股", "今 天 股 市 大 涨 5 % , a 股"),
        ("CAFE\u0301 café", "café café"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
        ("\ufeffsoft\xadware\u200bnext\xa0ＡＢ\x00c", "software next ab c"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
        ("น้ำดี ok", "น้ํ า ดี ok"),
        ("ສະບາຍ ខ្មែរ မြန်", "ສ ະ ບ າ ຍ ខ្ មែ រ မြ န်"),
        ("これはｺｰﾋｰだtea", "こ れ は コ ー ヒ ー だ tea"),
        ("good👍❤️!", "good 👍 ❤ !"),
    ],
)
def test_tokens(text, expected):
    assert tokens_of(text) == expected.split()


def test_an_empty_text_has_one_unknown_position():
    documents = Vocabulary(["a"]).encode_tokens(tokenize(["", "a b", " \n\u200b", ""]))
    assert documents.ids.tolist() == [0, 1, 0, 0, 0]
    assert documents.lengths.tolist() == [1, 2, 1, 1]


@given(st.lists(st.text(max_size=30), max_size=6))
def test_texts_do_not_affect_each_other(texts):
    assert tokenize(texts).as_lists() == [tokens_of(text) for text in texts]


@given(st.text(st.characters(max_codepoint=127), max_size=40))
def test_ascii_is_split_the_same_beside_other_characters(text):
    assert tokens_of(text + "字") == [*filter(None, tokens_of(text)), "字"]
    assert "".join(tokens_of(text)) == "".join(letter for letter in text.lower() if " " < letter < "\x7f")


@given(st.text("aeé\u0301\u0308ßЖ한字 .'", max_size=20))
def test_composed_and_decomposed_text_are_one(text):
    assert tokens_of(unicodedata.normalize("NFD", text)) == tokens_of(unicodedata.normalize("NFC", text))


def test_version_1_reads_only_han_by_character():
    assert tokenize(["ดีมาก これは字"], 1).as_lists() == [["ดีมาก", "これは", "字"]]


TRICKY = "aZ19.,' stl_-\u0301\u0307İΣς’字กั้ำーｶﾞ\u200b\xad\x1c\xa0한\u1112\u1161\U0001fae9"


@given(st.lists(st.text(TRICKY) | st.text(), max_size=4), st.sampled_from([1, 2]))
def test_small_and_large_inputs_agree(texts, version):
    assert tokenize(texts, version).as_lists() == tokenize([*texts, "a " * 5000], version).as_lists()[:-1]


def test_a_texts_key_depends_on_its_tokens_alone():
    keys = keys_of(tokenize(["Red  wine", "wine red", "redwine", "red wine", "", "der wine"])).tolist()
    assert keys[0] == keys[3]
    assert len(set(keys)) == 5
    assert keys_of(tokenize(["other words first", "RED WINE"])).tolist()[1] == keys[0] == 9996798912101107594


def test_the_length_limit():
    assert tokenize(["a " * MAX_TOKENS]).lengths.tolist() == [MAX_TOKENS]
    with pytest.raises(BadTextError, match="Text 1 is over the limit of 1,000,000 tokens"):
        tokenize(["fine", "a," * MAX_TOKENS])


def test_joined_tokens_read_as_text():
    assert join_tokens(tokens_of("It's 股市 news")) == "it's 股市 news"
    assert join_tokens(tokens_of("ดีมาก ok")) == "ดีมาก ok"


def test_words_rank_by_count_and_then_spelling():
    words, counts = ["", "b", "a", "z", "unused"], np.array([9, 2, 2, 5, 0])
    assert most_frequent(words, counts, 10) == ["z", "a", "b"]
    assert most_frequent(words, counts, 2) == ["z", "a"]


def test_stop_words():
    assert is_stop_word(["", "the", ",", "goal", "'s", "not"]).tolist() == [True, True, True, False, True, False]


@given(
    st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=12), min_size=1, max_size=8),
    st.integers(1, 30),
    st.integers(1, 4),
    st.sampled_from([40, 1000]),
)
def test_ngram_counts_are_exact_in_any_number_of_passes(documents, limit, min_count, keys_per_pass):
    found = (tuple(ids[start : start + n]) for ids in documents for n in (1, 2, 3) for start in range(len(ids) - n + 1))
    counts = Counter(key_of(ngram) for ngram in found if 0 not in ngram)
    ranked = sorted((key for key in counts if counts[key] >= min_count), key=lambda key: (-counts[key], key))
    packed = Documents(np.concatenate(documents).astype(np.int32), np.array(list(map(len, documents))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "_KEYS_PER_PASS", keys_per_pass)
        assert ngrams.frequent_ngrams(packed, limit, min_count).tolist() == sorted(ranked[:limit])
