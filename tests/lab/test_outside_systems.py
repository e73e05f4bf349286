"""Systems that the lab does not train: score files, and pretrained models."""

import shutil

import numpy as np
import pytest

from bonavox import InputError, check
from bonavox.errors import HubUnreachableError, ModelError
from support import rows, run, run_json, sample, voice, write_rows

pytest.importorskip("torch")

import torch
import transformers

from bonavox.lab.experiments.running import run_experiment
from bonavox.lab.front_ends import FrontEnd

FILES = {"real/a.flac": "owner-4", "real/b.flac": "owner-5", "fake/c.flac": "fake"}
THEIRS = '{ name = "theirs", scores = "theirs.txt" }'


@pytest.fixture
def plan(tmp_path):
    """A test split, with another system's scores of it and of a development split."""
    for name, source in FILES.items():
        (tmp_path / "test" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sample(source), tmp_path / "test" / name)
    (tmp_path / "theirs.txt").write_text("c 3\nunused 0\nb 2\na 1\n")
    dev = [(sample("stranger-1"), "real", 5), (sample("stranger-2"), "fake", 0)]
    write_rows(tmp_path / "dev.tsv", ["path", "label", "score"], *dev)

    def write(*systems, more="", test=""):
        (tmp_path / "plan.toml").write_text(f"""{more}
            systems = [{", ".join(systems)}]
            test = [{{ name = "test", layout = "folders", path = "test"{test} }}]
        """)
        return tmp_path / "plan.toml"

    return write


def test_a_score_file_meets_the_shipped_detector_without_training(plan, tmp_path):
    file, out = plan('{ name = "ours", detector = "shipped" }', THEIRS), tmp_path / "out"
    assert run("lab", "run", file, "-o", out).exit_code == 0
    ours, theirs = (out / "pretrained" / name / "test-test.tsv" for name in ("ours", "theirs"))
    assert [row["score"] for row in rows(theirs)] == ["3", "1", "2"]
    assert float(rows(ours)[0]["score"]) == pytest.approx(
        check(sample("fake")).bonafide_score, 1e-3
    )
    _, compared = run_json("evaluate", ours, theirs)
    assert [(own["name"], own["eer"]) for own in compared] == [("ours", 0), ("theirs", 1)]
    assert "bonafide_accepted" not in compared[0]
    assert "Tested on test" in (out / "report.html").read_text()


def test_development_scores_give_a_score_file_its_threshold(plan, tmp_path):
    system = '{ name = "theirs", scores = { test = "theirs.txt", dev = "dev.tsv" } }'
    file = plan(system, more='dev = { name = "dev", path = "dev.tsv" }')
    assert run_experiment(file, tmp_path / "out").systems["pretrained"]["theirs"].threshold == 2.5


def test_a_verifiers_scores_are_found_by_speaker_and_a_detectors_by_recording(plan, tmp_path):
    write_rows(
        tmp_path / "enroll.tsv", ["speaker", "path"], *((n, sample("owner-4")) for n in "xy")
    )
    trials = [("y", "test/real/b.flac", "nontarget", 0), ("x", "test/real/b.flac", "target", 7)]
    write_rows(tmp_path / "asv.tsv", ["speaker", "path", "label", "score"], *trials)
    (tmp_path / "plan.toml").write_text(f"""task = "speaker"
        systems = [{{ name = "asv", scores = "asv.tsv" }}, {THEIRS}]
        test = [{{ name = "test", path = "asv.tsv", enroll = "enroll.tsv" }}]
    """)
    found = run_experiment(tmp_path / "plan.toml", tmp_path / "out").systems["pretrained"]
    assert [(own.scores[1].tolist(), *own.rejects) for own in found.values()] == [
        ([0, 7], "nontarget"),
        ([2, 2], "spoof"),
    ]


@pytest.mark.parametrize(
    ("systems", "test", "cause"),
    [
        ('{ name = "a", front_end = "lfcc", back_end = "gmm" }', "", "needs a `train` split"),
        (THEIRS + ', { name = "a", fuse = ["theirs"] }', "", r"needs \[dev\]"),
        (THEIRS, ', channels = ["mu_law"]', "no score for 3 of the 3 trials of test, mu_law"),
        ('{ name = "a", scores = { tset = "theirs.txt" } }', "", "'tset', which is no split"),
        ('{ name = "a", detector = "nowhere" }', "", "is no folder"),
    ],
)
def test_what_cannot_be_scored_is_named(plan, tmp_path, systems, test, cause):
    with pytest.raises(InputError, match=cause):
        run_experiment(plan(systems, test=test), tmp_path / "out")


def save_classifier(folder, names):
    """A small wav2vec 2.0 with random weights, in the files that the hub would have."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "conv_dim": [8] * 7}
    config = transformers.Wav2Vec2Config(
        num_hidden_layers=3, num_attention_heads=2, id2label=dict(enumerate(names)), **sizes
    )
    model = transformers.Wav2Vec2ForSequenceClassification(config).eval()
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    return model


def test_a_folders_model_gives_its_own_layers_and_log_odds(tmp_path):
    model, samples = save_classifier(tmp_path / "m", ["Fake", "Real"]), voice("owner-1")[:13_000]
    with torch.no_grad():
        expected = model(torch.from_numpy(samples)[None], output_hidden_states=True)
    detector = FrontEnd("pretrained_detector", {"model": "m"}, tmp_path)
    assert detector(samples).item() == pytest.approx(expected.logits.diff().item(), abs=1e-5)
    frames = torch.cat([expected.hidden_states[n][0] for n in (0, 1)], 1).numpy().reshape(2, 20, 32)
    pooled = FrontEnd("hub_layers", {"model": "m", "layers": [0, 1]}, tmp_path)(samples)
    np.testing.assert_allclose(pooled, np.hstack([frames.mean(1), frames.std(1)]), atol=1e-4)
    before = detector.mark
    (tmp_path / "m/model.safetensors").write_text("retrained")
    assert detector.mark != before
    with pytest.raises(ModelError, match="Cannot load the model"):
        FrontEnd("hub_layers", {"model": "m", "layers": [2]}, tmp_path).check()


def test_a_model_that_cannot_serve_is_refused(tmp_path):
    save_classifier(tmp_path / "m", ["LABEL_0", "LABEL_1"])
    for name, options, error, cause in [
        ("pretrained_detector", {"model": "m"}, InputError, "named bonafide"),
        ("hub_layers", {"model": "m", "layers": [4]}, InputError, "layers 0 to 3"),
        ("hub_layers", {"model": "us/model"}, HubUnreachableError, "cannot be downloaded"),
    ]:
        with pytest.raises(error, match=cause):
            FrontEnd(name, options, tmp_path).check()
