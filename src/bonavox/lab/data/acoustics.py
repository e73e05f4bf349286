"""Simulate what happens to speech before any codec: rooms, microphones, filters and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pyroomacoustics
from numpy.random import Generator
from scipy import fft, signal

from bonavox._common.arrays import Floats
from bonavox.audio import SAMPLE_RATE
from bonavox.audio.speech import SPEECH_LEVEL
from bonavox.lab.data.codecs import MU_LAW
from bonavox.lab.data.download import download_missing
from bonavox.lab.data.keys import cache_key
from bonavox.lab.data.manifests import Clip
from bonavox.lab.data.speech import read_clip

_ROOM_COUNT, _SIMULATED_COUNT = 300, 60
_MAX_RESPONSE_SAMPLES = 6000
_MAX_SAMPLES = {
    "noises": 30 * SAMPLE_RATE,
    "music": 60 * SAMPLE_RATE,
    "microphones": 1024,
    "recorded_rooms": SAMPLE_RATE,
}


def level(samples: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(samples)))) + 1e-9


def at_speech_level(samples: Floats) -> Floats:
    return (samples * (SPEECH_LEVEL / level(samples))).astype(np.float32)


def convolve(samples: Floats, response: Floats) -> Floats:
    delay = int(np.abs(response).argmax())
    filtered: Floats = signal.fftconvolve(samples, response)[delay : delay + len(samples)]
    return filtered


def add_noise(samples: Floats, noise: Floats, snr_db: float) -> Floats:
    return samples + noise * (level(samples) / level(noise) * 10 ** (-snr_db / 20))


def coloured_noise(length: int, slope: float, rng: Generator) -> Floats:
    """Power falls as frequency to the power of `slope`: 0 is white, 1 pink, 2 brown."""
    size = fft.next_fast_len(length, real=True)
    spectrum = fft.rfft(rng.standard_normal(size, np.float32))
    spectrum *= np.maximum(fft.rfftfreq(size, 1 / SAMPLE_RATE), 50) ** (-slope / 2)
    noise: Floats = fft.irfft(spectrum, size)[:length]
    return noise


def excerpt(recordings: Sequence[Floats], length: int, rng: Generator) -> Floats:
    """`length` samples of a random recording from a random start, looped where it is short."""
    recording = recordings[int(rng.integers(len(recordings)))]
    return recording.take(np.arange(length) + rng.integers(len(recording)), mode="wrap")


def interference(length: int, rng: Generator) -> Floats:
    """Steady tones of real equipment: buffer buzz, mains hum, USB's whine or one whistle."""
    if rng.random() < 0.35:
        period = rng.choice([320, 320, 160, 160, 128, 256, 512])
        return equalise(np.resize(rng.standard_normal(period, np.float32), length), 8, rng)
    base = rng.choice([50, 60, 100, 120, 1000, 1000, 500, rng.uniform(1000, 7900)])
    # Mains frequency wanders; a device's own clock does not.
    base *= 1 + rng.normal(0, 5e-4 if base < 200 else 2e-5)
    harmonics = np.arange(1, min(40, int(7950 / base)) + 1)[:, None]
    sizes = harmonics ** -rng.uniform(0, 1.5) * rng.lognormal(0, 1, harmonics.shape)
    turns = harmonics * base / SAMPLE_RATE * np.arange(length) + rng.random(harmonics.shape)
    tones: Floats = sizes.T.astype(np.float32) @ np.sin((2 * np.pi * turns).astype(np.float32))
    return tones.ravel()


