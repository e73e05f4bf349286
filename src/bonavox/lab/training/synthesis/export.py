"""Write the detector's branches as one ONNX network."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from bonavox.lab.training.loop import export
from bonavox.lab.training.quantisation import quantise
from bonavox.lab.training.synthesis.branch import FRAME_SAMPLES, Branch


class _Joined(nn.Module):
    def __init__(self, branches: Sequence[Branch]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Sequential(one.frozen(), one) for one in branches)

    def forward(self, waveform: Tensor) -> Tensor:
        """[batch, frames, values]: each branch's vector, then their mean estimate of the damage."""
        vectors, damage = zip(*(branch(waveform) for branch in self.branches), strict=True)
        return torch.cat([*vectors, torch.stack(damage).mean(0)], 2)


def export_branches(branches: Sequence[Branch], target: Path) -> None:
    export(_Joined(branches), {"waveform": torch.zeros(1, 60 * FRAME_SAMPLES)}, ["frames"], target)
    quantise(target)
