"""Fit how far a speaker score speaks against a clone, for each speaker encoder."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import Field
from scipy import optimize

from bonavox._common.arrays import Floats
from bonavox._common.parallel import on_all_cores, one_blas_thread
from bonavox.audio import SAMPLE_RATE, Speech, measure_quality
from bonavox.audio.silero import CHUNK_SAMPLES
from bonavox.lab.data.speech import SpeechCache
from bonavox.lab.training.recipe import RecipeSettings, Workspace
from bonavox.lab.training.synthesis.corpus import Corpus, Pick
from bonavox.lab.training.synthesis.held_out import through
from bonavox.settings import Settings
from bonavox.speaker.recogniser import Recogniser, load_recogniser
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.spoof.calibration import VoiceFusion
from bonavox.statistics.logistic import fit_logistic

_log = logging.getLogger(__name__)

_FALSE_ACCEPT_RATE = 0.001
_MIN_TRIALS = 10
_HIGHEST_QUANTILE = 0.75
_MIN_SAMPLES, _ENROLLED_SAMPLES, _PROBES_PER_OWNER = 2 * SAMPLE_RATE, 8 * SAMPLE_RATE, 3


class FusionSettings(RecipeSettings):
    encoders: list[str]
    owners: list[str]
    """Development manifests with several clips of each speaker."""
    sources: list[str]
    """Repositories that publish clones of a voice together with a recording of that voice."""
    channels: list[str] = Field(min_length=1)
    """Each trial goes through one of them, on both sides."""
    trials: int = Field(ge=1)
    """The most of each kind."""


@dataclass(frozen=True)
class Trial:
    enrolled: Sequence[Pick]
    probe: Pick


def fit_fusions(
    settings: FusionSettings, corpus: Corpus, fake_margins: Sequence[Floats], workspace: Workspace
) -> dict[str, VoiceFusion]:
    """By encoder version. The first encoder also tells whose voice each clone imitates."""
    recognisers = [load_recogniser(version, Settings().models) for version in settings.encoders]
    owners = [workspace.speech(name, max_seconds=None) for name in settings.owners]
    digests = [speech.digest for speech in owners]
    inputs = corpus.held_out_key, digests, settings.model_dump(exclude={"encoders"})
    folder = workspace.folder("fusion", *inputs, settings.encoders[:1])
    published = corpus.published + corpus.held_out
    kinds = {
        "owners": cache(lambda: _owner_trials(owners, settings)),
        "clones": cache(lambda: _clone_trials(published, recognisers[0], settings)),
    }
    fusions = {}
    for by in recognisers:
        owner_scores, clone_scores = (
            _matching_scores(trials, by, settings.channels, folder / f"{by.version}-{kind}.npy")
            for kind, trials in kinds.items()
        )
        if fusion := fit_fusion(owner_scores, clone_scores, fake_margins):
            fusions[by.version] = fusion
    return fusions


def _clone_trials(picks: Sequence[Pick], by: Recogniser, settings: FusionSettings) -> list[Trial]:
    """Each clone against the genuine clip of its page that it matches second best.

    The best is its prompt, and an attacker does not have the very recording that was enrolled.
    Where the page has no other clip of that voice, the trial fails the speaker check.
    """
    trials = []
    for source in settings.sources:
        own = [pick for pick in picks if pick.clip.source == source and pick.length >= _MIN_SAMPLES]
        genuine = [pick for pick in own if pick.clip.genuine]
        clones = [p for p in own if p.clip.system.startswith(("tts", "clone", "vc"))]
        clones = clones[:: -(-len(clones) * len(settings.sources) // settings.trials) or 1]
        if genuine[1:] and clones:
            sides = ([_voiceprint(p.samples, by) for p in side] for side in (genuine, clones))
            prompts, probes = map(by.scorer.space.directions, sides)
            nearest = (prompts @ probes.T).argsort(axis=0)[-2]
            trials += [Trial([genuine[at]], one) for at, one in zip(nearest, clones, strict=True)]
    return trials


def _owner_trials(corpora: Sequence[SpeechCache], settings: FusionSettings) -> list[Trial]:
    """Each development speaker's first clips as an enrollment, against the last ones."""
    trials = []
    for speech in corpora:
        for numbers in speech.by_speaker():
            picks = [Pick(speech, n) for n in numbers if speech.lengths[n] >= _MIN_SAMPLES]
            enough = np.searchsorted(np.cumsum([p.length for p in picks]), _ENROLLED_SAMPLES) + 1
            trials += [Trial(picks[:enough], p) for p in picks[enough:][-_PROBES_PER_OWNER:]]
    chosen = np.random.default_rng(0).permutation(len(trials))[: settings.trials]
    return [trials[index] for index in chosen]


def _matching_scores(
    trials: Callable[[], list[Trial]], recogniser: Recogniser, channels: Sequence[str], saved: Path
) -> Floats:
    """The speaker scores of the trials that pass the speaker check."""

    def embed(number: int) -> Floats:
        trial, channel = trials()[number], channels[number % len(channels)]
        sides = (
            np.hstack([through(channel, p) for p in s]) for s in (trial.enrolled, [trial.probe])
        )
        return np.array(
            [np.frombuffer(_voiceprint(s, recogniser).to_bytes(), np.uint8) for s in sides]
        )

    if not saved.exists():
        with one_blas_thread():
            np.save(saved, np.array(list(on_all_cores(embed, range(len(trials()))))))
    pairs = ([Voiceprint.from_bytes(side.tobytes()) for side in pair] for pair in np.load(saved))
    matches = [recogniser.scorer.match(enrolled, probe) for enrolled, probe in pairs]
    return np.array([match.score for match in matches if match.margin(_FALSE_ACCEPT_RATE) >= 0])


def fit_fusion(
    owners: Floats, clones: Floats, fake_margins: Sequence[Floats]
) -> VoiceFusion | None:
    """Weigh the speaker score by logistic regression, or give None where it tells nothing.

    `fake_margins` holds, for each channel, how far the detector's scores of fakes lie above its
    threshold. The neutral score is set so that the fusion lets no more matching clones in.
    """
    if min(len(owners), len(clones)) < _MIN_TRIALS:
        return None
    lowest, highest = float(np.median(clones)), float(np.quantile(owners, _HIGHEST_QUANTILE))
    if lowest >= highest:
        return None
    scores = np.concatenate([owners, clones]).clip(lowest, highest)
    weight = float(fit_logistic(scores[:, None], np.arange(len(scores)) < len(owners))[0])
    _log.info("%d owners and %d clones match; weight %.3f", len(owners), len(clones), weight)
    before = max(np.mean(margins >= 0) for margins in fake_margins)
    if weight <= 0 or before == 1:
        return None

    def gained(neutral: float) -> float:
        credits = weight * (scores[len(owners) :] - neutral)
        return float(max(np.mean(m[:, None] + credits >= 0) for m in fake_margins) - before - 1e-9)

    neutral = optimize.bisect(gained, lowest - 100 / weight, highest, xtol=1e-3)
    return VoiceFusion(
        weight=weight, neutral_score=neutral, lowest_score=lowest, highest_score=highest
    )


def _voiceprint(samples: Floats, recogniser: Recogniser) -> Voiceprint:
    whole_chunks = samples[: len(samples) // CHUNK_SAMPLES * CHUNK_SAMPLES]
    narrowband = measure_quality(Speech(whole_chunks, np.arange(0))).narrowband
    return recogniser.encoder.voiceprint(samples, narrowband=narrowband)
