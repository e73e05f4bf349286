"""Sum an audit's attempts up, and say what to do about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bonavox.evaluation.metrics import rate_interval
from bonavox.lab.audit.attacks import Family
from bonavox.lab.audit.channels import CLEAN
from bonavox.lab.audit.trials import STAGES, Attempt, Audit
from bonavox.lab.experiments.splits import grouped

_TOLERABLE_REFUSALS = 0.15
_FAKES = (Family.COPY, Family.CONVERSION, Family.SYNTHESIS, Family.TONES, Family.CLONE)


@dataclass(frozen=True)
class Tally:
    family: str
    name: str
    trials: int
    passed: dict[str, int]
    accepted: int
    """With the user's settings, and no challenge."""
    verdicts: dict[str, int]
    mean_speaker_score: float | None
    channel: str


@dataclass(frozen=True)
class Finding:
    severity: str
    text: str
    advice: str


def tallies(attempts: Sequence[Attempt]) -> list[Tally]:
    found = []
    for own in grouped(
        sorted(attempts, key=lambda a: list(Family).index(a.family)), lambda a: (a.family, a.name)
    ):
        passed = dict(zip(STAGES, np.sum([a.passed for a in own], axis=0).tolist(), strict=True))
        verdicts = Counter(attempt.verdict.replace("_", " ") for attempt in own)
        scores = [a.speaker_score for a in own if a.speaker_score is not None]
        mean = float(np.mean(scores)) if scores else None
        accepted = verdicts.pop("accept", 0)
        found.append(
            Tally(
                own[0].family,
                own[0].name.replace("_", " "),
                len(own),
                passed,
                accepted,
                dict(verdicts.most_common()),
                mean,
                own[0].channel,
            )
        )
    return found


def findings(audit: Audit) -> list[Finding]:
    every = tallies(audit.attempts)
    found = [
        *_attack_findings(audit, [tally for tally in every if not tally.channel]),
        *_channel_findings(audit, [tally for tally in every if tally.channel]),
        *_refusal_findings(audit, every),
    ]
    ordered = sorted(found, key=lambda finding: ("High", "Medium", "Low").index(finding.severity))
    cloned = any(tally.family == Family.CLONE for tally in every)
    return [*ordered, _NOT_COVERED_BY_CLONES if cloned else _NOT_COVERED]


def _listed(chosen: list[Tally], counts: list[int]) -> str:
    return "; ".join(
        f"{t.name}, {count} of {t.trials}" for t, count in zip(chosen, counts, strict=True)
    )


def _attack_findings(audit: Audit, every: list[Tally]) -> Iterator[Finding]:
    fakes = [tally for tally in every if tally.family in _FAKES and tally.accepted]
    if despite := [tally for tally in fakes if tally.passed[STAGES[-1]]]:
        yield Finding(
            "High",
            "Fakes that can answer a challenge were accepted: "
            f"{_listed(despite, [t.passed[STAGES[-1]] for t in despite])}.",
            "Raise BONAVOX_MIN_BONAFIDE_SCORE, or run `bonavox adapt` on such fakes, and audit "
            "again. Ask for a second factor before anything of value.",
        )
    recordings = [t for t in every if t.family == Family.RECORDING and t.accepted]
    if stopped := recordings + [tally for tally in fakes if tally not in despite]:
        left = sum(tally.passed[STAGES[-1]] for tally in stopped)
        yield Finding(
            "High",
            "Without a challenge, these were accepted: "
            f"{_listed(stopped, [t.accepted for t in stopped])}. With one, {left} were.",
            "Use challenges, and give the `passive` scope only to keys whose audio comes from a "
            "channel that you control.",
        )
    strangers = next(tally for tally in every if tally.name == "anyone else")
    if _too_many(strangers, audit):
        yield Finding(
            "High",
            f"Too many strangers were accepted: {strangers.accepted} of {strangers.trials}.",
            "Run `bonavox calibrate` on your speakers, or lower BONAVOX_FALSE_ACCEPT_RATE.",
        )
    closest = next(tally for tally in every if tally.name == "closest stranger")
    if closest.accepted:
        yield Finding(
            "Medium",
            f"The closest-sounding stranger was accepted for {closest.accepted} of "
            f"{closest.trials} speakers. A challenge does not stop that.",
            "The false-accept rate is an average, and an attacker can pick a similar voice. Lower "
            "BONAVOX_FALSE_ACCEPT_RATE, and ask for a second factor before anything of value.",
        )


def _channel_findings(audit: Audit, every: list[Tally]) -> Iterator[Finding]:
    fakes = [tally for tally in every if tally.family in _FAKES]
    clean = max((tally.accepted for tally in fakes if tally.channel == CLEAN), default=0)
    if helped := [tally for tally in fakes if tally.accepted > clean]:
        yield Finding(
            "High",
            "A channel, which the attacker can choose, let more fakes in: "
            f"{_listed(helped, [t.accepted for t in helped])}.",
            "Lower BONAVOX_SPOOF_ACCEPT_RATE, and ask for a second factor for anything of value.",
        )
    strangers = (tally for tally in every if tally.family == Family.STRANGER)
    if open_to := [tally for tally in strangers if _too_many(tally, audit)]:
        yield Finding(
            "High",
            "Too many strangers were accepted through a channel: "
            f"{_listed(open_to, [t.accepted for t in open_to])}.",
            "Run `bonavox calibrate` on speech from that channel.",
        )


def _too_many(strangers: Tally, audit: Audit) -> bool:
    return rate_interval(strangers.accepted, strangers.trials)[0] > audit.settings.false_accept_rate


def _refusal_findings(audit: Audit, every: list[Tally]) -> Iterator[Finding]:
    genuine = [tally for tally in every if tally.family == Family.GENUINE]
    if hard := [t for t in genuine if 1 - t.accepted / t.trials > _TOLERABLE_REFUSALS]:
        causes = sum((Counter(tally.verdicts) for tally in hard), Counter[str]())
        yield Finding(
            "Medium",
            "The right person was often refused: "
            f"{_listed(hard, [t.trials - t.accepted for t in hard])}. "
            f"The commonest reason: {causes.most_common(1)[0][0]}.",
            "Enroll over the channel that people will use, run `bonavox calibrate` on it, and keep "
            "another way to sign in.",
        )
    # One recording through many channels is not many trials.
    recorded = (a for a in audit.attempts if a.family == Family.GENUINE and not a.channel)
    groups = grouped(recorded, lambda a: a.group)
    bounds = {
        own[0].group: rate_interval(sum(a.verdict != "accept" for a in own), len(own))
        for own in groups
    }
    worst, best = max(bounds, key=lambda g: bounds[g][0]), min(bounds, key=lambda g: bounds[g][1])
    if bounds[worst][0] > bounds[best][1]:
        yield Finding(
            "Medium",
            f"The group {worst!r} is refused clearly more often than {best!r}.",
            "Check how each group was recorded, and calibrate with both in it.",
        )


_NOT_COVERED = Finding(
    "Not tested",
    "Neural voice clones, real loudspeakers and human mimics are not among these attacks.",
    "Make clones of your own speakers, and give them with --clones.",
)
_NOT_COVERED_BY_CLONES = Finding(
    "Not tested",
    "Real loudspeakers and human mimics are not among these attacks.",
    "Record some, and measure them with `bonavox score`.",
)
