"""The turn models' recipe: simulate recordings of one and of two people, encode them, and fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bonavox._common.arrays import Floats
from bonavox._common.encoders import ENCODERS
from bonavox.audio import Speech, measure_quality
from bonavox.audio.silero import CHUNK_SAMPLES
from bonavox.lab.data.keys import cache_key
from bonavox.lab.data.speech import PCM_SCALE, SpeechCache, to_pcm
from bonavox.lab.training.recipe import RecipeSettings, Workspace
from bonavox.lab.training.turns.fitting import Divided, Example, fit_space, fit_turn_model
from bonavox.lab.training.turns.recordings import Recordings, simulate
from bonavox.settings import Settings as ProductSettings
from bonavox.speaker.encoder import STEP_SAMPLES, Encoder, find_encoder
from bonavox.speaker.turns import Groups

_Arrays = list[NDArray[Any]]
_SCALE = np.float32(PCM_SCALE)


class Settings(RecipeSettings):
    encoders: list[str] = Field(min_length=1)
    training: Recordings
    development: Recordings


def build(settings: Settings, workspace: Workspace) -> Iterator[str]:
    corpora = [workspace.speech(name) for name in settings.training.manifests]
    training = _Part.simulated(settings.training, corpora, workspace)
    corpora = [workspace.speech(name, max_seconds=None) for name in settings.development.manifests]
    development = _Part.simulated(settings.development, corpora, workspace)
    yield "recordings"
    for version in settings.encoders:
        encoder = find_encoder(version, ProductSettings().models)
        space = fit_space(training.examples(encoder))
        divided = [Divided.of(example, space) for example in development.examples(encoder)]
        model = fit_turn_model(space, divided, development.contrasts(encoder, divided))
        model.save(workspace.output / f"{version}-turns.npz")
        yield version


@dataclass(frozen=True)
class _Part:
    """The training or the development recordings, and the folder of what is computed from them."""

    folder: Path
    pcm: _Arrays
    speaking: _Arrays
    """For each step."""

    @classmethod
    def simulated(
        cls, wanted: Recordings, corpora: list[SpeechCache], workspace: Workspace
    ) -> "_Part":
        def make() -> Iterator[NDArray[Any]]:
            for one in simulate(wanted, corpora):
                middles = np.arange(0, len(one.samples), STEP_SAMPLES) + STEP_SAMPLES // 2
                yield from (to_pcm(one.samples), one.speaking.take(middles, mode="clip"))

        folder = workspace.folder("turns", wanted, [corpus.digest for corpus in corpora])
        arrays = _cached(folder / "recordings.npz", make)
        return cls(folder, arrays[::2], arrays[1::2])

    def examples(self, encoder: Encoder) -> list[Example]:
        file = self.folder / f"{encoder.version}-{cache_key(ENCODERS[encoder.version])}.npz"
        encoded = _cached(file, lambda: (encoder.encode(pcm / _SCALE).steps for pcm in self.pcm))
        return [
            Example(steps, speaking[: len(steps)], _is_narrowband(pcm / _SCALE))
            for steps, speaking, pcm in zip(encoded, self.speaking, self.pcm, strict=True)
        ]

    def contrasts(self, encoder: Encoder, divided: list[Divided]) -> Floats:
        def make() -> Iterator[Floats]:
            for pcm, one in zip(self.pcm, divided, strict=True):
                groups = Groups(encoder, pcm / _SCALE, _is_narrowband(pcm / _SCALE))
                yield groups.contrast(np.flatnonzero(~one.second), np.flatnonzero(one.second))

        key = cache_key([one.second.tobytes() for one in divided])
        return np.array(_cached(self.folder / f"{encoder.version}-contrasts-{key}.npz", make))


def _is_narrowband(samples: Floats) -> bool:
    count = len(samples) // CHUNK_SAMPLES
    return measure_quality(Speech(samples[: count * CHUNK_SAMPLES], np.arange(count))).narrowband


def _cached(file: Path, make: Callable[[], Iterable[NDArray[Any]]]) -> _Arrays:
    if not file.exists():
        np.savez(draft := file.with_suffix(".part.npz"), *make())
        draft.replace(file)
    with np.load(file) as stored:
        return list(stored.values())
