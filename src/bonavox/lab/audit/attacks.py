"""Every attack on one victim, as recordings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.random import Generator

from bonavox._common.arrays import Floats
from bonavox.audio import find_speech
from bonavox.lab.attacks.analysis import Analysis
from bonavox.lab.attacks.conversion import CONVERSIONS, Voices
from bonavox.lab.attacks.synthesis import artificial_signal, spliced_units
from bonavox.lab.audit.people import Person
from bonavox.lab.data.simulations import VOCODERS, simulate

_TONE_QUERIES = 40


class Family(StrEnum):
    GENUINE = "Genuine"
    STRANGER = "Strangers"
    RECORDING = "Stolen recordings"
    COPY = "Copy synthesis"
    CONVERSION = "Voice conversion"
    SYNTHESIS = "Speech synthesis"
    TONES = "Artificial signals"
    CLONE = "Your clones"


# A challenge stops a recording, but not an attacker who can say whatever is asked.
CAN_SAY_ANYTHING = {
    Family.GENUINE,
    Family.STRANGER,
    Family.CONVERSION,
    Family.SYNTHESIS,
    Family.CLONE,
}


@dataclass(frozen=True)
class Attack:
    family: Family
    name: str
    samples: Floats
    channel: str = ""
    """What it was sent through afterwards, if anything."""


def attacks_on(
    victim: Person,
    attacker_speech: Floats,
    text_to_speech: list[Floats],
    score: Callable[[Floats], float],
    rng: Generator,
) -> Iterator[Attack]:
    """Make each attack on one victim.

    `score` is the victim's speaker score, which the artificial signal is tuned against.
    """
    found = victim.spare[0]
    yield Attack(Family.RECORDING, "enrollment recording", victim.enrollment[0])
    yield Attack(
        Family.RECORDING,
        "enrollment recording, loudspeaker",
        simulate("replay", victim.enrollment[0], rng),
    )
    yield Attack(Family.RECORDING, "unheard recording", found)
    yield Attack(Family.RECORDING, "unheard recording, loudspeaker", simulate("replay", found, rng))
    copies = {name: simulate(name, found, rng) for name in VOCODERS}
    for name, samples in copies.items():
        yield Attack(Family.COPY, name, samples)
    yield Attack(Family.COPY, "world, loudspeaker", simulate("replay", copies["world"], rng))
    found_speech = np.concatenate([find_speech(samples).samples for samples in victim.spare])
    voices = Voices(Analysis.of(find_speech(attacker_speech).samples), Analysis.of(found_speech))
    for name, convert in CONVERSIONS.items():
        yield Attack(Family.CONVERSION, name, convert(voices, rng))
    yield Attack(Family.SYNTHESIS, "spliced units", spliced_units(voices, found_speech))
    if text_to_speech:
        yield Attack(Family.SYNTHESIS, "piper, nearest voice", max(text_to_speech, key=score))
    for samples in victim.clones:
        yield Attack(Family.CLONE, "your clones", samples)
    yield Attack(Family.TONES, "tuned buzz", artificial_signal(score, rng, queries=_TONE_QUERIES))
