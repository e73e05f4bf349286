"""The branches of the detector. Each turns one view of speech into a vector per frame."""

import numpy as np
import torch
from torch import Tensor, nn

from bonavox.audio import SAMPLE_RATE
from bonavox.features.tones import frame_rate_tones
from bonavox.lab.training.pretrained import Wav2Vec2Stem

FRAME_SIZE = 96


class Branch(nn.Module):
    view: str
    batch_size, crop_seconds = 24, 1.5

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(FRAME_SIZE, 1)

    def frames(self, batch: Tensor) -> Tensor:
        """[batch, frames, FRAME_SIZE]"""
        raise NotImplementedError

    def forward(self, batch: Tensor) -> Tensor:
        """[batch, frames] logits; high means genuine."""
        logits: Tensor = self.head(self.frames(batch))
        return logits[..., 0]


class _Unit(nn.Module):
    """Convolution, normalisation and ReLU; with a skip connection where the shapes allow one."""

    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1)
    ) -> None:
        super().__init__()
        padding = ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2)
        self.convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.skips = inputs == outputs and stride == (1, 1)

    def forward(self, hidden: Tensor) -> Tensor:
        change = self.norm(self.convolution(hidden))
        return torch.relu_(change + hidden if self.skips else change)


class SpectrumBranch(Branch):
    """Sees single harmonics and their phase."""

    view = "spectrum"

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        double, triple = 2 * width, 3 * width
        self.entry = nn.Sequential(
            _Unit(5, width, (3, 5), (2, 2)), _Unit(width, width, (3, 3), (1, 2))
        )
        # What is natural differs by frequency, and a convolution cannot tell where it is.
        self.band_bias = nn.Parameter(torch.zeros(width, 1, 64))
        self.body = nn.Sequential(
            _Unit(width, width, (3, 3)),
            _Unit(width, double, (3, 3), (2, 2)),
            _Unit(double, double, (3, 3)),
            _Unit(double, triple, (3, 3), (2, 2)),
            _Unit(triple, triple, (3, 3)),
            _Unit(triple, triple, (3, 3), (1, 2)),
            _Unit(triple, triple, (3, 3)),
            nn.Conv2d(triple, FRAME_SIZE, (1, 8)),
            nn.BatchNorm2d(FRAME_SIZE),
            nn.ReLU(),
        )

    def frames(self, batch: Tensor) -> Tensor:
        planes = self.entry(batch.permute(0, 3, 1, 2))
        hidden: Tensor = self.body(planes + self.band_bias.to(planes.dtype))
        return hidden[..., 0].transpose(1, 2)


class ToneBranch(Branch):
    """Sees the faint steady tones that upsampling leaves."""

    view = "tones"
    batch_size, crop_seconds = 64, 2.0

    def __init__(self) -> None:
        super().__init__()
        inputs = frame_rate_tones(np.zeros(SAMPLE_RATE), SAMPLE_RATE).shape[1]
        self.body = nn.Sequential(
            *(nn.Dropout(0.1), nn.Linear(2 * inputs, 192), nn.BatchNorm1d(192), nn.GELU()),
            *(nn.Dropout(0.2), nn.Linear(192, FRAME_SIZE), nn.BatchNorm1d(FRAME_SIZE), nn.GELU()),
        )

    def frames(self, batch: Tensor) -> Tensor:
        # Most values are chance, so those that stand out also come on their own.
        hidden: Tensor = self.body(torch.cat([batch[:, 0] / 2, (batch[:, 0] - 0.6).relu()], 1))
        return hidden[:, None]


class ChannelBranch(Branch):
    """Sees how each subband rises and decays, and too little else to learn voices."""

    view = "channel"

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.BatchNorm1d(32)]
        for inputs, stride in ((32, 1), (FRAME_SIZE, 2), (FRAME_SIZE, 2)):
            layers += [
                nn.Conv1d(inputs, FRAME_SIZE, 5, stride, 2),
                nn.BatchNorm1d(FRAME_SIZE),
                nn.ReLU(),
            ]
        self.body = nn.Sequential(*layers)

    def frames(self, batch: Tensor) -> Tensor:
        hidden: Tensor = self.body(batch.transpose(1, 2))
        return hidden.transpose(1, 2)


class StemBranch(Branch):
    """Brings what a large model learned from much real speech."""

    def __init__(self, stem: Wav2Vec2Stem) -> None:
        super().__init__()
        self.stem, self.view = stem, stem.view
        self.norm = nn.BatchNorm1d(stem.outputs)
        self.mix = nn.Linear(stem.outputs, 192)
        self.context = nn.Sequential(
            nn.GELU(),
            nn.Conv1d(192, FRAME_SIZE, 3, padding=1),
            nn.BatchNorm1d(FRAME_SIZE),
            nn.GELU(),
        )

    def frames(self, batch: Tensor) -> Tensor:
        return self.top(self.stem(batch))

    def top(self, layers: Tensor) -> Tensor:
        mixed = self.mix(self.norm(layers.flatten(0, 1)).reshape(layers.shape))
        hidden: Tensor = self.context(mixed.transpose(1, 2))
        return hidden.transpose(1, 2)
