import json
import tracemalloc

import numpy as np
import pytest

from bonavox import InputError
from bonavox.evaluation import tables
from bonavox.evaluation.comparison import System, compare
from bonavox.evaluation.measures import evaluate
from bonavox.evaluation.metrics import equal_error_rate
from bonavox.evaluation.metrics.paired import ALONE, resample_equal_errors
from support import run, run_json, write_rows

SPEAKERS, FAKE = np.arange(600) // 30, np.arange(600) % 2 == 1
PATHS = [f"{'fake' if fake else 'real'}/{n}.wav" for n, fake in enumerate(FAKE)]
LABELS = np.where(FAKE, "spoof", "bonafide")
NOISE = np.random.default_rng(0).normal(size=600)


@pytest.fixture
def files(tmp_path):
    """Our scores with their labels, and a rival's without, in another order."""

    def write(ours, theirs):
        header = ["speaker", "path", "label", "bonafide_score"]
        rival = list(zip(PATHS, theirs, strict=True))[::-1]
        return (
            write_rows(
                tmp_path / "ours.tsv", header, *zip(SPEAKERS, PATHS, LABELS, ours, strict=True)
            ),
            write_rows(tmp_path / "theirs.tsv", ["path", "score"], *rival),
        )

    return write


def test_pairing_shows_a_gain_that_separate_intervals_hide(files):
    both = files(NOISE - 1.5 * FAKE, NOISE - 1.8 * FAKE)
    _, (ours, theirs) = run_json("evaluate", *both)
    gap = theirs["against_first"]["eer"]
    assert (ours["name"], ours["against_first"]) == ("ours.tsv", {})
    assert theirs["eer"] == equal_error_rate(NOISE[~FAKE], NOISE[FAKE] - 1.8)
    assert gap["value"] == theirs["eer"] - ours["eer"]
    assert theirs["intervals"]["eer"][1] > ours["intervals"]["eer"][0]
    assert (gap["verdict"], theirs["resampled"]) == ("better", {"speakers": 20})
    printed = run("evaluate", *both[::-1]).stdout
    assert "worse" in printed
    assert "resampling 20 speakers" in printed


def test_a_gain_on_two_speakers_alone_is_not_taken_for_a_better_system(files):
    ours = NOISE - 2.5 * FAKE
    systems = list(map(System, files(ours + 5 * FAKE * (SPEAKERS < 2), ours)))
    verdicts = [
        compare(systems, resample=r).differences[1]["eer"].verdict for r in (None, "trials")
    ]
    assert verdicts == ["unclear", "better"]


def test_the_bootstrap_agrees_with_drawing_each_trial():
    rng = np.random.default_rng(0)
    groups = np.where(SPEAKERS < 12, SPEAKERS, ALONE)
    scores = NOISE + np.sin(SPEAKERS) - 2 * FAKE
    found = resample_equal_errors([(scores[~FAKE], scores[FAKE])], (groups[~FAKE], groups[FAKE]))
    plain = []
    for _ in range(500):
        rows = [np.flatnonzero(groups == group) for group in rng.integers(12, size=12)]
        rows += [rng.choice(np.flatnonzero((groups == ALONE) & s), 120) for s in (FAKE, ~FAKE)]
        drawn, fake = scores[np.concatenate(rows)], FAKE[np.concatenate(rows)]
        plain.append(equal_error_rate(drawn[~fake], drawn[fake]))
    assert found.rates.mean() == pytest.approx(np.mean(plain), abs=0.003)
    assert found.rates.std() == pytest.approx(np.std(plain), rel=0.1)


def test_too_few_sources_give_no_verdict(tmp_path, caplog):
    rows = zip(LABELS, SPEAKERS % 3, NOISE - FAKE, NOISE - 3 * FAKE, strict=True)
    file = write_rows(tmp_path / "s.tsv", ["label", "source", "old", "new"], *rows)
    compared = compare([System(file, "old"), System(file, "New")])
    assert compared.names == ["old", "New"]
    assert compared.differences[1]["eer"].value < 0
    assert compared.differences[1]["eer"].verdict is None
    assert "only 3 of the 5" in caplog.text


def test_a_detector_is_compared_with_a_whole_systems_detector(tmp_path):
    header = ["speaker", "path", "label", "bonafide_score", "score"]
    trials = [("a", "1", "target", 1, 5), ("b", "1", "nontarget", 1, 0), ("a", "2", "spoof", 2, 0)]
    ours = write_rows(tmp_path / "ours.tsv", header, *trials)
    theirs = write_rows(tmp_path / "theirs.tsv", ["path", "score"], ("2", 0), ("1", 1))
    found = compare([System(ours), System(theirs)], intervals=False).evaluations
    assert [{n: (r.value, r.trials) for n, r in own.rates.items()} for own in found] == [
        {"eer": (1, 2)},
        {"eer": (0, 2)},
    ]


