"""Countermeasures that are small networks. They train on a GPU where there is one."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Literal, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from bonavox._common.arrays import Floats
from bonavox.errors import InputError
from bonavox.features.framing import windows
from bonavox.lab.backends.base import Countermeasure, Training, named, part
from bonavox.lab.backends.reduction import Reduction
from bonavox.lab.experiments.cache import Arrays
from bonavox.lab.training.loop import DEVICE, adam, fit, mixed_precision

_EMBEDDING = 32
_FRAMES_AT_ONCE = 2**14


class NetworkBackEnd(Countermeasure):
    """A neural back end. It scores crops of `frames` frames, and a recording gets the mean."""

    frames: PositiveInt = 100
    steps: PositiveInt = 1000
    batch: PositiveInt = 32
    learning_rate: PositiveFloat = 2e-3
    pca: PositiveInt | None = None

    @abstractmethod
    def build(self, width: int) -> nn.Module:
        """Build the network, which maps [batch, frames, width] to [batch, any number of logits]."""

    def reduction(self, training: Training) -> Reduction:
        return Reduction.fit(np.concatenate([f[:200] for f in training.sample(300)]), self.pca)

    def fit(self, training: Training) -> Arrays:
        return self._train(training, self.build, self.steps)

    def scorer(self, model: Arrays) -> Callable[[Floats], float]:
        reduction = Reduction(**part("reduction", model))
        network = self.build(reduction.scaling.shape[-1])
        network.load_state_dict(_tensors(part("network", model)))
        network.to(DEVICE).eval()

        @torch.no_grad()
        def score(features: Floats) -> float:
            filled = self._filled(reduction(features))
            crops = np.stack(
                [filled[crop] for crop in windows(len(filled), self.frames, self.frames)]
            )
            batches = torch.split(torch.from_numpy(crops), max(1, _FRAMES_AT_ONCE // self.frames))
            return float(torch.cat([network(batch.to(DEVICE)) for batch in batches]).mean())

        return score

    def _filled(self, features: Floats) -> Floats:
        return np.resize(features, (max(len(features), self.frames), features.shape[1]))

    def _train(self, training: Training, build: Callable[[int], nn.Module], steps: int) -> Arrays:
        classes = training.classes()
        reduction = self.reduction(training)
        torch.manual_seed(training.seed)
        network, genuine = build(reduction.scaling.shape[-1]), np.arange(self.batch) % 2
        targets = torch.from_numpy(genuine).float().to(DEVICE)[:, None]

        def crop(examples: Training, rng: Generator) -> Floats:
            features = np.load(examples.files[rng.integers(len(examples))], mmap_mode="r")
            start = rng.integers(max(1, len(features) - self.frames + 1))
            return self._filled(reduction(features[start : start + self.frames]))

        def loss_of_step(step: int, _: Generator) -> Tensor:
            rng = np.random.default_rng([training.seed, step])
            training.workers.progress(f"{training.title}: training", step + 1, steps)
            batch = torch.from_numpy(np.stack([crop(classes[which], rng) for which in genuine]))
            with mixed_precision():
                logits = network(batch.to(DEVICE)).float()
            return functional.binary_cross_entropy_with_logits(logits, targets.expand_as(logits))

        checkpoint = training.place(self).with_suffix(".pt")
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        fit(
            network,
            loss_of_step,
            [adam((network.parameters(), self.learning_rate))],
            steps=steps,
            checkpoint=checkpoint,
        )
        checkpoint.unlink()
        weights = {name: values.cpu().numpy() for name, values in network.state_dict().items()}
        return named("reduction", vars(reduction)) | named("network", weights)


def _tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


class FrameNetwork(NetworkBackEnd):
    """One hidden layer, on each frame alone."""

    frames: PositiveInt = 8
    batch: PositiveInt = 64
    hidden: PositiveInt = 512

    def build(self, width: int) -> nn.Module:
        layers = nn.Linear(width, self.hidden), nn.ReLU(), nn.Linear(self.hidden, 1)
        return nn.Sequential(*layers, nn.Flatten(1))


class _AttentivePooling(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.projection = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, hidden), nn.GELU())
        self.attention = nn.Sequential(nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, 1))
        self.output = nn.Linear(2 * hidden, 1)

    def forward(self, crops: Tensor) -> Tensor:
        frames = self.projection(crops)
        weights = self.attention(frames).softmax(1)
        mean = (weights * frames).sum(1)
        variance = (weights * (frames - mean[:, None]) ** 2).sum(1)
        logits: Tensor = self.output(torch.cat([mean, (variance + 1e-5).sqrt()], 1))
        return logits


class PoolingHead(NetworkBackEnd):
    """A head for a frozen model's layers: one projection, then attentive mean and deviation."""

    frames: PositiveInt = 10
    learning_rate: PositiveFloat = 3e-4
    hidden: PositiveInt = 128

    def build(self, width: int) -> nn.Module:
        return _AttentivePooling(width, self.hidden)


