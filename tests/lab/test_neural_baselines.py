from pathlib import Path

import numpy as np
import pytest

from bonavox.evaluation.metrics import equal_error_rate
from support import voice

pytest.importorskip("torch")

import torch

from bonavox.lab.backends import Training
from bonavox.lab.backends.aasist import Aasist
from bonavox.lab.backends.graphs import GraphPooling, StackingAttention
from bonavox.lab.backends.lcnn import Lcnn
from bonavox.lab.backends.networks import PoolingHead
from bonavox.lab.data.acoustics import at_speech_level, band_limit
from bonavox.lab.data.manifests import Clip
from bonavox.lab.experiments.workers import Workers
from bonavox.lab.front_ends import FrontEnd


def examples(front_end, *names):
    """Seconds of speech, each followed by a copy without its upper band as the fake."""
    seconds = [voice(name)[start:][:16_000] for name in names for start in (8000, 24_000, 40_000)]
    pairs = ((samples, band_limit(samples, 2000, 12, "lowpass")) for samples in seconds)
    return [FrontEnd(front_end, {}, Path())(at_speech_level(s)) for pair in pairs for s in pair]


@pytest.mark.parametrize(
    ("front_end", "back_end"),
    [
        ("lfcc", Lcnn(steps=25, batch=8, frames=32)),
        ("waveform", Aasist(steps=30, batch=6, frames=4600, channels=4, learning_rate=0.01)),
        ("log_magnitude", PoolingHead(steps=30, hidden=16, learning_rate=0.01)),
    ],
    ids=["lcnn", "aasist", "head"],
)
def test_each_baseline_learns_what_holds_for_another_speaker(tmp_path, front_end, back_end):
    features = examples(front_end, "owner-1", "stranger-1")
    files = [tmp_path / f"{number}.npy" for number in range(len(features))]
    list(map(np.save, files, features))
    clips = [Clip(str(file), genuine=number % 2 == 0) for number, file in enumerate(files)]
    score = back_end.scorer(back_end.fit(Training(clips, files, 0, tmp_path, Workers(), "test")))
    scores = np.array(list(map(score, examples(front_end, "neighbour-1", "neighbour-2"))))
    assert equal_error_rate(scores[::2], scores[1::2]) == 0
    assert scores[::2].mean() - scores[1::2].mean() > 1


@pytest.mark.parametrize(("size", "thousands"), [("full", 297), ("light", 85)])
def test_aasist_has_as_many_weights_as_its_paper_says(size, thousands):
    assert sum(map(torch.numel, Aasist(size=size).build(1).parameters())) // 1000 == thousands


def test_the_stack_node_hears_both_graphs_and_tells_them_nothing():
    torch.manual_seed(0)
    layer, inputs = StackingAttention(4, 3).eval(), tuple(torch.randn(1, n, 4) for n in (3, 2, 1))
    reached = torch.autograd.functional.jacobian(lambda *given: tuple(layer(*given)), inputs)
    assert [[bool(slopes.any()) for slopes in output] for output in reached] == [
        [True, True, False],
        [True, True, False],
        [True, True, True],
    ]


def test_graph_pooling_keeps_the_nodes_that_it_rates_highest():
    pooling, nodes = GraphPooling(1, 0.5).eval(), torch.tensor([[[1.0], [4.0], [-2.0], [3.0]]])
    pooling.load_state_dict({"rating.1.weight": torch.ones(1, 1), "rating.1.bias": torch.zeros(1)})
    torch.testing.assert_close(pooling(nodes), (nodes * nodes.sigmoid())[:, [1, 3]])
