"""Follow who is talking in a call, and keep enough of that voice to enroll or to watch it."""

from dataclasses import replace

from bonavox._common.arrays import Seconds
from bonavox.evidence.records import Evidence
from bonavox.evidence.windows import Window, WindowExaminer, Windows, voiceprint_of
from bonavox.speaker.recogniser import Recogniser
from bonavox.speaker.voiceprint import Voiceprint

# Odds of 50 to 1 on another person than the one who spoke a moment ago on the same line.
_OTHER_VOICE_SCORE = -4.0
_WANTED_SECONDS = 20.0
_CLIP_WINDOWS = 3


def latest_voice(windows: Windows, recogniser: Recogniser) -> list[Window]:
    """The windows since the voice last changed. This follows from the audio alone."""
    kept = list(windows[-1:])
    for window in reversed(windows[:-1]):
        if _likeness(voiceprint_of(kept, recogniser), window, recogniser) < _OTHER_VOICE_SCORE:
            break
        kept.insert(0, window)
    return kept


def _likeness(known: Voiceprint, window: Window, recogniser: Recogniser) -> float:
    return recogniser.scorer.match(known, window.voiceprint(recogniser)).score


class CallerVoice:
    """Clips of whoever talks now. Another voice starts them afresh, so that none is mixed in."""

    def __init__(self, examining: WindowExaminer) -> None:
        self._examining = examining
        self.start_afresh()
        self.changed = False
        """Whether `clips` has, since this was last reset."""

    def start_afresh(self) -> None:
        self._doubt, self.changed = 0.0, True
        self._heard: dict[str, Voiceprint] = {}
        self._finished: list[Evidence] = []
        self._unfinished: list[Window] = []

    def add(self, window: Window, *, enrollable: bool) -> None:
        """Add a window, unless its voice is in doubt.

        Only an `enrollable` clip gets the costly search for a second speaker.
        """
        recogniser = self._examining.recogniser
        known = self._heard.get(recogniser.version)
        self._doubt = min(self._doubt + _likeness(known, window, recogniser), 0) if known else 0
        if self._doubt < _OTHER_VOICE_SCORE:
            self.start_afresh()
            known = None
        elif self._doubt < 0:
            return
        voiceprint = window.voiceprint(recogniser)
        self._heard = {recogniser.version: known + voiceprint if known else voiceprint}
        wanted = max(_WANTED_SECONDS, self._examining.examiner.settings.enrollment_seconds)
        if seconds_in(self._finished) < wanted:
            self._unfinished.append(window)
            self.changed = True
            if len(self._unfinished) == _CLIP_WINDOWS:
                self.finish(enrollable=enrollable)

    def finish(self, *, enrollable: bool) -> None:
        """Make a clip of the windows so far."""
        if not self._unfinished:
            return
        clip = self._examining.evidence(self._unfinished)
        if enrollable:
            assert clip.voice is not None
            split = self._examining.split(self._unfinished, thorough=True)
            clip = replace(clip, voice=replace(clip.voice, split=split, thorough=True))
        self._finished.append(clip)
        self._unfinished, self.changed = [], True

    def clips(self) -> list[Evidence]:
        growing = [self._examining.evidence(self._unfinished)] if self._unfinished else []
        return self._finished + growing


def fit_to_enroll(clips: list[Evidence]) -> list[Evidence]:
    return [clip for clip in clips if clip.voice and clip.voice.thorough]


def seconds_in(clips: list[Evidence]) -> Seconds:
    return sum(clip.quality.speech_seconds for clip in clips)
