"""Choose speakers from the manifests, and simulate their calls and monologues."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from bonavox._common.arrays import Seconds
from bonavox.audio import SAMPLE_RATE
from bonavox.lab.data.conversations import Simulated, Talker, calls, monologues, talkers
from bonavox.lab.data.manifests import Clip
from bonavox.lab.data.speech import SpeechCache
from bonavox.lab.training.recipe import RecipeSettings

_USUAL_SECONDS, _LONG_SECONDS = 14, 50


class Recordings(RecipeSettings):
    manifests: list[str] = Field(min_length=1)
    left_out: list[str]
    """Corpora."""
    sessions: PositiveInt
    """How many of each speaker's sessions are used at most."""
    calls: PositiveInt
    min_caller_seconds: PositiveFloat
    call_seconds: PositiveFloat
    monologues: PositiveInt
    min_monologue_seconds: PositiveFloat
    long_monologues: NonNegativeInt = 0


def simulate(wanted: Recordings, corpora: Sequence[SpeechCache]) -> Iterator[Simulated]:
    rng = np.random.default_rng(0)
    places = {clip: (corpus, at) for corpus in corpora for at, clip in enumerate(corpus.clips)}
    clips = [clip for clip in places if clip.corpus not in wanted.left_out]
    clips = _some_sessions(clips, wanted.sessions, rng)
    talking = partial(talkers, clips, lambda clip: places[clip][0][places[clip][1]])
    people = talking(_USUAL_SECONDS)
    yield from monologues(_some(people, wanted.monologues, wanted.min_monologue_seconds, rng), rng)
    if wanted.long_monologues:
        talkative = _some(talking(_LONG_SECONDS), wanted.long_monologues, 2 * _USUAL_SECONDS, rng)
        yield from monologues(talkative, rng)
    yield from calls(
        people,
        wanted.calls,
        rng,
        min_caller_seconds=wanted.min_caller_seconds,
        max_seconds=wanted.call_seconds,
    )


def _some_sessions(clips: Sequence[Clip], count: int, rng: Generator) -> list[Clip]:
    sessions: dict[str, set[str]] = {}
    for clip in clips:
        sessions.setdefault(clip.speaker, set()).add(clip.session)
    chosen = {name: set(rng.permutation(sorted(own))[:count]) for name, own in sessions.items()}
    return [clip for clip in clips if clip.session in chosen[clip.speaker]]


def _some(people: Sequence[Talker], count: int, least: Seconds, rng: Generator) -> list[Talker]:
    """Up to `count` of those who have that much speech."""
    able = [person for person in people if len(person.speech) >= least * SAMPLE_RATE]
    return [able[index] for index in rng.permutation(len(able))[:count]]
