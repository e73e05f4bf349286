"""The light CNN of Lavrentyeva et al. 2019, with the LSTM of Wang and Yamagishi 2021.

With LFCC features, this is the LFCC-LCNN baseline of ASVspoof 2021.
"""

from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from bonavox.errors import InputError
from bonavox.lab.backends.networks import NetworkBackEnd

_SHRINKAGE = 16
# Each layer's kernel size and channels, and whether pooling and normalisation follow it.
_LAYERS = (
    (5, 32, True, False),
    (1, 32, False, True),
    (3, 48, True, True),
    (1, 48, False, True),
    (3, 64, True, False),
    (1, 64, False, True),
    (3, 32, False, True),
    (1, 32, False, True),
    (3, 32, True, False),
)


class _MaxFeatureMap(nn.Module):
    """Keeps the larger of each pair of channels. It takes the place of an activation."""

    def forward(self, planes: Tensor) -> Tensor:
        first, second = planes.chunk(2, dim=1)
        return first.maximum(second)


class _LightCnn(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.layers, inputs = nn.Sequential(), 1
        for kernel, channels, pooled, normalised in _LAYERS:
            self.layers.append(nn.Conv2d(inputs, 2 * channels, kernel, padding=kernel // 2))
            self.layers.append(_MaxFeatureMap())
            if pooled:
                self.layers.append(nn.MaxPool2d(2))
            if normalised:
                self.layers.append(nn.BatchNorm2d(channels, affine=False))
            inputs = channels
        self.layers.append(nn.Dropout(dropout))
        size = inputs * (width // _SHRINKAGE)
        self.memory = nn.LSTM(size, size // 2, 2, batch_first=True, bidirectional=True)
        self.output = nn.Linear(size, 1)

    def forward(self, crops: Tensor) -> Tensor:
        steps = self.layers(crops[:, None]).transpose(1, 2).flatten(2)
        logits: Tensor = self.output((steps + self.memory(steps)[0]).mean(1))
        return logits


class Lcnn(NetworkBackEnd):
    needs_frames = True
    frames: int = Field(default=400, ge=2 * _SHRINKAGE)
    learning_rate: PositiveFloat = 1e-3
    dropout: float = Field(default=0.7, ge=0, lt=1)

    def build(self, width: int) -> nn.Module:
        if width < _SHRINKAGE:
            raise InputError(f"An LCNN needs {_SHRINKAGE} coefficients or more, and got {width}.")
        return _LightCnn(width, self.dropout)