@pytest.mark.parametrize(
    ("trials", "options", "cause"),
    [
        ([("a", "real", 1)], [], "b is not in"),
        ([("a", "fake", 1), ("b", "real", 0)], [], "has another label in"),
        ([("a", "real", 1), ("b", "fake", 0)], ["--resample", "room"], "no column `room`"),
        ([("a", "real", 1), ("b", "fake", 0)], ["--dev", "dev.tsv"], "once for each file"),
    ],
)
def test_systems_must_have_the_same_trials(tmp_path, trials, options, cause):
    header = ["path", "label", "score"]
    first = write_rows(tmp_path / "1.tsv", header, ("a", "real", 1), ("b", "fake", 0))
    outcome = run("evaluate", first, write_rows(tmp_path / "2.tsv", header, *trials), *options)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr


def matched(folder, keyed, scored):
    """The score that the first path of the key gets, where each scored path has its index."""
    labels = zip(keyed, ["bonafide", "spoof"], strict=True)
    key = write_rows(folder / "key.tsv", ["path", "label"], *labels)
    scores = write_rows(folder / "s.tsv", ["score", "path"], *enumerate(scored))
    return evaluate(scores, key, intervals=False).classes.positives[0]


@pytest.mark.parametrize(
    ("keyed", "scored"),
    [
        (["real/1.wav", "fake/1.wav"], ["/data/fake/1.wav", "C:\\data\\real\\1.wav"]),
        (["/data/real/1.wav", "/data/fake/1.wav"], ["./fake/1.wav", "real/1.wav"]),
        (["LA_E_1", "LA_E_2"], ["flac/LA_E_2.flac", "flac/LA_E_1.flac"]),
        (["1.wav", "fake/1.wav"], ["calls/fake/1.wav", "calls/1.wav"]),
        (["zoë.wav", "b.wav"], ["b.wav", "zoe\u0308.wav"]),
    ],
)
def test_paths_may_start_in_another_folder(tmp_path, keyed, scored):
    assert matched(tmp_path, keyed, scored) == 1


@pytest.mark.parametrize(
    ("keyed", "scored", "cause"),
    [
        (["test/1.wav", "test/2.wav"], ["dev/1.wav", "dev/2.wav"], "dev/1.wav is not in"),
        (["real/1.wav", "fake/1.wav"], ["1.wav"], "fake/1.wav cannot be told from real/1.wav"),
        (["1", "2"], ["a/1.wav", "b/1.wav", "a/2.wav"], "1 could be [ab]/1.wav or [ab]/1.wav"),
    ],
)
def test_paths_that_could_be_other_files_are_refused(tmp_path, keyed, scored, cause):
    with pytest.raises(InputError, match=cause):
        matched(tmp_path, keyed, scored)


def test_an_inconclusive_result_keeps_its_score_and_an_error_has_none(tmp_path):
    results = [
        {"path": "a", "decision": "retry", "reasons": ["inconclusive"], "bonafide_score": 0.5},
        {"path": "b", "error": "b is no audio."},
        {"path": "c", "decision": "reject", "bonafide_score": -2, "score": None},
    ]
    key = write_rows(
        tmp_path / "key.tsv", ["path", "label"], ("a", "real"), ("b", "real"), ("c", "fake")
    )
    (file := tmp_path / "out.json").write_text("\n\n".join(map(json.dumps, results)))
    found = evaluate(file, key)
    assert found.classes.positives.tolist() == [0.5, -np.inf]
    assert (found.retries, found.rates["bonafide_accepted"].value) == (2, 0)
    for text, cause in {
        json.dumps(results, indent=2): "line 1: this is not one whole JSON object",
        '{"error": "No model."}': "failed: No model",
    }.items():
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            evaluate(file, key)


def test_rows_are_the_same_wherever_a_block_ends(tmp_path, monkeypatch):
    (file := tmp_path / "t.csv").write_text('path,note\na,1\nb,"2\n3"\n\npath,note\nc,4\nd,5\ne\n')
    for size in range(1, 9):
        monkeypatch.setattr(tables, "_BLOCK_LINES", size)
        table = tables.read_table(file, ["path"])
        assert table.column(["note"]) == ["1", "2\n3", "4", "5", ""]
        assert table.lines.tolist() == [2, 4, 7, 8, 9]


@pytest.mark.slow
def test_a_table_takes_under_four_times_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_LINES", 256)
    trials = ((f"LA_E_{n:07}", LABELS[n % 600], f"{np.sin(n):.6f}") for n in range(20_000))
    file = write_rows(tmp_path / "s.tsv", ["path", "label", "score"], *trials)
    tracemalloc.start()
    try:
        assert evaluate(file, intervals=False).trials == 20_000
        assert tracemalloc.get_traced_memory()[1] < 4 * file.stat().st_size
    finally:
        tracemalloc.stop()
