"""Check that speech says a prompt's words and no others, and find where it does.

Transcripts are never compared, since one doubtful sound would then fail an honest answer. The
prompt is scored against the best free reading of the same speech. That leaves room for an accent,
in which one wrong word could hide, so each word must also beat nearly all rivals for its place.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bonavox._common.arrays import Floats, Seconds
from bonavox.audio import SAMPLE_RATE
from bonavox.challenge.alignment import BLANK, Frames, Place, Word, align, free_total
from bonavox.challenge.language import Language, load_language

MAX_ANSWER_SECONDS = 30
FRAME_SAMPLES = SAMPLE_RATE // 50
# What a frame of other speech costs, so that a digit or a word is read as one where it can be.
_COST_OUTSIDE_DIGITS, _COST_OUTSIDE_WORDS = 2.5, 0.5
# Without this credit for each phone, short rivals would win wherever the speech is unclear.
_PHONE_CREDIT = 3.0
# How far a rival may reach into the next word, and beyond the first or last one.
_OVERLAP_FRAMES, _REACH_FRAMES = 10, 40
_MARGIN_FRAMES = 12
# A slower answer leaves room between its words for someone else's voice.
_MAX_SECONDS_PER_DIGIT, _MAX_SECONDS_PER_WORD = 1.25, 1.75


@dataclass(frozen=True)
class Words:
    """How well speech says a prompt. Each measure is a share of its limit, so up to 1 passes."""

    shortfall: float
    """How much better the speech reads as anything else."""
    worst_word: float
    """How much better others fit, in the place of the word that is most in doubt."""
    duration: float
    stretch: slice
    """The samples that say the prompt, without a word before or after it."""


_UNREAD = Words(math.inf, math.inf, math.inf, slice(0, 0))


def says_prompt(words: Words) -> bool:
    return all(share <= 1 for share in (words.shortfall, words.worst_word, words.duration))


def check_words(samples: Floats, prompt: str, language: Language | None = None) -> Words:
    """Check 16 kHz speech, from which the pauses were removed, against words or digits."""
    if len(samples) > MAX_ANSWER_SECONDS * SAMPLE_RATE:
        return _UNREAD
    language = language or load_language()
    return read_prompt(language.hear(samples), prompt, language)


def read_prompt(heard: Floats, prompt: str, language: Language) -> Words:
    """Check the [frames, phones] that `language.hear` gave against a prompt."""
    digits = prompt.replace(" ", "")
    if digits.isdecimal():
        return _read_digits(heard, digits, language)
    return _read_words(heard, prompt.split(), language)


def relative_frames(heard: Floats, outside_cost: float = _COST_OUTSIDE_WORDS) -> Frames:
    """Score each phone against its frame's best, so that free phones total zero."""
    scores = heard - heard.max(axis=1, keepdims=True)
    other = scores[:, BLANK + 1 :].max(axis=1) - outside_cost
    return Frames(np.column_stack([scores, np.maximum(scores[:, BLANK], other)]))


def _read_digits(heard: Floats, digits: str, language: Language) -> Words:
    """Digits are few, so the free reading is made of them."""
    frames = relative_frames(heard, _COST_OUTSIDE_DIGITS)
    total, places = align(frames, [language.pronunciations(digit) for digit in digits])
    if not places:
        return _UNREAD
    every = [way for digit in language.digits for way in language.pronunciations(digit)]
    corrected = max(_best_corrected(frames, every, place) for place in places)
    return Words(
        (free_total(frames, every) - total) / language.limits.digits_shortfall,
        (corrected - total) / language.limits.digit_shortfall,
        *_extent(places, len(heard), _MAX_SECONDS_PER_DIGIT),
    )


def _best_corrected(frames: Frames, digits: Word, place: Place) -> float:
    """The best total with no digit, any one or any two in this place."""
    one = frames.say(place.before, digits).max(axis=0)
    two = frames.say(frames.pause(one), digits).max(axis=0)
    return float((np.max([place.before, one, two], axis=0) + place.after).max())


def _read_words(heard: Floats, prompt: list[str], language: Language) -> Words:
    frames, words = relative_frames(heard), [language.pronunciations(word) for word in prompt]
    total, places = align(frames, words)
    if not places:
        return _UNREAD
    # Speech outside the words is cut off, so it is not held against them.
    outside = frames.outside()
    inside = total - outside[places[0].start] - (outside[-1] - outside[places[-1].stop])
    allowed = language.limits.phone_shortfall * sum(len(word[0]) for word in words)
    if (shortfall := float(-inside / allowed)) > 1:
        return replace(_UNREAD, shortfall=shortfall)
    firsts = [places[0].start - _REACH_FRAMES, *(p.stop - _OVERLAP_FRAMES for p in places[:-1])]
    stops = [*(p.start + _OVERLAP_FRAMES for p in places[1:]), places[-1].stop + _REACH_FRAMES]
    ahead = max(
        _share_ahead(frames, word, language.rivals, place, max(0, first), stop)
        for word, place, first, stop in zip(words, places, firsts, stops, strict=True)
    )
    extent = _extent(places, len(heard), _MAX_SECONDS_PER_WORD)
    return Words(shortfall, ahead / language.limits.rivals_ahead, *extent)


def _share_ahead(
    frames: Frames, word: Word, rivals: Word, place: Place, first: int, stop: int
) -> float:
    """The share of rivals with which, in this word's place, the prompt would read better."""
    window, candidates = slice(first, stop + 1), [*word, *rivals]
    totals = Frames(frames.scores[first:stop]).say(place.before[window], candidates)
    credits = _PHONE_CREDIT * np.array([len(phones) for phones in candidates])
    fits = (totals + place.after[window]).max(axis=1) + credits
    return float(np.mean(fits[len(word) :] > fits[: len(word)].max()))


def _extent(places: list[Place], frame_count: int, longest: Seconds) -> tuple[float, slice]:
    """The words' duration, as a share of the longest for so many, and their samples."""
    first = max(0, places[0].start - _MARGIN_FRAMES) * FRAME_SAMPLES
    stop = min(frame_count, places[-1].stop + _MARGIN_FRAMES) * FRAME_SAMPLES
    return (stop - first) / SAMPLE_RATE / (longest * len(places)), slice(first, stop)
