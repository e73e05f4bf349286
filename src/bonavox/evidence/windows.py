"""Gather the evidence in a live call window by window, so that no model hears speech twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from bonavox._common.arrays import Floats, Seconds
from bonavox.audio import SAMPLE_RATE, Quality, Speech, measure_quality
from bonavox.audio.background import background
from bonavox.audio.silero import CHUNK_SAMPLES
from bonavox.evidence.examiner import Examiner
from bonavox.evidence.loops import looped
from bonavox.evidence.records import Evidence, Genuineness, Voice
from bonavox.features.fingerprint import Fingerprint
from bonavox.speaker.encoder import Encoder, Encoding
from bonavox.speaker.recogniser import Recogniser
from bonavox.speaker.turns import Split, find_split
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.spoof.detector import REPLAY_DETECTOR, Detector, Finding, load_detector

# 3.5 s, so that four windows and the second in which the last one ends stay under 15 s.
WINDOW_CHUNKS = 108
_CHUNK_MS = 1000 * CHUNK_SAMPLES // SAMPLE_RATE


class Window:
    """A few seconds of a call's speech. A model runs on it when first asked, and only then."""

    def __init__(self, speech: Speech) -> None:
        self.speech = speech.without(background(speech))
        self._encodings: dict[str, Encoding] = {}
        self._vectors: dict[Detector, Floats] = {}

    @cached_property
    def quality(self) -> Quality:
        return measure_quality(self.speech)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """On the time line of the whole call."""
        return self._pauseless_fingerprint.spread(self.speech.chunks, _CHUNK_MS)

    @cached_property
    def unlooped_seconds(self) -> Seconds:
        """How much of its speech is no copy of an earlier part of it."""
        pauseless = Speech(self.speech.samples, np.arange(len(self.speech.chunks)))
        copied = looped(pauseless, self._pauseless_fingerprint)
        return self.speech.seconds * (1 - float(copied.mean()))

    def encoding(self, encoder: Encoder) -> Encoding:
        if encoder.version not in self._encodings:
            self._encodings[encoder.version] = encoder.encode(self.speech.samples)
        return self._encodings[encoder.version]

    def voiceprint(self, recogniser: Recogniser) -> Voiceprint:
        return self.encoding(recogniser.encoder).voiceprint(narrowband=self.quality.narrowband)

    def vectors(self, detector: Detector) -> Floats:
        if detector not in self._vectors:
            self._vectors[detector] = detector.vectors(self.speech.samples)
        return self._vectors[detector]

    @cached_property
    def _pauseless_fingerprint(self) -> Fingerprint:
        return Fingerprint.of(self.speech.samples, SAMPLE_RATE)


Windows = Sequence[Window]


@dataclass
class WindowExaminer:
    """Adds up the evidence of a call's windows, as if they were one recording."""

    examiner: Examiner
    versions: Sequence[str | None] = (None,)
    """Of the encoders that a voice needs, with the store's first."""

    @property
    def recogniser(self) -> Recogniser:
        return self.examiner.recogniser_for(self.versions[0])

    def evidence(self, windows: Windows, share: float = 1.0) -> Evidence:
        """All but the search for a second speaker, at this `share` of the spoof accept rate."""
        return Evidence(quality_of(windows), self.genuineness(windows, share), self.voice(windows))

    def voice(self, windows: Windows) -> Voice:
        recognisers = map(self.examiner.recogniser_for, self.versions)
        voiceprints = {one.version: voiceprint_of(windows, one) for one in recognisers}
        fingerprint = Fingerprint.joined([window.fingerprint for window in windows])
        return Voice(self.recogniser.version, voiceprints, fingerprint, Split())

    def genuineness(self, windows: Windows, share: float = 1.0) -> Genuineness:
        settings = self.examiner.settings
        rate = settings.spoof_accept_rate
        synthesis = _judge(
            self.examiner.detector, windows, share * rate, settings.min_bonafide_score
        )
        if not settings.replay_check:
            return Genuineness(synthesis, None)
        return Genuineness(synthesis, _judge(load_detector(REPLAY_DETECTOR), windows, rate))

    def split(self, windows: Windows, *, thorough: bool) -> Split:
        encoder, narrowband = self.recogniser.turn_encoder, quality_of(windows).narrowband
        samples = np.concatenate([window.speech.samples for window in windows])
        # The steps of windows that were encoded apart would differ, even for one speaker.
        heard = encoder.encode(samples) if windows[1:] else windows[0].encoding(encoder)
        return find_split(encoder, samples, heard.steps, narrowband=narrowband, thorough=thorough)


def voiceprint_of(windows: Windows, recogniser: Recogniser) -> Voiceprint:
    return reduce(add, (window.voiceprint(recogniser) for window in windows))


def quality_of(windows: Windows) -> Quality:
    each = [window.quality for window in windows]
    seconds = [quality.speech_seconds for quality in each]
    measures = [(quality.snr_db, quality.clipped_share, quality.narrowband) for quality in each]
    snr_db, clipped_share, narrowband = np.average(measures, axis=0, weights=seconds).tolist()
    return Quality(sum(seconds), snr_db, clipped_share, narrowband > 0.5)


def _judge(
    detector: Detector, windows: Windows, rate: float, threshold: float | None = None
) -> Finding:
    vectors = np.concatenate([window.vectors(detector) for window in windows])
    chunks = np.concatenate([window.speech.chunks for window in windows])
    # The detector reads only times from the speech, and expects one vector for each of its own
    # windows. Ours were each rounded to whole vectors, so their time line is stretched to fit.
    length = len(vectors) * round(detector.head.window_seconds * SAMPLE_RATE)
    places = np.linspace(0, len(chunks) - 1, -(-length // CHUNK_SAMPLES)).round().astype(int)
    time_line = Speech(np.broadcast_to(np.float32(0), length), chunks[places])
    return detector.judge(vectors, time_line, rate, threshold)
