"""Train one branch of the detector on rendered examples."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from bonavox._common.arrays import Floats, Integers
from bonavox.lab.training.loop import DEVICE, fit, mixed_precision
from bonavox.lab.training.muon import optimisers_for
from bonavox.lab.training.synthesis.branch import Branch
from bonavox.lab.training.synthesis.examples import Shard
from bonavox.lab.training.synthesis.spectrum_branch import SpectrumBranch, SpectrumSettings
from bonavox.lab.training.synthesis.whisper_branch import WhisperBranch, WhisperSettings

AnyBranchSettings = Annotated[SpectrumSettings | WhisperSettings, Field(discriminator="kind")]
WEIGHTS_FILE = "weights.pt"
_FRAME_LOSS_SHARE, _DAMAGE_LOSS_WEIGHT = 0.3, 0.5
# Labels come from folder names, and some are wrong. This also keeps any one frame from deciding.
_LABEL_DOUBT = 0.01


class Examples:
    """Rendered shards as one branch takes them. Each pass over them has a new order."""

    def __init__(self, branch: Branch, folder: Path, count: int) -> None:
        shards = [Shard(folder, number) for number in range(count)]
        self._inputs: list[Sequence[Floats]] = [
            branch.inputs(shard, folder / str(shard.number)) for shard in shards
        ]
        self._damage = np.stack([shard.damage for shard in shards])

    def batch(self, step: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs, whether each is genuine, and its damage. They come in pairs, one of each."""
        count, shard_size, _ = self._damage.shape
        pairs = count * shard_size // 2
        places = (divmod(place, pairs) for place in range(step * size // 2, (step + 1) * size // 2))
        chosen = np.array([_order(pairs, epoch)[place] for epoch, place in places])
        shards, rows = np.divmod(np.concatenate([2 * chosen, 2 * chosen + 1]), shard_size)
        inputs = np.stack([self._inputs[s][r] for s, r in zip(shards, rows, strict=True)])
        return (
            torch.from_numpy(inputs).to(DEVICE),
            torch.from_numpy(rows % 2 == 0).to(DEVICE),
            torch.from_numpy(self._damage[shards, rows]).to(DEVICE),
        )


@lru_cache(maxsize=2)
def _order(pairs: int, epoch: int) -> Integers:
    return np.random.default_rng(epoch).permutation(pairs)


def make_branch(settings: AnyBranchSettings) -> Branch:
    torch.manual_seed(0)
    if isinstance(settings, SpectrumSettings):
        return SpectrumBranch(settings.width)
    return WhisperBranch(settings)


def trained_branch(settings: AnyBranchSettings, examples: Path, folder: Path) -> Branch:
    """Train the branch, unless `folder` holds its finished weights."""
    branch, finished = make_branch(settings), folder / WEIGHTS_FILE
    if not finished.exists():
        _train(branch, settings, Examples(branch, examples, settings.shards), folder)
        weights = branch.state_dict().items()
        halved = {n: v.cpu().half() if v.ndim > 1 else v.cpu() for n, v in weights}
        torch.save(halved, finished.with_suffix(".part"))
        finished.with_suffix(".part").replace(finished)
    branch.load_state_dict(torch.load(finished, "cpu", weights_only=True))
    return branch.eval()


def _train(branch: Branch, settings: AnyBranchSettings, examples: Examples, folder: Path) -> None:
    def loss_of_step(step: int, _: Generator) -> Tensor:
        inputs, genuine, damage = examples.batch(step, settings.batch_size)
        with mixed_precision():
            vectors, damage_logits = branch(branch.varied(inputs).float())
        logits = branch.head(vectors.float())[..., 0]
        wanted = genuine.float().clamp(_LABEL_DOUBT, 1 - _LABEL_DOUBT)
        error = functional.binary_cross_entropy_with_logits
        by_crop, by_frame = (
            error(logits.mean(1), wanted),
            error(logits, wanted[:, None].expand_as(logits)),
        )
        of_damage = error(damage_logits.float().mean(1), damage)
        return torch.lerp(by_crop, by_frame, _FRAME_LOSS_SHARE) + _DAMAGE_LOSS_WEIGHT * of_damage

    optimisers = optimisers_for(branch.to(DEVICE), rate=settings.learning_rate)
    fit(branch, loss_of_step, optimisers, steps=settings.steps, checkpoint=folder / "checkpoint.pt")
