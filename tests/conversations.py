"""Mono calls between the bundled voices, and an archive of them."""

from functools import cache

import numpy as np

from bonavox.audio import SAMPLE_RATE, find_speech
from bonavox.lab.data.codecs import WAV
from bonavox.lab.data.conversations import conversation, through
from support import voice

AGENT, CUSTOMER = ("neighbour-1", "neighbour-2"), ("owner-1", "owner-2")


def said(*names):
    return find_speech(voice(*names)).samples


@cache
def mono_call(first=AGENT, second=CUSTOMER, turn=3, line="wideband"):
    """The samples, and for each 0 if the first person speaks and otherwise 1."""
    rng = np.random.default_rng(0)
    samples, speaking = conversation(said(*first), said(*second), turn, rng)
    return through(line, samples, rng), speaking


def share_of(stretches, flags):
    """The share of the flagged samples that these stretches cover."""
    covered = np.zeros(len(flags), bool)
    for stretch in stretches:
        covered[int(stretch.start * SAMPLE_RATE) : int(stretch.end * SAMPLE_RATE)] = True
    return covered[flags].mean()


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(WAV.encode(samples))
    return path


def write_archive(folder):
    """The files that the docs name. The bundled "neighbour" is the agent."""
    write_wav(folder / "agents/eve.wav", voice("neighbour-3"))
    write_wav(folder / "archive/ada.wav", mono_call()[0])
    write_wav(folder / "archive/bob.wav", voice("owner-3"))
    write_wav(folder / "prompts/welcome.wav", voice("fake"))
    write_wav(folder / "greeted.wav", voice("fake", "owner-1"))
    (folder / "customers.csv").write_text("speaker,path,consent\nada,archive/ada.wav,Form 7\n")
    return folder
