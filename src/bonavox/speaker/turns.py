"""Notice that speech holds more than one voice.

The encoder's frame layers show the likeliest division between two people, at next to no cost. But
those layers blend voices that are heard together. So the two groups are then embedded apart, and a
logistic model scores how unlike they are.
"""

from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from bonavox._common.arrays import Floats, Integers, Seconds, unit_length
from bonavox._common.networks import WEIGHTS, check_shipped
from bonavox.audio import SAMPLE_RATE
from bonavox.features.framing import even_parts
from bonavox.speaker.encoder import STEP_SAMPLES, Encoder
from bonavox.speaker.recogniser import load_scorer
from bonavox.speaker.segmentation import MIN_SPEAKER_STEPS, bisect, describe_split

STEP_SECONDS = STEP_SAMPLES / SAMPLE_RATE
LONG_SECONDS = 7.5
TAIL_SHARE, CLOSER_LOOK_SHARE = 0.1, 0.25
# A group is embedded from at most ten pieces of a second, which is one window of the encoder.
_PIECES, _PIECE_STEPS = 10, 10
_BLOCK_STEPS = 4096


@dataclass(frozen=True)
class Split:
    """How far a recording falls into two voices."""

    share: float = 1.0
    """Of recordings of one speaker and a like length, the share that split at least as clearly."""
    seconds: Seconds = 0


@dataclass(frozen=True)
class StepSpace:
    centres: Floats
    """[2, size]: the average step, wideband and on a telephone."""
    projection: Floats
    """It keeps the directions in which two people differ more than one person's sounds do."""

    def vectors(self, steps: Floats, *, narrowband: bool) -> Floats:
        centre = self.centres[int(narrowband)]
        blocks = even_parts(len(steps), _BLOCK_STEPS)
        return unit_length(np.vstack([(steps[one] - centre) @ self.projection for one in blocks]))


@dataclass(frozen=True)
class TurnModel(StepSpace):
    hint_weights: Floats
    """For `describe_split`, with a bias last."""
    doubtful_from: Floats
    """For short and long recordings of one speaker, the hint that `CLOSER_LOOK_SHARE` exceed."""
    weights: Floats
    """For `Groups.contrast`, and last for the hint."""
    tails: Floats
    """[2, 2]: for short and long recordings of one speaker, the score that `TAIL_SHARE` of them
    exceed, and by how much on average."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(*(stored[entry.name] for entry in fields(cls)))

    def save(self, path: Path) -> None:
        arrays = {name: values.astype(np.float32) for name, values in vars(self).items()}
        np.savez(path, allow_pickle=False, **arrays)

    def share(self, contrast: Floats, hint: float, *, long: bool) -> float:
        start, scale = self.tails[int(long)]
        log_share = np.log(TAIL_SHARE) - (np.append(contrast, hint) @ self.weights - start) / scale
        return float(np.exp(np.minimum(log_share, 0)))


@cache
def load_turn_model(version: str) -> TurnModel:
    return TurnModel.load(check_shipped(WEIGHTS / f"{version}-turns.npz"))


@dataclass(frozen=True)
class Groups:
    """Embeds groups of the steps of one stretch of speech, each group once."""

    encoder: Encoder
    samples: Floats = field(repr=False)
    narrowband: bool
    _directions: dict[bytes, Floats] = field(default_factory=dict, repr=False)

    def contrast(self, first: Integers, second: Integers) -> Floats:
        """The cosine between the voices of two groups, and the log of its sampling variance."""
        one, other = _sampled(first), _sampled(second)
        cosine = self._direction(one) @ self._direction(other)
        return np.array([cosine, np.log(1 / len(one) + 1 / len(other))])

    def _direction(self, steps: Integers) -> Floats:
        if (key := steps.tobytes()) not in self._directions:
            places = (STEP_SAMPLES * steps[:, None] + np.arange(STEP_SAMPLES)).ravel()
            said = self.samples[places[places < len(self.samples)]]
            voiceprint = self.encoder.voiceprint(said, narrowband=self.narrowband)
            space = load_scorer(self.encoder.version).space
            self._directions[key] = space.directions([voiceprint])[0]
        return self._directions[key]


class Division(NamedTuple):
    share: float
    """As in `Split`."""
    first: Integers
    second: Integers


@dataclass(frozen=True)
class Splitter:
    """Divides any of the steps of one stretch of speech between two people."""

    model: TurnModel
    vectors: Floats = field(repr=False)
    groups: Groups

    @classmethod
    def of(cls, encoder: Encoder, samples: Floats, steps: Floats, *, narrowband: bool) -> Self:
        """`steps` are what the encoder gave for these samples."""
        model = load_turn_model(encoder.version)
        vectors = model.vectors(steps, narrowband=narrowband)
        return cls(model, vectors, Groups(encoder, samples, narrowband))

    def split(self, steps: Integers, *, thorough: bool = True) -> Division | None:
        """Find the likeliest division of these steps, unless they are too few for two people."""
        if len(steps) < 2 * MIN_SPEAKER_STEPS:
            return None
        flags = bisect(self.vectors[steps])
        first, second = steps[~flags], steps[flags]
        return Division(self.share(first, second, thorough=thorough), first, second)

    def share(self, first: Integers, second: Integers, *, thorough: bool = True) -> float:
        """Of single speakers, the share who seem as much like two people as these groups do.

        Unless `thorough`, the encoder runs again only where its frame layers leave doubt.
        """
        steps, model = np.union1d(first, second), self.model
        figures = describe_split(self.vectors[steps], np.isin(steps, second))
        hint, long = float(np.append(figures, 1) @ model.hint_weights), is_long(len(steps))
        if not thorough and hint < model.doubtful_from[int(long)]:
            return 1.0
        return model.share(self.groups.contrast(first, second), hint, long=long)


def find_split(
    encoder: Encoder, samples: Floats, steps: Floats, *, narrowband: bool, thorough: bool
) -> Split:
    """Measure how far speech falls into two voices, given the `steps` of its encoding."""
    splitter = Splitter.of(encoder, samples, steps, narrowband=narrowband)
    division = splitter.split(np.arange(len(steps)), thorough=thorough)
    return Split(division.share if division else 1.0, len(steps) * STEP_SECONDS)


def is_long(steps: int) -> bool:
    return steps * STEP_SECONDS >= LONG_SECONDS


def _sampled(steps: Integers) -> Integers:
    if len(steps) <= _PIECES * _PIECE_STEPS:
        return steps
    starts = np.linspace(0, len(steps) - _PIECE_STEPS, _PIECES).astype(int)
    sampled: Integers = steps[(starts[:, None] + np.arange(_PIECE_STEPS)).ravel()]
    return sampled
