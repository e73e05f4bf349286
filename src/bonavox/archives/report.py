"""Write the verdict on one recording as a page that stands alone, for an analyst to hand on."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import av

from bonavox._common.arrays import Seconds
from bonavox._common.pages import Markup, bullets, table, tag, write_page
from bonavox._common.times import clock
from bonavox.archives.error_rates import CHANNEL_NAMES, ErrorRates, possible_channels
from bonavox.archives.timeline import timeline
from bonavox.audio import SAMPLE_RATE, RawAudio, Recording, find_speech, measure_quality
from bonavox.audio.headerless import File
from bonavox.audio.tracks import TrackFormat
from bonavox.errors import InputError
from bonavox.evidence.examiner import Examiner
from bonavox.results import Decision, Reason, Result, SpeakerVerdict, Stretch
from bonavox.screening import Prompts, check
from bonavox.settings import Settings

_QUALITY_SAMPLES = 600 * SAMPLE_RATE
_LISTED_STRETCHES = 12
_HEADLINES = {
    Decision.ACCEPT: "No sign of synthetic speech was found",
    Decision.REJECT: "Some of the speech is likely not genuine",
    Decision.RETRY: "This recording does not settle whether its speech is genuine",
}
# A result's own message tells a caller what to do next, which nobody can do about a file.
_FINDINGS = {
    Reason.SOUNDS_GENUINE: "No sign of synthesis",
    Reason.SYNTHETIC_SPEECH: "Sounds synthetic",
    Reason.LOUDSPEAKER_REPLAY: "Sounds as if a loudspeaker played it",
    Reason.INCONCLUSIVE: "Shows neither that it is genuine nor that it is synthetic",
    Reason.NO_SPEECH: "No speech was found",
    Reason.TOO_LITTLE_SPEECH: "Too little speech to judge",
    Reason.CLIPPED: "Too distorted by clipping to judge",
    Reason.TOO_NOISY: "Too much noise or echo to judge",
}
_STYLE = """
body { max-width: 62rem }
th, td { text-align: left; vertical-align: top }
td { overflow-wrap: anywhere }
h2 { margin-top: 1.8rem }
svg { width: 100% }
.verdict { padding: .7rem 1rem; border-left: .4rem solid; font-size: 1.25rem; font-weight: 600 }
.accept { color: #17603a; background: #e9f5ee }
.reject { color: #a32a16; background: #fcebe8 }
.retry { color: #7a5200; background: #fdf4dd }
"""


def write_report(
    audio: File | RawAudio,
    output: str | os.PathLike[str],
    *,
    channel: int | None = None,
    start: Seconds = 0,
    end: Seconds | None = None,
    skip: Prompts = None,
    settings: Settings | None = None,
) -> Result:
    """Check a file as `check` does, write the HTML page, and return the result."""
    file, output = audio.source if isinstance(audio, RawAudio) else audio, Path(output)
    # So that a slip in the order of arguments cannot overwrite a recording.
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name must end in .html, and {output} does not.")
    if not isinstance(file, str | os.PathLike | bytes):
        raise InputError("A report shows a file's hash, so it needs a path or the file's bytes.")
    examiner = Examiner(settings or Settings())
    recording = Recording.load(audio, channel=channel)
    result = check(recording, start=start, end=end, skip=skip, settings=examiner.settings)
    end = recording.seconds if end is None else min(end, recording.seconds)
    judged = recording.mono()[int(start * SAMPLE_RATE) : round(end * SAMPLE_RATE) + 1]
    narrowband = measure_quality(find_speech(judged[:_QUALITY_SAMPLES])).narrowband
    name = "standard input" if isinstance(file, bytes) else Path(file).name
    facts = {
        "SHA-256": tag("code", _digest(file)),
        "Codec": "; ".join(map(_described, recording.formats)),
        "Length": clock(recording.seconds),
        "Judged": _scope(result, channel, start, end, recording.seconds),
        "Detector": examiner.detector.version,
        "Speaker model": examiner.recogniser.version,
        "Checked": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, with Bonavox {version('bonavox')}",
    }
    kinds = possible_channels((one.codec for one in recording.formats), narrowband=narrowband)
    parts = [
        Markup(f'<p class="verdict {result.decision}">{_HEADLINES[result.decision]}.</p>'),
        *_speakers(result),
        tag("h2", "Timeline"),
        timeline(judged, start, result),
        tag("p", "Blue bars show who speaks. Red marks what sounds synthetic."),
        tag("h2", "How far to trust this"),
        *_trust(examiner, kinds),
        tag("h2", "The file"),
        table(["File", name], list(facts.items())),
    ]
    write_page(output, f"Check for synthetic speech: {name}", parts, style=_STYLE)
    return result


def _digest(file: str | os.PathLike[str] | bytes) -> str:
    if isinstance(file, bytes):
        return hashlib.sha256(file).hexdigest()
    with Path(file).open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _described(track: TrackFormat) -> str:
    channels = "mono" if track.channels == 1 else f"{track.channels} channels"
    return f"{av.Codec(track.codec).long_name}, {track.sample_rate} Hz, {channels}"


def _scope(
    result: Result, channel: int | None, start: Seconds, end: Seconds, seconds: Seconds
) -> str:
    scope = "The whole length" if (start, end) == (0, seconds) else _times([Stretch(start, end)])
    if channel is not None:
        scope += f", on channel {channel} alone"
    if result.skipped_stretches:
        scope += f", but for the known prompts at {_times(result.skipped_stretches)}"
    return scope


def _speakers(result: Result) -> Iterator[Markup]:
    def row(verdict: SpeakerVerdict) -> list[str]:
        side, score = verdict.channel and f", channel {verdict.channel}", verdict.bonafide_score
        return [
            f"Speaker {verdict.speaker}{side or ''}",
            f"{verdict.speech_seconds:.1f} s",
            _findings(verdict.reasons),
            "" if score is None else f"{score:+.1f}",
            _times(verdict.suspect_stretches),
        ]

    if not result.speakers:
        yield tag("p", f"{_findings(result.reasons)}.")
        return
    yield table(["Who", "Speech", "Finding", "Score", "Suspect at"], map(row, result.speakers))
    yield tag(
        "p",
        "The score is the natural logarithm of a likelihood ratio. Above zero it speaks for "
        "genuine speech, and below zero for synthetic speech.",
    )


def _findings(reasons: Sequence[Reason]) -> str:
    return ". ".join(_FINDINGS[reason] for reason in reasons)


def _times(stretches: Sequence[Stretch]) -> str:
    shown = [f"{clock(one.start)} to {clock(one.end)}" for one in stretches[:_LISTED_STRETCHES]]
    more = len(stretches) - len(shown)
    return ", ".join(shown) + (f", and {more} more" if more else "")


def _trust(examiner: Examiner, kinds: Sequence[str]) -> Iterator[Markup]:
    rates = ErrorRates.load()
    if rates.hold_for(examiner):
        which = "This is the measured channel that has this file's codec."
        if len(kinds) > 1:
            which = (
                "The first row fits this file's codec and bandwidth best. A file does not show "
                "what the speech went through earlier, so the others may apply instead."
            )
        yield tag(
            "p",
            f"The same detector was tried on {rates.genuine_recordings} genuine recordings and "
            f"{rates.fake_recordings} fakes that it was not trained on, each of a sentence or two, "
            f"sent through simulated channels. {which}",
        )
        measured = ((CHANNEL_NAMES[kind], rates.channels[kind]) for kind in kinds)
        yield table(
            ["Channel", "Genuine speech called synthetic", "Fakes passed as genuine"],
            ([name, f"{r.genuine_flagged:g} %", f"{r.fakes_passed:g} %"] for name, r in measured),
        )
    else:
        yield tag("p", "For this detector and these settings, no measured rates apply.")
    yield bullets(
        [
            "A flag is a reason to listen, not proof. Where fakes are rare, most flags are false.",
            "A long call, or a generator newer than those tried, may be misjudged more often.",
            "Speakers are told apart automatically. The check does not say who they are.",
        ]
    )
