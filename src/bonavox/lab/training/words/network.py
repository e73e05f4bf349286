"""The word check's network: Whisper's encoder, fed with our filter bank, and its CTC training."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from bonavox.audio import SAMPLE_RATE
from bonavox.challenge.alignment import BLANK
from bonavox.features.filterbank import kaldi_fbank
from bonavox.lab.training.loop import DEVICE, adam, export, fit, mask_bands, mixed_precision
from bonavox.lab.training.mel_scales import kaldi_centres, slaney_edges
from bonavox.lab.training.quantisation import quantise
from bonavox.lab.training.whisper import WhisperEncoder
from bonavox.lab.training.words.rows import Rows

_BANDS = 80
_ROW_SECONDS = (4, 8, 4, 16)
_HEAD_RATE_FACTOR = 10
# What Whisper's own filter bank gives in every band for white noise of variance one.
_WHITE_NOISE_POWER = 3.75


class WordNetwork(nn.Module):
    def __init__(self, encoder: WhisperEncoder, phones: int) -> None:
        """`phones` counts the blank too."""
        super().__init__()
        self.encoder = encoder
        self.head = nn.Sequential(nn.LayerNorm(encoder.width), nn.Linear(encoder.width, phones))
        bands, levels = _band_conversion()
        self.bands, self.offsets = nn.Buffer(bands), nn.Buffer(levels)

    def forward(self, fbank: Tensor) -> Tensor:
        """[batch, frames, 80] filter banks to [batch, frames / 2, phones] log probabilities."""
        with torch.autocast(fbank.device.type, enabled=False):
            mel = ((fbank @ self.bands + self.offsets) / np.log(10)).clamp(min=-7) / 4 + 1
        hidden = self.encoder.embed(mel.transpose(1, 2))
        for layer in self.encoder.layers:
            hidden = layer(hidden)
        return functional.log_softmax(self.head(hidden).float(), 2)


def train(
    network: WordNetwork, rows: Rows, *, steps: int, seconds: int, rate: float, checkpoint: Path
) -> None:
    """Each batch holds about `seconds` of speech. `rate` is for Whisper's layers."""

    def loss_of_step(step: int, rng: Generator) -> Tensor:
        each = _ROW_SECONDS[step % len(_ROW_SECONDS)]
        drawn = [rows.draw(each * SAMPLE_RATE, rng) for _ in range(max(1, seconds // each))]
        banks = [mask_bands(kaldi_fbank(samples, SAMPLE_RATE), rng) for samples, _ in drawn]
        with mixed_precision():
            heard = network(torch.from_numpy(np.stack(banks)).to(DEVICE))
        targets = torch.tensor([phone for _, phones in drawn for phone in phones], dtype=torch.long)
        lengths = torch.tensor([len(phones) for _, phones in drawn])
        frames = torch.full_like(lengths, heard.shape[1])
        by_frame = heard.transpose(0, 1)
        return functional.ctc_loss(by_frame, targets, frames, lengths, BLANK, zero_infinity=True)

    optimiser = adam(
        (network.encoder.parameters(), rate), (network.head.parameters(), _HEAD_RATE_FACTOR * rate)
    )
    fit(network, loss_of_step, [optimiser], steps=steps, checkpoint=checkpoint)


def export_network(network: WordNetwork, target: Path) -> None:
    export(network, {"fbank": torch.zeros(1, 200, _BANDS)}, ["phones"], target)
    quantise(target)


def _band_conversion() -> tuple[Tensor, Tensor]:
    """Interpolate Kaldi's bands at the centres of Whisper's, and match their levels."""
    kaldi, whisper = kaldi_centres(), slaney_edges(_BANDS)[1:-1]
    bands = np.array([np.interp(whisper, kaldi, one_band) for one_band in np.eye(_BANDS)])
    noise = np.random.default_rng(0).standard_normal(20 * SAMPLE_RATE)
    white = np.log(np.exp(kaldi_fbank(noise, SAMPLE_RATE)).mean(axis=0))
    levels = np.log(_WHITE_NOISE_POWER) - white @ bands
    return torch.from_numpy(bands).float(), torch.from_numpy(levels).float()
