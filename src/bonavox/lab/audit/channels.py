"""The channels through which an audit sends owners, strangers and fakes."""

from collections.abc import Sequence

from bonavox.errors import InputError
from bonavox.lab.data.simulations import CHANNELS, check_simulation, find_simulation

CLEAN = "clean"
_EVERYDAY = (CLEAN, "faster", "voice-note", "room-call", "landline", "mobile", "gsm")
_DEFAULT = (
    *_EVERYDAY,
    *("slower", "rnnoise", "webrtc"),
    *("mp3", "aac", "opus", "g722", "mu-law", "noise-30", "noise-15", "room"),
)
_SETS = {"everyday": _EVERYDAY, "all": tuple(CHANNELS)}


def choose_channels(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The channels with these names or in these sets, and notes on any that are left out.

    A channel that this machine cannot simulate is an error only if it is named itself.
    """
    chosen, notes = dict[str, None](), []
    wanted = [member for name in names for member in _SETS.get(name.lower(), [name])]
    for name in dict.fromkeys(wanted or _DEFAULT):
        if find_simulation(name) not in CHANNELS:
            raise InputError(f"{name} is an attack. The channels are {', '.join(CHANNELS)}.")
        try:
            check_simulation(name)
            chosen[find_simulation(name)] = None
        except InputError as error:
            if name in names:
                raise
            notes.append(str(error))
    return list(chosen), notes
