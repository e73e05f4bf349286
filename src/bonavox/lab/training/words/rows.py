"""Draw rows of damaged speech to train on, with the phones that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bonavox._common.arrays import Floats, Integers
from bonavox.challenge.language import Language
from bonavox.errors import InputError
from bonavox.lab.data.acoustics import Acoustics
from bonavox.lab.data.processing import change_speed
from bonavox.lab.data.speech import SpeechCache

_SHARES = {"digits": 0.15, "sentences": 0.75, "words": 0.1}


@dataclass(frozen=True)
class _Pool:
    """The clips of one kind."""

    clips: Integers
    weights: Floats


class Rows:
    def __init__(
        self, speech: SpeechCache, texts: Sequence[str], language: Language, acoustics: Acoustics
    ) -> None:
        """A clip is left out if the dictionary lacks one of its words."""
        self._speech, self._acoustics = speech, acoustics
        self._phones: dict[int, list[int]] = {}
        kinds: dict[str, list[int]] = {}
        digits = {*language.digits, *(names[0] for names in language.digits.values())}
        for index, text in enumerate(texts):
            words = [word.strip('.,?!;:"') for word in text.lower().split()]
            if words and all(map(language.knows, words)):
                self._phones[index] = [p for w in words for p in language.pronunciations(w)[0]]
                kinds.setdefault(_kind(words, digits), []).append(index)
        if not kinds:
            raise InputError("No training clip says only words of the language's dictionary.")
        self._pools = {kind: self._pool(kind, clips) for kind, clips in kinds.items()}

    def draw(self, length: int, rng: Generator) -> tuple[Floats, list[int]]:
        """`length` samples of whole clips of one kind, one after another, filled up with digits."""
        speed = float(np.exp(rng.uniform(-0.15, 0.2)))
        room, phones = int(length * speed), []
        row = np.zeros(room, np.float32)
        shares = np.array([_SHARES[kind] for kind in self._pools])
        for kind in (rng.choice(list(self._pools), p=shares / shares.sum()), "digits"):
            while (index := self._fitting_clip(kind, room, rng)) is not None:
                samples = self._speech[index]
                row[-room:][: len(samples)] = samples
                phones += self._phones[index]
                room -= len(samples)
        row = np.resize(change_speed(row, speed), length)
        row += rng.normal(0, 1e-4, length).astype(np.float32)
        return self._acoustics.degrade(row, rng), phones

    def _pool(self, kind: str, clips: list[int]) -> _Pool:
        # Some words are said hundreds of times, and are drawn less often for it.
        texts = [str(self._phones[index]) for index in clips]
        _, which, counts = np.unique(texts, return_inverse=True, return_counts=True)
        rarity = counts[which] ** (-1.0 if kind == "digits" else -0.7)
        return _Pool(np.array(clips), rarity * self._speech.lengths[clips])

    def _fitting_clip(self, kind: str, room: int, rng: Generator) -> int | None:
        if (pool := self._pools.get(kind)) is None:
            return None
        chances = pool.weights * (self._speech.lengths[pool.clips] <= room)
        return int(rng.choice(pool.clips, p=chances / chances.sum())) if chances.any() else None


def _kind(words: Sequence[str], digits: set[str]) -> str:
    if digits.issuperset(words):
        return "digits"
    return "sentences" if len(words) > 1 else "words"
