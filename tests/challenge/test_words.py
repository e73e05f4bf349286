"""The word check, on real speech."""

import random
from functools import cache
from itertools import groupby, product

import numpy as np
import pytest

from bonavox.audio import SAMPLE_RATE, Recording, find_speech
from bonavox.challenge.alignment import BLANK, Frames, align
from bonavox.challenge.language import load_language
from bonavox.challenge.words import check_words, read_prompt, says_prompt
from support import ANSWER, ANSWER_DIGITS, ANSWER_WORDS, CALLER_ENROLLMENT, sample

SENTENCE = sample("stranger-2")
PHRASE = "he might have been made still more respectable than he was"
either_kind = pytest.mark.parametrize("prompt", [ANSWER_WORDS, ANSWER_DIGITS])


@cache
def speech(*files):
    return np.concatenate([find_speech(Recording.load(file).mono()).samples for file in files])


@cache
def heard(*files):
    return load_language().hear(speech(*files))


def passes(frames, prompt):
    return says_prompt(read_prompt(frames, prompt, load_language()))


def test_a_phrase_is_found_and_the_words_before_it_are_cut_off():
    words = check_words(speech(SENTENCE), PHRASE)
    assert says_prompt(words)
    assert 1.5 < words.stretch.start / SAMPLE_RATE < 3


@pytest.mark.parametrize("place", [0, 2, 4])
def test_one_wrong_word_fails_wherever_it_is(place):
    said = ["made", "still", "more", "respectable", "than"]
    assert passes(heard(SENTENCE), " ".join(said))
    others = random.Random(place).sample(load_language().words, 15)
    prompts = [" ".join([*said[:place], other, *said[place + 1 :]]) for other in others]
    assert sum(passes(heard(SENTENCE), prompt) for prompt in prompts) <= 1


@pytest.mark.parametrize(
    "prompt",
    [
        "he might have been umbrella made still more respectable",
        "respectable more still made",
        "had he married respectable than he was",
    ],
    ids=["a word was left out", "another order", "other speech between"],
)
def test_the_right_words_must_come_alone_and_in_order(prompt):
    assert not passes(heard(SENTENCE), prompt)


def test_a_slip_between_two_words_is_forgiven():
    assert passes(heard(SENTENCE), PHRASE.replace("still ", ""))


def test_long_speech_answers_no_random_prompt():
    rng, words = random.Random(0), load_language().words
    frames = heard(sample("stranger-1"), SENTENCE, *CALLER_ENROLLMENT)
    assert not any(passes(frames, " ".join(rng.sample(words, 6))) for _ in range(10))


@pytest.mark.parametrize("prompt", ["2683902", "268380", "26838021", "268802", "7105914"])
def test_a_wrong_missing_or_extra_digit_fails(prompt):
    assert not passes(heard(ANSWER), " ".join(prompt))


def test_saying_many_digits_does_not_pass():
    assert not passes(heard(*CALLER_ENROLLMENT, ANSWER), ANSWER_DIGITS)


@either_kind
def test_no_other_voice_fits_between_the_words(prompt):
    said = speech(ANSWER)
    inserted = np.insert(said, len(said) // 2, speech(sample("neighbour-1"))[:32_000])
    assert not says_prompt(check_words(inserted, prompt))


@either_kind
def test_nor_does_sound_in_which_no_phone_is_heard(prompt):
    frames = heard(ANSWER)
    blank = frames[frames[:, BLANK].argmax()]
    assert passes(np.insert(frames, [len(frames) // 2] * 50, blank, axis=0), prompt)
    assert not passes(np.insert(frames, [len(frames) // 2] * 600, blank, axis=0), prompt)


@either_kind
def test_an_answer_that_is_too_long_or_too_short_fails(prompt):
    assert not says_prompt(check_words(np.pad(speech(ANSWER), (0, 30 * SAMPLE_RATE)), prompt))
    for length in (0, 4000):
        assert not says_prompt(check_words(speech(ANSWER)[:length], prompt))


@pytest.mark.parametrize("seed", range(5))
def test_the_alignment_is_the_best_of_all_paths(seed):
    scores = np.random.default_rng(seed).normal(size=(6, 5))
    outside, best = 4, -np.inf
    for path in product(range(5), repeat=len(scores)):
        runs = "".join(str(column) for column, _ in groupby(path)).strip(str(outside))
        if runs == runs.strip(str(BLANK)) and runs.replace(str(BLANK), "") in ("123", "13"):
            said = [frame for frame, column in enumerate(path) if column != outside]
            if (total := scores[range(len(scores)), path].sum()) > best:
                best, extent = total, (said[0], said[-1] + 1)
    total, places = align(Frames(scores), [[[1, 2], [1]], [[3]]])
    assert total == pytest.approx(best, abs=1e-4)
    assert (places[0].start, places[-1].stop) == extent
