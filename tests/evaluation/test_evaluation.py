import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonavox import InputError
from bonavox.evaluation.measures import evaluate
from bonavox.evaluation.metrics import (
    equal_error_interval,
    equal_error_rate,
    min_t_dcf,
    rate_interval,
)
from bonavox.lab.statistics.distortion import mel_cepstral_distortion
from bonavox.statistics.logistic import fit_logistic
from bonavox.statistics.tails import fit_tail
from support import run, run_json, write_rows

SCORES = st.lists(st.integers(-50, 50), min_size=1, max_size=40).map(np.array)


@given(SCORES, SCORES)
def test_the_eer_depends_only_on_order(positives, negatives):
    rate = equal_error_rate(positives, negatives)
    assert 0 <= rate <= 1
    assert equal_error_rate(np.exp(positives / 9), np.exp(negatives / 9)) == rate
    assert equal_error_rate(positives + 101, negatives) == 0


def test_known_answers_on_normal_scores():
    positives, negatives = np.random.default_rng(0).normal([[1], [-1]], 1, (2, 20_000))
    low, high = equal_error_interval(positives, negatives, resamples=100)
    assert low < 0.1587 < high < low + 0.01
    scores = np.concatenate([positives, negatives[:5000]])
    fitted = fit_logistic(scores[:, None], np.arange(len(scores)) < len(positives))
    np.testing.assert_allclose(fitted, [2, 0], atol=0.07)
    np.testing.assert_allclose(fit_tail(2 * positives), [2, 2], atol=0.3)
    assert rate_interval(0, 100) == pytest.approx((0, 0.037), abs=1e-3)


def test_the_official_figures_are_matched(shared):
    def figures(scores, key, *options):
        folder = shared / "scores"
        return run_json("evaluate", folder / scores, "--key", folder / key, *options)[1][0]

    def rounded(found, *names):
        return [round(found[name], 5) for name in names]

    found = figures("cm-scores.txt", "ASVspoof2019.LA.cm.eval.trl.txt", "--known", "A16,A19")
    assert rounded(found, "eer", "min_dcf", "act_dcf", "cllr") == [
        0.02178,
        0.05186,
        0.0792,
        0.50379,
    ]
    assert [round(found["attacks"][name]["eer"], 5) for name in ("A07", "A17")] == [
        0.00122,
        0.09178,
    ]
    assert (found["known"]["trials"], found["unknown"]["trials"]) == (2 * 4914, 11 * 4914)
    joint = "sasv-scores.tsv", "ASVspoof2019.LA.asv.eval.gi.trl.txt"
    found = figures(*joint, "--column", "asv-score")
    assert rounded(found, "sv_eer", "spf_eer", "sasv_eer") == [0.01639, 0.30748, 0.23836]
    found = figures(*joint)
    assert rounded(found, "sasv_eer", "min_a_dcf", "min_t_dcf", "t_eer") == [
        0.01996,
        0.05099,
        0.08729,
        0.02103,
    ]
    found = figures(*joint, "--verifier", "asvspoof5", "--no-intervals")
    assert round(found["min_t_dcf"], 4) == 0.1237


def test_the_verifier_scores_of_2019_are_read(tmp_path):
    lines = ["bonafide target 2", "bonafide target 3", "bonafide nontarget 0"]
    lines += ["bonafide nontarget 1", "A07 spoof -1", *["A08 spoof 5"] * 3]
    (verifier := tmp_path / "asv.txt").write_text("\n".join(lines))
    _, (found,) = run_json("evaluate", verifier)
    assert (found["sv_eer"], list(found["attacks"])) == (0, ["A07", "A08"])
    key = [f"LA_1 LA_E_{n} {line.rpartition(' ')[0]}" for n, line in enumerate(lines)]
    (tmp_path / "key.txt").write_text("\n".join(key))
    assert run_json("evaluate", verifier, "--key", tmp_path / "key.txt")[1] == [found]
    trials = [("bonafide", 0), *[("bonafide", 9)] * 9, ("spoof", 1)]
    detector = write_rows(tmp_path / "cm.tsv", ["label", "score"], *trials)
    _, (found,) = run_json("evaluate", detector, "--verifier", verifier)
    assert found["min_t_dcf"] == pytest.approx((0.0475 + 0.0893) / (0.0475 + 0.375))
    assert "no detector's scores" in run("evaluate", verifier, "--verifier", "asvspoof5").stderr


def test_subsets_count_unless_one_is_picked(shared, tmp_path):
    _, (found,) = run_json("evaluate", shared / "cases/subset-case.csv")
    assert (found["trials"], found["spf_eer"]) == (24, 0.25)
    names = ("eval", "Eval", "noisy")
    trials = [(label, 1, name) for name in names for label in ("target", "nontarget")]
    scores = write_rows(tmp_path / "s.tsv", ["label", "score", "subset"], *trials)
    assert [evaluate(scores, subset=name).trials for name in (None, "EVAL", "noisy")] == [6, 4, 2]
    with pytest.raises(InputError, match="It has: eval, noisy"):
        evaluate(scores, subset="dev")


def test_what_has_no_scores_gets_no_error_rate(tmp_path, caplog):
    header = ["label", "system", "score", "decision"]
    trials = [("target", "-", 2, "accept"), ("nontarget", "-", 0, "reject")]
    trials += [("spoof", "lost", "", "retry")]
    with pytest.raises(InputError, match="None of the 1 spoof trials"):
        evaluate(write_rows(tmp_path / "s.tsv", header, *trials))
    trials += [("spoof", "heard", 1, "retry")]
    assert list(evaluate(write_rows(tmp_path / "s.tsv", header, *trials)).attacks) == ["heard"]
    assert "1 of 2 spoof trials have no score" in caplog.text