class _AlongTime(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv1d(width, channels, 5, padding=2), nn.BatchNorm1d(channels), nn.ReLU()),
            nn.MaxPool1d(2, ceil_mode=True),
            *(nn.Conv1d(channels, channels, 5, padding=2), nn.BatchNorm1d(channels), nn.ReLU()),
            *(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(channels, 1)),
        )

    def forward(self, crops: Tensor) -> Tensor:
        logits: Tensor = self.layers(crops.transpose(1, 2))
        return logits


class TemporalCnn(NetworkBackEnd):
    needs_frames = True
    channels: PositiveInt = 64

    def build(self, width: int) -> nn.Module:
        return _AlongTime(width, self.channels)


class _Band(nn.Module):
    def __init__(self, first: int, stop: int) -> None:
        super().__init__()
        self.bins, layers, height = slice(first, stop), [], stop - first
        for inputs, outputs in ((1, 16), (16, 24), (24, 32)):
            layers += [
                nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            ]
            height = -(-height // 2)
        self.layers = nn.Sequential(*layers)
        self.embedding = nn.Sequential(nn.Flatten(), nn.Linear(32 * height, _EMBEDDING), nn.ReLU())

    def forward(self, crops: Tensor) -> Tensor:
        planes = crops[:, None, :, self.bins].contiguous(memory_format=torch.channels_last)
        embedding: Tensor = self.embedding(self.layers(planes).mean(2))
        return embedding


class _Joined(nn.Module):
    def __init__(self, bands: list[_Band]) -> None:
        super().__init__()
        self.bands = nn.ModuleList(bands)
        hidden = [nn.Linear(_EMBEDDING * len(bands), _EMBEDDING), nn.ReLU()] if bands[1:] else []
        self.classifier = nn.Sequential(*hidden, nn.Linear(_EMBEDDING, 1))

    def forward(self, crops: Tensor) -> Tensor:
        logits: Tensor = self.classifier(torch.cat([band(crops) for band in self.bands], 1))
        return logits


class SubbandCnn(NetworkBackEnd):
    """Chettri, Kinnunen and Benetos 2020: a network for each band, then joined and retrained."""

    needs_frames = True
    bands: Literal[1, 2, 4, 8] = 1
    use: tuple[NonNegativeInt, ...] = ()
    """Counted from 0, the lowest. By default, all."""

    @model_validator(mode="after")
    def _bands_exist(self) -> Self:
        if max(self.use, default=0) >= self.bands:
            raise ValueError(f"`use` counts the bands from 0 to {self.bands - 1}")
        return self

    @property
    def chosen(self) -> list[int]:
        return sorted(set(self.use or range(self.bands)))

    def alone(self, band: int) -> Self:
        return self.model_copy(update={"use": (band,)})

    def build(self, width: int) -> nn.Module:
        if width < self.bands:
            raise InputError(f"{width} coefficients cannot be cut into {self.bands} bands.")
        edges = [width * edge // self.bands for edge in range(self.bands + 1)]
        return _Joined([_Band(edges[band], edges[band + 1]) for band in self.chosen])

    def fit(self, training: Training) -> Arrays:
        singles = [
            training.stage(("band", one), partial(one._train, training, one.build, self.steps))
            for one in map(self.alone, self.chosen)
        ]
        if len(singles) == 1:
            return singles[0]

        def from_singles(width: int) -> nn.Module:
            joined = self.build(width)
            for index, single in enumerate(singles):
                joined.get_submodule(f"bands.{index}").load_state_dict(
                    _tensors(part("network.bands.0", single))
                )
            return joined

        return self._train(training, from_singles, max(1, self.steps // 2))
