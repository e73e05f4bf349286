"""The shipped word list, and languages that an operator brings."""

import re
import shutil

import numpy as np
import pytest

from bonavox import Authenticator, ModelError, Reason, Settings
from bonavox.challenge.language import load_language
from support import ANSWER, rig


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(load_language().folder, tmp_path / "own")


def distance(first, second):
    row = list(range(len(second) + 1))
    for done, one in enumerate(first, 1):
        above, row = row, [done]
        for at, other in enumerate(second):
            row.append(min(row[-1] + 1, above[at + 1] + 1, above[at] + (one != other)))
    return row[-1]


def test_the_words_are_many_long_and_three_phones_apart():
    english = load_language()
    assert len(english.words) > 2000
    assert all(re.fullmatch("[a-z]{1,12}", word) for word in english.words)
    ways = [(word, way) for word in english.words for way in english.pronunciations(word)]
    counts = np.array([np.bincount(way, minlength=40) for _, way in ways], np.int8)
    lengths = counts.sum(axis=1)
    assert lengths.min() >= 6
    for index, (word, way) in enumerate(ways):
        # Each phone that two words do not share takes an edit.
        unshared = np.maximum(lengths, len(way)) - np.minimum(counts, counts[index]).sum(axis=1)
        for other, its_way in (ways[near] for near in np.flatnonzero(unshared[:index] < 3)):
            assert word == other or distance(way, its_way) >= 3, (word, other)


def test_another_language_is_only_a_folder(caller, folder):
    """English sounds under other spellings, saved as Windows would."""
    words = [f"ü{word}" for word in load_language().words]
    lines = (folder / "lexicon.dict").read_text().splitlines()
    (folder / "lexicon.dict").write_text("".join(f"ü{line}\r\n" for line in lines), "utf-8-sig")
    (folder / "words.list").write_text("\r\n".join(words).upper() + "\r\n\r\n", "utf-8-sig")
    with Authenticator(Settings(language=str(folder)), clock=caller.clock) as auth:
        challenge = auth.challenge("caller")
        assert set(challenge.prompt.split()) < set(words)
        rig(auth, "ütwo üsix üeight üthree üeight üzero ütwo")
        assert Reason.WORDS_MATCH in auth.verify("caller", ANSWER, challenge=challenge).reasons


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("words.list", lambda text: text[:500] * 50, "It needs 1000"),
        ("words.list", lambda text: text + b"qqq", "lacks the word 'qqq'"),
        ("words.list", lambda text: text.decode().encode("utf-16"), "not text in UTF-8"),
        ("language.json", lambda text: text.replace(b'"AA"', b'"A"'), "does not list"),
        ("language.json", lambda text: text.replace(b'"ZH"', b'"ZH", "X"'), "and 40 phones"),
        ("language.json", lambda text: text.replace(b"limits", b"limit"), "limits: Field required"),
        ("network.onnx", lambda content: content[:1000], "missing or damaged"),
    ],
)
def test_a_faulty_language_names_its_fault(folder, name, change, message):
    (folder / name).write_bytes(change((folder / name).read_bytes()))

    def use(language):
        return language.words, language.hear(np.zeros(16_000, np.float32))

    with pytest.raises(ModelError, match=message):
        use(load_language(str(folder)))


def test_an_unknown_language_lists_the_shipped_ones():
    with pytest.raises(ModelError, match="These are: en"):
        load_language("fr")