def equalise(samples: Floats, spread_db: float, rng: Generator) -> Floats:
    """A random smooth frequency response."""
    size = fft.next_fast_len(len(samples), real=True)
    knots = np.linspace(0, 1, 8) ** (1 / 0.6) * (size // 2)
    gains_db = np.interp(np.arange(size // 2 + 1), knots, rng.normal(0, spread_db, 8))
    gains = np.exp((gains_db * np.log(10) / 20).astype(np.float32))
    shaped: Floats = fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)]
    return shaped


def band_limit(samples: Floats, cutoff_hz: float, order: int, kind: str) -> Floats:
    sections = signal.butter(order, cutoff_hz, kind, fs=SAMPLE_RATE, output="sos")
    filtered: Floats = signal.sosfilt(sections, samples).astype(np.float32)
    return filtered


def room_response(distance: float, rng: Generator) -> Floats:
    """A random shoebox room by the image method, from a source at most `distance` metres away."""
    size = rng.uniform([2.5, 2.5, 2.3], [8, 6, 3.5])
    material = pyroomacoustics.Material(float(rng.uniform(0.15, 0.7)))
    room = pyroomacoustics.ShoeBox(size, fs=SAMPLE_RATE, materials=material, max_order=14)
    source = rng.uniform(0.4, size - 0.4)
    direction = rng.normal(size=3) * [1, 1, 0.3]
    room.add_source(source)
    microphone = source + distance * direction / np.linalg.norm(direction)
    room.add_microphone(np.clip(microphone, 0.1, size - 0.1))
    room.compute_rir()
    return np.asarray(room.rir[0][0][:_MAX_RESPONSE_SAMPLES], np.float32)


@dataclass(frozen=True)
class Acoustics:
    """Noises and impulse responses for augmentation. The simulated rooms run from near to far."""

    noises: list[Floats]
    microphones: list[Floats]
    rooms: list[Floats]
    recorded_rooms: list[Floats] = field(default_factory=list)
    music: list[Floats] = field(default_factory=list)
    digest: str = "simulated"

    @classmethod
    def from_files(cls, clips: Sequence[Clip], root: Path, work: Path) -> Self:
        """From the clips of the `channels` and `rooms` manifests."""
        saved = work / f"acoustics-{cache_key(clips, _ROOM_COUNT, _MAX_SAMPLES)}.npz"
        if not saved.exists():
            download_missing(clips, root)
            arrays = {}
            for index, clip in enumerate(clips):
                samples = np.trim_zeros(read_clip(clip, root))[: _MAX_SAMPLES[_kind(clip)]]
                arrays[f"{_kind(clip)}.{index}"] = at_speech_level(samples).astype(np.float16)
            rng = np.random.default_rng(0)
            for index, distance in enumerate(np.geomspace(0.05, 4, _ROOM_COUNT)):
                arrays[f"rooms.{index}"] = room_response(distance, rng).astype(np.float16)
            work.mkdir(parents=True, exist_ok=True)
            np.savez(saved.with_suffix(".part.npz"), allow_pickle=False, **arrays)
            saved.with_suffix(".part.npz").replace(saved)
        with np.load(saved) as stored:
            noises, microphones, rooms, recorded_rooms, music = (
                [stored[name].astype(np.float32) for name in stored if name.startswith(kind)]
                for kind in ("noises", "microphones", "rooms", "recorded_rooms", "music")
            )
        return cls(noises, microphones, rooms, recorded_rooms, music, saved.stem)

    @classmethod
    def simulated(cls) -> Self:
        """Without recordings: coloured noise, and microphones with a random response."""
        rng, click = np.random.default_rng(0), np.eye(1, 256, 128, dtype=np.float32)[0]
        microphones = [equalise(click, 4, rng) for _ in range(_SIMULATED_COUNT)]
        return cls(
            [],
            microphones,
            [room_response(d, rng) for d in np.geomspace(0.05, 4, _SIMULATED_COUNT)],
        )

    def noise(self, length: int, rng: Generator) -> Floats:
        if rng.random() < 0.5 or not self.noises:
            return coloured_noise(length, rng.uniform(0, 2), rng)
        return excerpt(self.noises, length, rng)

    def microphone(self, samples: Floats, rng: Generator) -> Floats:
        return convolve(samples, self.microphones[rng.integers(len(self.microphones))])

    def room(self, samples: Floats, rng: Generator, *, reach: float = 1.0) -> Floats:
        """`reach` is the share of the rooms to draw from, nearest first."""
        return convolve(samples, self.rooms[rng.integers(int(reach * len(self.rooms)))])

    def degrade(self, samples: Floats, rng: Generator, *, severity: float = 1.0) -> Floats:
        """A random chain of everyday damage. `severity` scales how often each link applies."""
        if rng.random() < 0.25 * severity:
            samples = self.room(samples, rng, reach=0.8)
        if rng.random() < 0.2 * severity:
            samples = self.microphone(samples, rng)
        if rng.random() < 0.5:
            samples = equalise(samples, 4, rng)
        if rng.random() < 0.5 * severity:
            samples = add_noise(samples, self.noise(len(samples), rng), rng.uniform(10, 45))
        if rng.random() < 0.2:
            sent = at_speech_level(samples) * np.float32(rng.uniform(0.3, 2))
            samples = np.resize(MU_LAW(sent), len(samples))
            if rng.random() < 0.3:
                samples = band_limit(samples, rng.uniform(150, 350), 3, "highpass")
        return at_speech_level(samples)


def _kind(clip: Clip) -> str:
    if clip.corpus.startswith(("noise", "music")):
        return "music" if clip.system == "music" else "noises"
    return "recorded_rooms" if clip.system in ("room", "car") else "microphones"
