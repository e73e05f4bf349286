import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from bonavox import InputError, Settings
from bonavox.archives import link, linking
from bonavox.evidence.examiner import Examiner
from bonavox.policy.links import _average_linkage, group_voices
from conversations import write_wav
from support import run, run_json, sample, silence, voice


def names(links):
    return sorted([caller.path.stem for caller in group] for group in links.groups)


@pytest.mark.slow
def test_calls_are_grouped_by_caller_and_not_by_agent(folder):
    calls = folder / "archive"
    write_wav(calls / "cy.wav", voice("neighbour-3", "stranger-1"))
    assert names(link(calls)) == [["ada", "bob"], ["ada", "cy"]]
    links = link(calls, agents=folder / "agents/eve.wav")
    assert names(links) == [["ada", "bob"]]
    assert [caller.path.stem for caller in links.unlinked] == ["cy"]


def test_the_command_names_what_it_could_not_use_and_links_the_rest(tmp_path):
    for name in ("owner-1", "owner-2", "stranger-1"):
        shutil.copy(sample(name), tmp_path)
    write_wav(tmp_path / "quiet.wav", silence(2))
    (tmp_path / "damaged.wav").write_text("no audio")
    status, (group, error) = run_json("link", tmp_path, tmp_path / "stranger-1.flac")
    assert status == 2
    assert [caller["path"][-12:] for caller in group["callers"]] == ["owner-1.flac", "owner-2.flac"]
    assert error["path"].endswith("damaged.wav")
    outcome = run("link", tmp_path)
    assert "Voices in several recordings: 1. In only one: 1." in outcome.stdout
    assert "quiet.wav" in outcome.stderr


def test_too_many_recordings_are_refused_at_once(folder, monkeypatch):
    monkeypatch.setattr(linking, "MAX_RECORDINGS", 1)
    with pytest.raises(InputError, match="past the limit"):
        link(folder / "archive")


def test_two_voices_of_one_recording_are_never_joined():
    recogniser = Examiner(Settings()).recogniser
    voices = [recogniser.encoder.voiceprint(voice("owner-1"), narrowband=False)] * 3
    assert group_voices(voices, np.arange(3), recogniser.scorer, 0.001) == [[0, 1, 2]]
    (group,) = group_voices(voices, np.array([0, 0, 1]), recogniser.scorer, 0.001)
    assert group in ([0, 2], [1, 2])


@given(st.integers(2, 30), st.integers(0, 2**16))
def test_the_groups_are_those_of_scipys_average_linkage(count, seed):
    distances = np.random.default_rng(seed).uniform(0, 2, count * (count - 1) // 2)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, "average"), 0.8, "distance")
    margins = 0.8 - squareform(distances)
    np.fill_diagonal(margins, -np.inf)
    expected = sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))
    assert sorted(map(sorted, _average_linkage(margins))) == expected
