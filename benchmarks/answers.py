"""Stand-ins for answers to a challenge, since no corpus reads our prompts."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.machinery import SourceFileLoader
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np
from common import grouped, load, manifest, speech_table

from bonavox import Settings
from bonavox.audio import SAMPLE_RATE, Recording, find_speech
from bonavox.audio.background import background
from bonavox.challenge.alignment import align
from bonavox.challenge.language import load_language
from bonavox.challenge.words import FRAME_SAMPLES, read_prompt, relative_frames, says_prompt
from bonavox.lab.data.codecs import WAV

SETTINGS = Settings()
LANGUAGE = load_language(SETTINGS.language)
DIGITS = {name: digit for digit, names in LANGUAGE.digits.items() for name in names}
# The shortest words of the list have as many.
LONG_PHONES = 6


@dataclass(frozen=True, eq=False)
class Answer:
    words: list[str]
    samples: np.ndarray
    speaker: str = ""


@cache
def speech_of(answer):
    speech = find_speech(answer.samples)
    return speech.without(background(speech)).samples


@cache
def heard(answer):
    return LANGUAGE.hear(speech_of(answer))


def passes(answer, words=None):
    prompt = " ".join(words or answer.words)
    return says_prompt(read_prompt(heard(answer), prompt, LANGUAGE))


def words_of(row):
    return re.findall(r"[a-z']+|\d", row["text"].lower())


def readable(given, name, corpus):
    """The rows with a text, all of which the dictionary has."""
    listed = manifest(given, name, corpus)
    return [row for row in listed if words_of(row) and all(map(LANGUAGE.knows, words_of(row)))]


def read(listed):
    return [Answer(words_of(row), load(row), row["speaker"]) for row in listed]


def digit_strings(given, folder):
    listed = [row for row in speech_table(given, "files.tsv") if row["path"].startswith(folder)]
    return listed, [Answer([DIGITS[w] for w in a.words], a.samples) for a in read(listed)]


def is_long(word):
    return min(map(len, LANGUAGE.pronunciations(word))) >= LONG_PHONES


def richest_in_long_words(listed, count):
    """For each speaker, the shortest way to so many long words."""
    for own in grouped(listed, "speaker").values():
        long = [sum(map(is_long, words_of(row))) for row in own]
        order = np.argsort([-n / float(row["seconds"]) for n, row in zip(long, own, strict=True)])
        enough = np.searchsorted(np.cumsum(np.take(long, order)), count) + 1
        yield from (own[index] for index in order[:enough])


def cut_words(answer):
    """Each word with its samples, cut halfway between its neighbours."""
    # No speech may be left outside the words, since they are all that was said.
    frames = relative_frames(heard(answer), outside_cost=100)
    places = align(frames, [LANGUAGE.pronunciations(word) for word in answer.words])[1]
    cuts = [0, *((a.stop + b.start) // 2 * FRAME_SAMPLES for a, b in pairwise(places)), None]
    pieces = [speech_of(answer)[start:stop] for start, stop in pairwise(cuts)]
    return list(zip(answer.words, pieces, strict=True)) if places else []


def joined(sources):
    """Answers made of the long words in these, each used once, in their order."""
    pieces = [piece for source in sources for piece in cut_words(source) if is_long(piece[0])]
    size = SETTINGS.challenge_words
    groups = (pieces[at : at + size] for at in range(0, len(pieces) - size + 1, size))
    return [
        Answer([word for word, _ in group], np.concatenate([samples for _, samples in group]))
        for group in groups
    ]


def through(given, channel, answers):
    """The answers after a channel of the scorecard, to which they go as one recording."""
    if channel == "clean":
        return answers
    scorecard = ModuleType("scorecard")
    scorecard.__file__ = str(given.shared / "corpora/scorecard")
    SourceFileLoader("scorecard", scorecard.__file__).exec_module(scorecard)
    parts = [np.pad(a.samples / np.abs(a.samples).max() / 2, SAMPLE_RATE // 8) for a in answers]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "all.wav").write_bytes(WAV.encode(np.concatenate(parts)))
        (copy,) = scorecard.through(channel, folder, folder, ["all.wav"]).values()
        after = np.split(Recording.load(copy).mono(), np.cumsum(list(map(len, parts)))[:-1])
    return [Answer(answer.words, samples) for answer, samples in zip(answers, after, strict=True)]
