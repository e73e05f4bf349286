"""Attention and pooling on fully connected graphs, whose nodes are [batch, nodes, values]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TEMPERATURE, _STACKING_TEMPERATURE = 2.0, 100.0


class _Gathering(nn.Module):
    """Each receiver adds a weighted mean of the nodes to itself.

    A weight comes from the product of both ends of an edge, so it does not depend on direction.
    Each kind of edge has its own vector for that.
    """

    def __init__(self, inputs: int, outputs: int, temperature: float, kinds: int = 1) -> None:
        super().__init__()
        self.temperature = temperature
        self.affinity = nn.Sequential(
            nn.Linear(inputs, outputs), nn.Tanh(), nn.Linear(outputs, kinds, bias=False)
        )
        self.gathered, self.own = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs)

    def forward(self, receivers: Tensor, nodes: Tensor, kinds: Tensor | None = None) -> Tensor:
        """`kinds` numbers the kind of each edge, as [receivers, nodes]."""
        affinities = self.affinity(receivers[:, :, None] * nodes[:, None])
        if kinds is not None:
            affinities = affinities.take_along_dim(kinds[None, :, :, None], dim=3)
        weights = (affinities[..., 0] / self.temperature).softmax(2)
        return torch.add(self.gathered(weights @ nodes), self.own(receivers))


def _activated(norm: nn.BatchNorm1d, nodes: Tensor) -> Tensor:
    return functional.selu(norm(nodes.transpose(1, 2)).transpose(1, 2))


class GraphAttention(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.dropout, self.norm = nn.Dropout(0.2), nn.BatchNorm1d(outputs)
        self.gather = _Gathering(inputs, outputs, _TEMPERATURE)

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = self.dropout(nodes)
        return _activated(self.norm, self.gather(nodes, nodes))


class StackingAttention(nn.Module):
    """Attention across two graphs, and a stack node that hears both and tells them nothing."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.of_first, self.of_second = nn.Linear(inputs, inputs), nn.Linear(inputs, inputs)
        self.dropout, self.norm = nn.Dropout(0.2), nn.BatchNorm1d(outputs)
        self.gather = _Gathering(inputs, outputs, _STACKING_TEMPERATURE, kinds=3)
        self.gather_stack = _Gathering(inputs, outputs, _STACKING_TEMPERATURE)

    def forward(self, first: Tensor, second: Tensor, stack: Tensor) -> list[Tensor]:
        nodes = self.dropout(torch.cat([self.of_first(first), self.of_second(second)], 1))
        count = first.shape[1]
        in_second = (torch.arange(nodes.shape[1], device=nodes.device) >= count).long()
        # An edge lies within the first graph, between the two, or within the second.
        joined = _activated(self.norm, self.gather(nodes, nodes, in_second[:, None] + in_second))
        return [joined[:, :count], joined[:, count:], self.gather_stack(stack, nodes)]


class GraphPooling(nn.Module):
    """Keeps the share of the nodes that it rates highest, each scaled by its rating."""

    def __init__(self, size: int, kept: float) -> None:
        super().__init__()
        self.kept = kept
        self.rating = nn.Sequential(nn.Dropout(0.3), nn.Linear(size, 1), nn.Sigmoid())

    def forward(self, nodes: Tensor) -> Tensor:
        ratings: Tensor = self.rating(nodes)
        best = ratings.topk(max(1, int(self.kept * nodes.shape[1])), dim=1).indices
        return (nodes * ratings).take_along_dim(best, dim=1)
