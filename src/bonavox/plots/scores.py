"""DET curves, histograms of scores, and bars of error rates."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bonavox._common.arrays import Floats
from bonavox.evaluation.metrics import Curves
from bonavox.plots.figures import GENUINE, SPOOF, STRANGER, figure

_TICKS = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 80)
_MAX_POINTS = 3000
_probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)))

Scores = tuple[Floats, Floats, Floats]
"""Of genuine trials, strangers and spoofs. Either of the last two may be empty."""


def _draw_det(axes: Axes, systems: Mapping[str, Scores]) -> None:
    for index, (name, (positives, *others)) in enumerate(systems.items()):
        curves = Curves(positives, np.concatenate(others))
        # Evenly in rank, and denser at both ends, which the axes stretch.
        shares = (1 + np.tanh(np.linspace(-7, 7, _MAX_POINTS))) / 2
        kept = np.unique(np.round(shares * (len(curves.thresholds) - 1)).astype(int))
        misses, accepts = curves.rates(kept)
        colour, dashes = colormaps["tab10"](index % 10), ("-", "--", ":")[index // 10 % 3]
        axes.plot(_probit(accepts), _probit(misses), dashes, color=colour, label=name)
    ticks, limits = _probit(np.divide(_TICKS, 100)), tuple(_probit([0.0005, 0.9]))
    axes.plot(limits, limits, color="#bbb", linewidth=0.6)
    axes.set_xticks(ticks, map(str, _TICKS))
    axes.set_yticks(ticks, map(str, _TICKS))
    axes.set(xlim=limits, ylim=limits, xlabel="False accepts, %", ylabel="Misses, %", aspect=1)
    axes.grid(alpha=0.3)


def _draw_histogram(axes: Axes, scores: Scores) -> None:
    judged = [values[np.isfinite(values)] for values in scores]
    edges = np.histogram_bin_edges(np.quantile(np.concatenate(judged), [0.002, 0.998]), 50)
    kinds = (("genuine", GENUINE), ("strangers", STRANGER), ("spoofs", SPOOF))
    for values, (name, colour) in zip(judged, kinds, strict=True):
        if len(values):
            counts = np.histogram(values.clip(edges[0], edges[-1]), edges)[0]
            axes.stairs(
                counts / len(values), edges, fill=True, alpha=0.55, color=colour, label=name
            )
    axes.set(yticks=[])


def det_curves(systems: Mapping[str, Scores]) -> Figure:
    with figure(8.5, max(5, 0.21 * len(systems))) as drawn:
        axes = drawn.subplots()
        _draw_det(axes, systems)
        # Named one by one, or Matplotlib would leave out a name that starts with an underscore.
        drawn.legend(axes.lines[: len(systems)], list(systems), loc="outside right upper")
    return drawn


def histograms(systems: Mapping[str, Scores]) -> Figure:
    columns = min(3, len(systems))
    rows = -(-len(systems) // columns)
    with figure(8.5, 1.5 * rows + 0.4) as drawn:
        for index, (name, scores) in enumerate(systems.items(), 1):
            axes = drawn.add_subplot(rows, columns, index)
            _draw_histogram(axes, scores)
            axes.set_title(name, fontsize=9)
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return drawn


def det_and_histogram(scores: Scores) -> Figure:
    with figure(9, 4.2) as drawn:
        curve, histogram = drawn.subplots(1, 2)
        _draw_det(curve, {"": scores})
        _draw_histogram(histogram, scores)
        histogram.set_xlabel("Score")
        histogram.legend()
    return drawn


def rate_bars(series: Mapping[str, Mapping[str, float]], title: str) -> Figure:
    """Draw one group of bars for each key of the inner mappings."""
    groups = list(next(iter(series.values())))
    with figure(8.5, 3.2) as drawn:
        axes, width = drawn.subplots(), 0.8 / len(series)
        for index, (name, rates) in enumerate(series.items()):
            places = np.arange(len(groups)) + (index + 0.5) * width - 0.4
            axes.bar(places, [100 * rates[group] for group in groups], width, label=name)
        axes.set_xticks(range(len(groups)), groups, rotation=30, ha="right")
        axes.set_ylabel(title)
        drawn.legend(loc="outside upper center", ncols=3)
    return drawn
