import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.random import default_rng

pytest.importorskip("torch")

from bonavox._common.networks import Network
from bonavox.audio import find_speech
from bonavox.challenge.language import load_language
from bonavox.errors import InputError
from bonavox.features.filterbank import kaldi_fbank
from bonavox.lab.data.acoustics import Acoustics
from bonavox.lab.data.loudspeakers import replay
from bonavox.lab.data.manifests import Clip
from bonavox.lab.data.speech import SpeechCache
from bonavox.lab.training.recipe import Workspace
from bonavox.lab.training.running import run_recipe
from bonavox.lab.training.words.rows import Rows
from bonavox.lab.training.words.transcripts import transcripts
from bonavox.spoof.detector import REPLAY_DETECTOR, Detector
from support import sample, voice

RECIPES = Path(__file__).parents[2] / "recipes"
TOY_REPLAY = {
    "acoustics": [],
    "pairs": 24,
    "width": 16,
    "steps": 80,
    "learning_rate": 0.01,
    "flagged_share": 0,
    "clips": "{ clean = 2, room = 2 }",
}


def toy(folder, name, manifests, settings):
    """A shipped recipe with small settings. Each manifest maps paths to bundled samples."""
    for manifest, files in manifests.items():
        lines = ["path\tspeaker\tsession\tlabel\tsystem\trepository\tcommit\tsource"]
        for path, source in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(sample(source), folder / path)
            label = "spoof" if source == "fake" else "bonafide"
            lines.append(f"{path}\t{source[:5]}\t-\t{label}\t-\t-\t-\t-")
        (folder / f"{manifest}.tsv").write_text("\n".join(lines))
    text = (RECIPES / f"{name}.toml").read_text()
    for key, value in settings.items():
        text = re.sub(f"(?m)^{key} = .*$", f"{key} = {value}", text)
    (folder / "toy.toml").write_text(text)
    return folder / "toy.toml", Workspace(folder, folder, folder / "work", folder / "weights")


def build_replay(folder, **changes):
    names = {
        "voices-train": ["owner-1", "neighbour-1"],
        "speakers-train": ["stranger-1"],
        # The fake stands in for a real replay.
        "replay-dev": ["owner-2", "fake"],
        "replay-marathi": ["owner-2", "fake"],
        "voices-dev": ["owner-3", "neighbour-2"],
    }
    manifests = {key: {f"toy/{name}.flac": name for name in clips} for key, clips in names.items()}
    run_recipe(*toy(folder, "replay", manifests, TOY_REPLAY | changes))
    return Detector(folder / "weights/replay")


def score(detector, samples):
    return detector.head.score(detector.vectors(find_speech(samples).samples))


def simulated_replays(name):
    acoustics = Acoustics.simulated()
    return [replay(voice(name), acoustics, default_rng(seed)) for seed in range(12)]


