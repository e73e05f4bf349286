"""The figures that the commands write show what they say."""

from statistics import NormalDist

import numpy as np
import pytest

from bonavox import features
from support import run, sample, voice, write_rows

pytest.importorskip("matplotlib")

from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import imread


@pytest.fixture
def saved(monkeypatch):
    """The figures that are written to files."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, path: figures.append(f) or save(f, path))
    return figures


def pixels_in(file, axes):
    """[rows, columns, RGB] of the PNG, inside the frame of these axes."""
    left, bottom, right, top = axes.bbox.extents.astype(int)
    return imread(file)[::-1][bottom + 2 : top - 2, left + 2 : right - 2, :3]


def test_normal_scores_give_a_straight_det_curve_and_their_histograms(tmp_path, saved):
    classes = {"bonafide": NormalDist(3, 2), "spoof": NormalDist(0, 1)}
    shares = np.linspace(0, 1, 1002)[1:-1]
    trials = [(label, normal.inv_cdf(s)) for label, normal in classes.items() for s in shares]
    scores, file = write_rows(tmp_path / "s.tsv", ["label", "score"], *trials), tmp_path / "det.png"
    assert run("evaluate", scores, "--no-intervals", "--plot", file).exit_code == 0
    curve, histograms = saved[0].axes
    accepts, misses = curve.lines[0].get_data()
    middle = (abs(accepts) < 2) & (abs(misses) < 2)
    # A threshold t has the normal deviates -t for false accepts, and (t - 3) / 2 for misses.
    assert middle.sum() > 100
    np.testing.assert_allclose(misses[middle], (-accepts[middle] - 3) / 2, atol=0.03)
    assert (curve.get_xlabel(), curve.get_ylabel()) == ("False accepts, %", "Misses, %")
    assert np.isclose(pixels_in(file, curve), to_rgb(curve.lines[0].get_color())).all(2).sum() > 100
    means = {}
    for bars in histograms.patches:
        heights, edges, _ = bars.get_data()
        means[bars.get_label()] = heights @ (edges[1:] + edges[:-1]) / 2
    assert means == pytest.approx({"genuine": 3, "spoofs": 0}, abs=0.05)


@pytest.mark.slow
def test_compared_systems_share_one_det_plot(tmp_path, saved):
    noise = np.random.default_rng(0).normal(size=400)
    trials = [(("spoof", "real")[n % 2], x + n % 2, x + n % 2 * 3) for n, x in enumerate(noise)]
    scores = write_rows(tmp_path / "s.tsv", ["label", "_weak", "$strong$"], *trials)
    options = ["--column", "_weak", "--column", "$strong$", "--no-intervals"]
    assert run("evaluate", scores, *options, "--plot", tmp_path / "det.png").exit_code == 0
    assert [text.get_text() for text in saved[0].legends[0].texts] == ["_weak", "$strong$"]
    curves = [line.get_xydata() for line in saved[0].axes[0].lines[:2]]
    # A curve crosses the diagonal at minus half the distance between the classes.
    assert [xy.max(axis=1).min() for xy in curves] == pytest.approx([-0.5, -1.5], abs=0.2)


@pytest.mark.slow
def test_two_recordings_are_drawn_side_by_side_on_the_same_scales(tmp_path, saved):
    pytest.importorskip("torch")
    names, file = ("owner-4", "owner-5"), tmp_path / "both.png"
    assert "distortion" in run("lab", "inspect", *map(sample, names), "-o", file).stdout
    views = ("Spectrogram", "Constant-Q", "Modified group delay", "Pitch pattern", "Modulation")
    panels = saved[0].axes
    assert [axes.get_title() for axes in panels] == [f"{v}: {n}.flac" for v in views for n in names]
    for left, right in zip(panels[::2], panels[1::2], strict=True):
        assert left.images[0].get_clim() == right.images[0].get_clim()
    for axes, name in zip(panels[:2], names, strict=True):
        expected = features.log_magnitude(voice(name), 16_000).T
        np.testing.assert_allclose(axes.images[0].get_array(), expected, atol=1e-4)
        assert axes.get_xlim() == (0, len(voice(name)) / 16_000)
    assert all(pixels_in(file, axes).std(axis=(0, 1)).min() > 0.02 for axes in panels)
