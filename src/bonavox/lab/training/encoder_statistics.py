"""The branch of `builtin` that is no network: a mixture's supervector, linearly reduced."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from scipy import linalg
from torch import Tensor, nn
from torch.nn import functional

from bonavox.arrays import Floats, Integers
from bonavox.features.cepstra import dct_matrix
from bonavox.statistics.gaussians import Mixture, mixture_steps

SIZE = 256
_CEPSTRA, _COMPONENTS, _PRINCIPAL_AXES, _RELEVANCE = 30, 256, 900, 2.0


class StatisticsBranch(nn.Module):
    """Unlike the convolutions, it keeps the mean spectrum, so the two err differently."""

    def __init__(self) -> None:
        super().__init__()
        self.cosines = nn.Buffer(torch.from_numpy(dct_matrix(80, _CEPSTRA)).float())
        self.log_weights = nn.Buffer(torch.zeros(_COMPONENTS))
        self.means = nn.Buffer(torch.zeros(_COMPONENTS, 2 * _CEPSTRA))
        self.deviations = nn.Buffer(torch.ones(_COMPONENTS, 2 * _CEPSTRA))
        self.centre = nn.Buffer(torch.zeros(self.means.numel()))
        self.projection = nn.Buffer(torch.zeros(self.means.numel(), SIZE))

    def cepstra(self, fbank: Tensor) -> Tensor:
        static = fbank @ self.cosines
        wide = torch.cat([static[:, :1], static[:, :1], static, static[:, -1:], static[:, -1:]], 1)
        slopes = (wide[:, 3:-1] - wide[:, 1:-3] + 2 * (wide[:, 4:] - wide[:, :-4])) / 10
        return torch.cat([static, slopes], 2)

    def supervector(self, fbank: Tensor) -> Tensor:
        frames, precisions = self.cepstra(fbank), self.deviations**-2
        constants = self.log_weights - (self.deviations.log() + self.means**2 * precisions / 2).sum(
            1
        )
        shares = (
            frames @ (self.means * precisions).T - frames**2 @ precisions.T / 2 + constants
        ).softmax(2)
        # Tiny shares would be slow subnormal numbers.
        shares = (shares * (shares > 1e-6)).transpose(1, 2)
        counts = shares.sum(2, keepdim=True)
        shifts = (shares @ frames - counts * self.means) / (counts + _RELEVANCE) / self.deviations
        return functional.normalize((shifts * (self.log_weights / 2).exp()[:, None]).flatten(1))

    def forward(self, fbank: Tensor) -> Tensor:
        # With three axes, the export keeps a plain product, which can run in eight bits.
        return ((self.supervector(fbank) - self.centre)[:, None] @ self.projection)[:, 0]

    @torch.no_grad()
    def fit(self, banks: Sequence[Tensor], speakers: Integers) -> None:
        rng = np.random.default_rng(0)
        frames = np.concatenate(
            [self.cepstra(bank.float()[None])[0, ::6].numpy() for bank in banks[::3]]
        )
        steps = mixture_steps(
            Mixture.seeded(frames, _COMPONENTS, rng), lambda m: m.statistics(frames)
        )
        *_, (mixture, _) = islice(steps, 12)
        self.log_weights.copy_(torch.from_numpy(np.log(mixture.weights)))
        self.means.copy_(torch.from_numpy(mixture.means))
        self.deviations.copy_(torch.from_numpy(np.sqrt(mixture.variances)))
        vectors = np.concatenate([self.supervector(bank.float()[None]).numpy() for bank in banks])
        self.centre.copy_(torch.from_numpy(vectors.mean(axis=0)))
        vectors -= self.centre.numpy()
        # The main axes, by a random sketch and one step of power iteration.
        sketch = vectors.T @ rng.standard_normal((len(vectors), _PRINCIPAL_AXES), np.float32)
        axes = linalg.qr(vectors.T @ (vectors @ sketch), mode="economic")[0]
        self.projection.copy_(torch.from_numpy(axes @ speaker_axes(vectors @ axes, speakers, SIZE)))


def speaker_axes(centred: Floats, speakers: Integers, size: int) -> Floats:
    """Shrink the directions in which one speaker varies, and keep the strongest of what is left."""
    _, which, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), centred.shape[1]))
    np.add.at(sums, which, centred)
    variances, axes = np.linalg.eigh(np.cov((centred - (sums / counts[:, None])[which]).T))
    whitening = axes / np.sqrt(variances / variances.mean() + 1)
    projection: Floats = whitening @ np.linalg.eigh(np.cov((centred @ whitening).T))[1][:, -size:]
    return projection