@pytest.mark.slow
def test_the_replay_recipe_learns_and_reuses_only_what_still_applies(tmp_path, caplog):
    caplog.set_level("INFO", "bonavox")
    first = build_replay(tmp_path)
    scores = [score(first, samples) for samples in simulated_replays("owner-4")]
    assert np.median(scores) < score(first, voice("owner-4")) - 1
    assert score(first, voice("owner-3")[:48_000]) > first.head.threshold
    assert "replay/channel.onnx" in (tmp_path / "weights/SHA256SUMS").read_text()
    version, examples = first.version, sorted(tmp_path.glob("work/*/examples.npy"))

    caplog.clear()
    assert build_replay(tmp_path, flagged_share=0.5).version == version
    assert "loss" not in caplog.text
    # As many steps, so an old checkpoint would pass for a finished one.
    assert build_replay(tmp_path, learning_rate=0.001).version != version
    assert sorted(tmp_path.glob("work/*/examples.npy")) == examples
    assert build_replay(tmp_path, pairs=4).version != version


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"clips": "{ kitchen = 2 }"}, "kitchen.*the channels are"),
        ({"clips": "{ landline = 2 }"}, "wideband speech in the channel landline"),
        ({"manifests": ["voices-train"]}, "both bonafide and spoof"),
    ],
)
def test_a_replay_recipe_that_cannot_work_writes_no_weights(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        build_replay(tmp_path, pairs=1, steps=1, **changes)
    assert not list(tmp_path.glob("weights/*"))


def test_the_shipped_replay_detector_tells_people_from_loudspeakers():
    detector = Detector(REPLAY_DETECTOR)
    live = [score(detector, voice(name)) for name in ("owner-4", "neighbour-3", "stranger-2")]
    played = [score(detector, samples) for samples in simulated_replays("stranger-2")]
    assert np.median(played) < 0 < min(live)
    # The threshold is strict, so it catches only the plainest.
    assert min(played) < detector.head.threshold


WORDS = """
from pathlib import Path
from bonavox.lab.training.recipe import Workspace
from bonavox.lab.training.running import run_recipe

folder = Path({folder!r})
for name in ("toy", "changed"):
    run_recipe(folder / f"{{name}}.toml", Workspace(folder, folder, folder / "work", folder / name))
"""


def test_the_words_recipe_labels_its_speech_and_exports_for_any_length(tmp_path, with_hub):
    manifests = {
        "speakers-train": {"read/a.flac": "stranger-2", "speech_commands/yes/a.flac": "owner-4"},
        "speakers-dev": {"fsdd/7_ann_10.flac": "owner-5", "an4/a.flac": "owner-1"},
    }
    settings = {"corpora": ["read", "speech_commands", "fsdd"], "acoustics": []}
    settings |= {"manifests": list(manifests), "model": '"openai/whisper-tiny"'}
    settings |= {"layers": 1, "steps": 2, "seconds_per_batch": 4}
    recipe, _ = toy(tmp_path, "words", manifests, settings | {"learning_rate": 0.01})
    recipe.rename(tmp_path / "changed.toml")
    toy(tmp_path, "words", manifests, settings)
    with_hub(WORDS.format(folder=str(tmp_path)))

    (saved,) = tmp_path.glob("work/transcripts-*/*.txt")
    sentence, *named = saved.read_text().splitlines()
    assert "AMIABLE WOMAN" in sentence
    assert named == ["yes", "7"]
    bank = kaldi_fbank(np.resize(voice("owner-1"), 30 * 16_000), 16_000)
    first, changed = (
        Network(tmp_path / name / "languages/en/network.onnx")({"fbank": bank}).reshape(-1, 40)
        for name in ("toy", "changed")
    )
    assert np.exp(first).sum(axis=1) == pytest.approx(np.ones(len(bank) // 2), abs=1e-3)
    assert np.abs(first - changed).max() > 0.1


@pytest.fixture
def three_clips(tmp_path):
    texts = {"owner-1": "Seven.", "owner-2": "qqq", "owner-3": "No, no!"}
    clips = [Clip(f"{name}.flac", text=text) for name, text in texts.items()]
    return SpeechCache.from_files(clips, sample("fake").parent, tmp_path, max_seconds=1)


def test_transcripts_resume_after_their_last_whole_line(three_clips, tmp_path):
    (saved := tmp_path / "transcripts.txt").write_text("kept\ncut of")
    assert transcripts(three_clips, {}, "unused", saved) == ["kept", "qqq", "No, no!"]
    assert saved.read_text() == "kept\nqqq\nNo, no!\n"


def test_a_row_holds_the_phones_of_whole_clips_of_known_words(three_clips):
    english, texts = load_language(), [clip.text for clip in three_clips.clips]
    rows = Rows(three_clips, texts, english, Acoustics.simulated())
    said = set()
    for seed in range(40):
        samples, phones = rows.draw(20_000, default_rng(seed))
        assert len(samples) == 20_000
        said.add(" ".join(english.phones[phone] for phone in phones))
    assert said == {"S EH V AH N", "N OW N OW"}