def test_the_t_dcf_as_defined_prices_the_spoofs_that_the_verifier_accepts():
    verifier = np.array([2.0, 3]), np.array([0.0, 1]), np.array([-1.0, 5, 5, 5])
    detector = np.array([0.0] + [9] * 9), np.array([1.0] * 4)
    floor = 0.095 / 2
    expected = (floor + (0.9405 - floor) / 10) / (floor + 0.5 * 3 / 4)
    assert min_t_dcf(verifier, detector) == pytest.approx(expected)


@pytest.mark.parametrize(
    "line",
    [
        "D1 {name} {attack} {human}",
        "{name}.wav {genuine} M0011 S06 E01 {attack} R01",
        "LA_0039 {name} - {attack} {label}",
        "LA_0009 {name} alaw ita_tx {attack} {label} notrim eval",
        "PA_0010 {name} R3 M3 d4 r1 m1 {attack} c4 {label} notrim eval",
        "LA_0023 {name} nocodec asvspoof {attack} {label} notrim eval traditional_vocoder - - - -",
        "E_1607 {name} M C05 2 E_0009486171 AC1 {attack} {label} -",
    ],
)
def test_each_challenges_key_is_read(tmp_path, line):
    real = {"attack": "-", "label": "bonafide", "human": "human", "genuine": "genuine"}
    fake = dict.fromkeys(real, "spoof")
    rows = [
        real | {"name": "a"},
        fake | {"name": "b", "attack": "A1"},
        fake | {"name": "c", "attack": "A2"},
    ]
    text = "\n".join(line.format(**row) for row in rows)
    if "eval" in line:
        text += "\n" + line.format(**real, name="unscored").replace("eval", "progress")
    (tmp_path / "key.txt").write_text(text)
    (tmp_path / "scores.txt").write_text("c 2\r\n\r\nb  -1\r\na\t1\r\n")
    found = evaluate(tmp_path / "scores.txt", tmp_path / "key.txt", threshold=0)
    assert {name: values["far"] for name, values in found.attacks.items()} == {"A1": 0, "A2": 1}
    assert found.at_threshold == {
        "threshold": 0,
        "far": 0.5,
        "frr": 0,
        "hter": 0.25,
        "detection_error": 1 / 3,
        "apcer": 1,
        "bpcer": 0,
    }


def test_the_threshold_comes_from_development_scores(tmp_path):
    header = ["label", "score"]
    dev = write_rows(tmp_path / "dev.tsv", header, ("target", 4), ("nontarget", 2))
    test = write_rows(
        tmp_path / "test.tsv", header, ("target", 2.5), ("nontarget", 0), ("spoof", 9)
    )
    _, (found,) = run_json("evaluate", test, "--dev", dev)
    assert [found[name] for name in ("threshold", "frr", "far", "iapar")] == [3, 1, 0.5, 1]


@given(st.lists(st.integers(1, 3), min_size=4, max_size=4))
def test_mel_cepstral_distortion_ignores_timing(repeats):
    frames = np.eye(4) * 5
    slower = np.repeat(frames, repeats, axis=0)
    assert mel_cepstral_distortion(frames, slower) == 0
    shifted = slower + np.array([0.1, 0, 0, 0])
    assert mel_cepstral_distortion(frames, shifted) == pytest.approx(0.6142, abs=1e-4)


def test_scores_and_labels_as_people_type_them(tmp_path):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "target1,5")
    trials = (wide[:6], wide[6:]), ("Impostor", "\N{MINUS SIGN}0,5")
    classes = evaluate(write_rows(tmp_path / "s.tsv", ["label", "score"], *trials)).classes
    assert [*classes.positives, *classes.strangers] == [1.5, -0.5]


def test_accepts_are_counted_only_if_every_decision_is_understood(tmp_path, caplog):
    def rates(decision):
        trials = ("target", 1, decision), ("nontarget", 0, "reject")
        file = write_rows(tmp_path / "s.tsv", ["label", "score", "decision"], *trials)
        return evaluate(file, intervals=False).rates

    assert rates("Accept.")["target_accepted"].value == 1
    assert "target_accepted" not in rates("pass")
    assert "1 decisions in" in caplog.text


def test_a_retry_is_never_accepted(tmp_path):
    trials = [("target", "", "retry"), ("target", 2, "accept"), *[("nontarget", 1, "reject")] * 2]
    found = evaluate(write_rows(tmp_path / "s.tsv", ["label", "score", "decision"], *trials))
    assert found.rates["sv_eer"].value > 0
    assert found.retries == 1


@pytest.mark.parametrize(
    ("trials", "cause"),
    [
        ([("a", 1), ("b", "nan")], "line 3: the score 'nan'"),
        ([("a", 1), ("b", "")], "line 3: the score ''"),
        ([("a", 1), ("b", 0), ("a", 1)], "a is listed twice"),
        ([("a", "1,204"), ("b", 0.5)], "line 2: the score '1,204' has a comma"),
        ([("a", 1)], "b is not in"),
        ([("a", 1), ("b", 0), ("c", 0)], "c is not in"),
    ],
)
def test_scores_must_fit_their_key(tmp_path, trials, cause):
    key = write_rows(tmp_path / "key.tsv", ["path", "label"], ("a", "Bona fide"), ("b", "SPOOF"))
    with pytest.raises(InputError, match=cause):
        evaluate(write_rows(tmp_path / "scores.tsv", ["path", "score"], *trials), key)
