"""AASIST (Jung et al. 2022): graph attention over the bands and the moments of a waveform."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from bonavox.audio import SAMPLE_RATE
from bonavox.audio.speech import SPEECH_LEVEL
from bonavox.errors import InputError
from bonavox.lab.backends.base import Training
from bonavox.lab.backends.graphs import GraphAttention, GraphPooling, StackingAttention
from bonavox.lab.backends.networks import NetworkBackEnd
from bonavox.lab.backends.reduction import Reduction

_FILTERS, _TAPS, _POOLING = 70, 129, 3
_JOINED_SIZE = 32
# The filters' output and each of six blocks are pooled, and a graph needs two moments.
_MIN_SAMPLES = 2 * _POOLING**7 + _TAPS


@dataclass(frozen=True)
class _Size:
    channels: tuple[int, ...]
    """Of each residual block."""
    kept: tuple[float, float, float]
    """The shares that pooling keeps: of the bands, of the moments, and of the joined graph."""


_SIZES = {
    "full": _Size((32, 32, 64, 64, 64, 64), (0.5, 0.7, 0.5)),
    "light": _Size((32, 32, 24, 24, 24, 24), (0.4, 0.5, 0.7)),
}


def _band_passes() -> Tensor:
    """Fixed sinc filters between edges that are evenly spaced in mel, as [filters, 1, taps]."""
    edges_hz = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), _FILTERS + 1))
    cutoffs = 2 * edges_hz[:, None] / SAMPLE_RATE
    low_passes = cutoffs * np.sinc(cutoffs * (np.arange(_TAPS) - _TAPS // 2))
    return torch.from_numpy(np.diff(low_passes, axis=0) * np.hamming(_TAPS)).float()[:, None]


class _Residual(nn.Module):
    """Keeps the number of bands, and a third of the moments."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.BatchNorm2d(inputs), nn.SELU(), nn.Conv2d(inputs, outputs, (2, 3), padding=1)),
            *(nn.BatchNorm2d(outputs), nn.SELU(), nn.Conv2d(outputs, outputs, (2, 3), 1, (0, 1))),
        )
        self.skip = (
            nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, (1, 3), 1, (0, 1))
        )

    def forward(self, planes: Tensor) -> Tensor:
        return functional.max_pool2d(self.layers(planes) + self.skip(planes), (1, _POOLING))


class _Branch(nn.Module):
    """One of the two rivals in the max graph operation."""

    def __init__(self, size: int, kept: float) -> None:
        super().__init__()
        self.stack = nn.Parameter(torch.randn(1, 1, size))
        self.first = StackingAttention(size, _JOINED_SIZE)
        self.poolings = nn.ModuleList(GraphPooling(_JOINED_SIZE, kept) for _ in range(2))
        self.second = StackingAttention(_JOINED_SIZE, _JOINED_SIZE)
        self.dropout = nn.Dropout(0.2)

    def forward(self, bands: Tensor, moments: Tensor) -> list[Tensor]:
        *graphs, stack = self.first(bands, moments, self.stack.expand(len(bands), -1, -1))
        before = [*(pool(nodes) for pool, nodes in zip(self.poolings, graphs, strict=True)), stack]
        return [self.dropout(a + b) for a, b in zip(before, self.second(*before), strict=True)]


class _Aasist(nn.Module):
    def __init__(self, size: _Size) -> None:
        super().__init__()
        self.filters = nn.Buffer(_band_passes(), persistent=False)
        self.encoder = nn.Sequential(*(_Residual(*pair) for pair in pairwise((1, *size.channels))))
        width = size.channels[-1]
        self.band_positions = nn.Parameter(torch.randn(_FILTERS // _POOLING, width))
        self.spectral, self.temporal = (
            nn.Sequential(GraphAttention(width, width), GraphPooling(width, kept))
            for kept in size.kept[:2]
        )
        self.branches = nn.ModuleList(_Branch(width, size.kept[2]) for _ in range(2))
        self.output = nn.Sequential(nn.Dropout(0.5), nn.Linear(5 * _JOINED_SIZE, 1))

    def forward(self, crops: Tensor) -> Tensor:
        """[batch, samples, 1] to [batch, 1]."""
        filtered = functional.conv1d(crops.transpose(1, 2), self.filters)[:, None]
        planes = functional.max_pool2d(filtered.abs(), _POOLING)
        # [batch, bands, moments, channels]
        encoded = self.encoder(planes).abs().permute(0, 2, 3, 1)
        graphs = (
            self.spectral(encoded.amax(2) + self.band_positions),
            self.temporal(encoded.amax(1)),
        )
        bands, moments, stack = map(torch.maximum, *(branch(*graphs) for branch in self.branches))
        readout = [part for n in (bands, moments) for part in (n.abs().amax(1), n.mean(1))]
        logits: Tensor = self.output(torch.cat([*readout, stack[:, 0]], 1))
        return logits


class Aasist(NetworkBackEnd):
    """It takes the front end `waveform`, whose frames are samples."""

    needs_frames = True
    frames: int = Field(default=64_600, ge=_MIN_SAMPLES)
    batch: PositiveInt = 24
    learning_rate: PositiveFloat = 1e-3
    pca: None = None
    size: Literal["full", "light"] = "full"
    channels: PositiveInt | None = None
    """Of every residual block, in place of the paper's. A few are enough to try it on a CPU."""

    def build(self, width: int) -> nn.Module:
        size = _SIZES[self.size]
        if self.channels:
            size = replace(size, channels=(self.channels,) * len(size.channels))
        network = _Aasist(size)
        # This layout is faster. The overloads of `to` leave this argument out.
        network.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network

    def reduction(self, training: Training) -> Reduction:
        if training[0].shape[1] != 1:
            raise InputError(f"{training.title}: AASIST needs the front end `waveform`.")
        # So that the bands have about the unit variance which batch normalisation starts from.
        gain = np.sqrt(_FILTERS) / SPEECH_LEVEL
        return Reduction(np.zeros(1, np.float32), np.full(1, gain, np.float32))
