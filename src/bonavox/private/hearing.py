"""On the side that has the audio: check it, and turn it into a vector of length one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bonavox.adjustments import Adjustments
from bonavox.arrays import Floats, Seconds
from bonavox.audio import Audio
from bonavox.examiner import Examiner
from bonavox.policy.enrollment import judge_new_clip
from bonavox.results import Result
from bonavox.settings import Settings
from bonavox.speaker.recogniser import load_scorer
from bonavox.speaker.voiceprint import Voiceprint

# The other side cannot know how much speech there was, so thresholds assume this much.
_ENROLLED_SECONDS, _PROBE_SECONDS = 10.0, 3.0
_LOWEST_THRESHOLD = 0.05


@dataclass(frozen=True)
class Heard:
    model: str
    clips: list[Result]
    """The quality and spoof checks of each recording."""
    seconds: Seconds
    vector: Floats | None = field(repr=False)
    """Of those that passed, if any did."""


def hear(
    recordings: Sequence[Audio], model: str | None = None, settings: Settings | None = None
) -> Heard:
    examiner = Examiner(settings or Settings())
    recogniser, clips = examiner.recogniser_for(model), []
    total: Voiceprint | None = None
    for evidence in (examiner.examine(audio, versions=[model]) for audio in recordings):
        voiceprint = evidence.voice.voiceprint if evidence.voice else None
        match = recogniser.scorer.match(total, voiceprint) if total and voiceprint else None
        clips.append(judge_new_clip(evidence, match))
        if clips[-1] and voiceprint:
            total = total + voiceprint if total else voiceprint
    if total is None:
        return Heard(recogniser.version, clips, 0.0, None)
    return Heard(
        recogniser.version, clips, total.seconds, recogniser.scorer.space.directions([total])[0]
    )


def cosine_threshold(model: str, settings: Settings, speakers: int = 1) -> float:
    """The fixed cosine at the false-accept rate, shared among that many speakers."""
    scorer = Adjustments.load(settings.home).speaker(model).apply(load_scorer(model))
    rate = settings.false_accept_rate / speakers
    return max(_LOWEST_THRESHOLD, scorer.cosine_at(rate, (_ENROLLED_SECONDS, _PROBE_SECONDS)))
