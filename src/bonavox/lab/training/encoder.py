"""Train the `builtin` speaker encoder."""

from pathlib import Path

import numpy as np
import soxr
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from bonavox.arrays import Floats, Integers
from bonavox.audio import SAMPLE_RATE
from bonavox.features.filterbank import kaldi_fbank
from bonavox.lab.channels import Surroundings
from bonavox.lab.corpora import SpeechCache
from bonavox.lab.training.encoder_network import (
    BRANCH_SIZE,
    EMBEDDING_SIZE,
    ConvolutionBranch,
    EncoderNetwork,
)
from bonavox.lab.training.encoder_statistics import speaker_axes
from bonavox.lab.training.loop import DEVICE, export, fit, mask_bands, mixed_precision
from bonavox.lab.training.muon import optimisers_for
from bonavox.lab.training.shrinking import shrink

STEPS = 11_000
_FITTING_GROUPS, _PROJECTION_EXAMPLES = 3000, 4000
# A voice played faster or slower counts as another speaker.
_SPEEDS = (1.0, 0.9, 1.1, 0.81, 1.21)
_MIN_SPEAKER_SECONDS = 4
_SECONDS_PER_BATCH = 96
_MARGIN, _SCALE = 0.2, 30.0


class Voices:
    """Draws degraded stretches of speech. Speakers with more of it come up more often."""

    def __init__(self, speech: SpeechCache, surroundings: Surroundings) -> None:
        self._speech, self._surroundings = speech, surroundings
        enough = _MIN_SPEAKER_SECONDS * SAMPLE_RATE
        self.clips = [c for c in speech.by_speaker() if speech.lengths[c].sum() >= enough]
        # Sentences teach more than single words, so the length of the clips counts as well.
        weights = np.array(
            [
                speech.lengths[c].sum() ** 0.35 * min(speech.lengths[c].mean(), 6 * SAMPLE_RATE)
                for c in self.clips
            ]
        )
        self.shares = weights / weights.sum()

    def features(
        self, speaker: int, speed: float, length: int, rng: Generator, *, degraded: bool = True
    ) -> Floats:
        samples = self._speech.draw(self.clips[speaker], int(length * speed) + 2, rng)
        samples = soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE, "LQ")[:length]
        return kaldi_fbank(
            self._surroundings.degrade(samples, rng) if degraded else samples, SAMPLE_RATE
        )


def train_encoder(
    speech: SpeechCache, surroundings: Surroundings, work: Path, target: Path
) -> None:
    torch.manual_seed(0)
    voices, convolutions = Voices(speech, surroundings), ConvolutionBranch()
    train_branch(convolutions, voices, steps=STEPS, checkpoint=work / "encoder.pt")
    network = EncoderNetwork(convolutions).cpu().eval()
    rng, banks, labels = np.random.default_rng(0), [], []
    for speaker in rng.choice(len(voices.clips), _FITTING_GROUPS, p=voices.shares):
        # Four stretches of one voice, every other one degraded.
        speed = rng.integers(3)
        for number in range(4):
            bank = voices.features(
                speaker, _SPEEDS[speed], 3 * SAMPLE_RATE, rng, degraded=number % 2 == 1
            )
            banks.append(torch.from_numpy(bank).half())
            labels.append(3 * speaker + speed)
    network.statistics.fit(banks, np.array(labels))
    fit_projection(network, banks[:_PROJECTION_EXAMPLES], np.array(labels[:_PROJECTION_EXAMPLES]))
    export(network, {"fbank": torch.zeros(1, 200, 80)}, ["embedding"], target)
    shrink(target)


def train_branch(branch: nn.Module, voices: Voices, *, steps: int, checkpoint: Path) -> None:
    centres = nn.Linear(BRANCH_SIZE, len(voices.clips) * len(_SPEEDS), bias=False)

    def loss_of_step(step: int, rng: Generator) -> Tensor:
        seconds = 1.0 if step < steps * 0.6 else 1.5 if step < steps * 0.85 else 2.0
        speakers = rng.choice(len(voices.clips), int(_SECONDS_PER_BATCH / seconds), p=voices.shares)
        speeds = rng.integers(len(_SPEEDS), size=len(speakers))
        batch = np.stack(
            [
                mask_bands(voices.features(who, _SPEEDS[how], int(seconds * SAMPLE_RATE), rng), rng)
                for who, how in zip(speakers, speeds, strict=True)
            ]
        )
        labels = torch.from_numpy(speakers * len(_SPEEDS) + speeds).to(DEVICE)
        with mixed_precision():
            embeddings = branch(torch.from_numpy(batch).to(DEVICE))
        cosines = functional.normalize(embeddings.float()) @ functional.normalize(centres.weight).T
        margin = _MARGIN * min(1.0, 4 * step / steps) * functional.one_hot(labels, cosines.shape[1])
        return functional.cross_entropy(_SCALE * (cosines - margin), labels)

    model = nn.ModuleDict({"branch": branch, "head": centres})
    optimisers = optimisers_for(model, rate=2.5e-3)
    fit(model, loss_of_step, optimisers, steps=steps, checkpoint=checkpoint)


@torch.no_grad()
def fit_projection(network: EncoderNetwork, banks: list[Tensor], speakers: Integers) -> None:
    joined = np.concatenate(
        [network.joined(batch.float()).numpy() for batch in torch.split(torch.stack(banks), 16)]
    )
    mean = joined.mean(axis=0)
    projection = speaker_axes(joined - mean, speakers, EMBEDDING_SIZE).T
    network.projection.weight.copy_(torch.from_numpy(projection))
    network.projection.bias.copy_(torch.from_numpy(-projection @ mean))
