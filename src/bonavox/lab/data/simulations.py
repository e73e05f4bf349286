"""The attacks and channels that need nothing but the recording, by the names that users give."""

from functools import cache

import numpy as np
from numpy.random import Generator

from bonavox._common.arrays import Floats
from bonavox.audio import SAMPLE_RATE
from bonavox.errors import InputError
from bonavox.lab.attacks import vocoders
from bonavox.lab.data import loudspeakers
from bonavox.lab.data.acoustics import Acoustics, at_speech_level, coloured_noise
from bonavox.lab.data.channels import FURTHER_CHANNELS, NAMED_CHANNELS, RandomChannels, Step

_acoustics = cache(Acoustics.simulated)

VOCODERS: dict[str, Step] = {
    "world": vocoders.world,
    "lpc": vocoders.lpc,
    "mel_cepstral": vocoders.mel_cepstral,
    "harmonic_noise": vocoders.harmonic_plus_noise,
    "griffin_lim": vocoders.griffin_lim,
}
_ATTACKS: dict[str, Step] = {
    **VOCODERS,
    "replay": lambda samples, rng: loudspeakers.replay(samples, _acoustics(), rng),
}
CHANNELS: dict[str, Step] = {
    # In an experiment, a room is a room alone. The recipes' one is a whole call from a room.
    **{"room-call" if name == "room" else name: step for name, step in NAMED_CHANNELS.items()},
    **FURTHER_CHANNELS,
    "room": lambda samples, rng: _acoustics().room(samples, rng, reach=0.8),
    "live": lambda samples, rng: loudspeakers.speak(samples, _acoustics(), rng),
    "random": lambda samples, rng: RandomChannels(_acoustics())(samples, rng)[0],
}


def _plain(name: str) -> str:
    return "-".join(name.lower().replace("_", " ").split())


_NAMES = {_plain(name): name for name in _ATTACKS | CHANNELS}


def find_simulation(name: str) -> str:
    """Our spelling of a name. Letter case, hyphens and underscores do not matter."""
    if _plain(name) not in _NAMES:
        raise InputError(f"The attack or channel {name!r} is none of {', '.join(_NAMES.values())}.")
    return _NAMES[_plain(name)]


def check_simulation(name: str) -> None:
    """Try the name, and a telephone codec's system library, before any long work."""
    if (found := find_simulation(name)) in CHANNELS:
        rng = np.random.default_rng(0)
        try:
            simulate(found, coloured_noise(SAMPLE_RATE // 2, 1, rng), rng)
        except InputError as error:
            raise InputError(f"The channel {name} cannot be simulated here. {error}") from None


def simulate(name: str, samples: Floats, rng: Generator) -> Floats:
    """The result is at the standard level, and no longer than the recording.

    A fake has just its length, so that neither gives it away.
    """
    if (name := find_simulation(name)) in CHANNELS:
        return at_speech_level(CHANNELS[name](at_speech_level(samples), rng)[: len(samples)])
    changed = _ATTACKS[name](samples, rng)[: len(samples)]
    return at_speech_level(np.pad(changed, (0, len(samples) - len(changed))))
