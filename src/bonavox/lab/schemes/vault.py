"""The multiple-choice voice vault: each answer's voice model hides among three decoys."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Self

import numpy as np

from bonavox._common.arrays import Floats
from bonavox.challenge.language import load_language
from bonavox.challenge.words import check_words, says_prompt
from bonavox.policy.challenges import random_words
from bonavox.store.sealing import new_key, seal, unseal

_PROMPT_WORDS = 6


def password_key(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=1, dklen=32)


def make_vault(key: bytes, answers: Floats, decoys: Sequence[Floats]) -> list[list[bytes]]:
    """Hide the user's models among decoys, on the device.

    Each decoy is one person who answers every question, as the user does.
    With unrelated decoys, a thief of the keys would pick the one voice that stays the same.
    """
    return [
        [seal(key, model.astype("<f4").tobytes(), "model") for model in models]
        for models in zip(answers, *decoys, strict=True)
    ]


@dataclass(frozen=True)
class Quiz:
    questions: list[list[bytes]]
    prompt: str
    """Fresh words, against a replay of the answers."""


@dataclass
class VaultServer:
    """Holds a vault, and quizzes the device on it.

    It cannot open a model. It gives one verdict for all questions, and one for each quiz.
    """

    sealed: list[list[bytes]]
    key: bytes = field(repr=False)
    _expected: list[int] | None = field(default=None, repr=False)

    @classmethod
    def keep(cls, vault: list[list[bytes]]) -> Self:
        key = new_key()
        return cls([[seal(key, model, "vault") for model in models] for models in vault], key)

    def quiz(self, channel_key: bytes) -> Quiz:
        """Shuffled and encrypted afresh, so that one quiz says nothing about the next."""
        orders = [
            secrets.SystemRandom().sample(range(len(models)), len(models)) for models in self.sealed
        ]
        self._expected = [order.index(0) for order in orders]
        questions = [
            [seal(channel_key, unseal(self.key, models[at], "vault"), "quiz") for at in order]
            for models, order in zip(self.sealed, orders, strict=True)
        ]
        return Quiz(questions, random_words(_PROMPT_WORDS, load_language()))

    def verdict(self, choices: list[int]) -> bool:
        expected, self._expected = self._expected, None
        return expected is not None and choices == expected


def open_quiz(quiz: Quiz, key: bytes, channel_key: bytes) -> Floats:
    """Open the models of a quiz, as [questions, choices, values]."""
    return np.array(
        [
            [
                np.frombuffer(unseal(key, unseal(channel_key, model, "quiz"), "model"), "<f4")
                for model in models
            ]
            for models in quiz.questions
        ]
    )


def choose(models: Floats, answers: Floats) -> list[int]:
    chosen: list[int] = np.einsum("qcv,qv->qc", models, answers).argmax(axis=1).tolist()
    return chosen


def is_live(
    quiz: Quiz, models: Floats, choices: list[int], speech: Floats, embedding: Floats
) -> bool:
    """Check on the device that the fresh words are said, in the voice that the answers picked."""
    own = choose(models, np.tile(embedding, (len(models), 1)))
    return bool(np.mean(np.equal(own, choices)) > 0.5) and says_prompt(
        check_words(speech, quiz.prompt)
    )


def most_consistent(models: Floats) -> list[int]:
    """The attack of one who holds the keys: the choices that sound most like one person."""
    tries = np.array(list(product(range(models.shape[1]), repeat=len(models))))
    sums = models[np.arange(len(models)), tries].sum(axis=1)
    best: list[int] = tries[np.linalg.norm(sums, axis=1).argmax()].tolist()
    return best
