"""Decide whether a recording of several people is genuine. The worst of them decides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bonavox.evidence.parties import Party
from bonavox.evidence.records import Evidence
from bonavox.policy.decisions import judge_genuineness
from bonavox.results import Decision, Result, SpeakerVerdict, Stretch

_WORST_FIRST = [Decision.REJECT, Decision.RETRY, Decision.ACCEPT]


def judge_parties(parties: Sequence[Party], found: Sequence[Evidence]) -> Result:
    """Judge each party on its own evidence, and join the results."""
    results, verdicts = list(map(judge_genuineness, found)), []
    for number, (party, result) in enumerate(zip(parties, results, strict=True), 1):
        turns = tuple(party.stretches())
        suspect = [replace(one, channel=party.channel) for one in result.suspect_stretches]
        # A stretch runs on through pauses, in which it would blame whoever else speaks.
        if sum(other.channel == party.channel for other in parties) > 1:
            suspect = list(_overlaps(suspect, turns))
        verdicts.append(
            SpeakerVerdict(
                *(number, party.channel, result.decision, result.reasons, result.bonafide_score),
                *(party.speech.seconds, turns, tuple(suspect)),
            )
        )
    stretches = (stretch for verdict in verdicts for stretch in verdict.suspect_stretches)
    return replace(
        min(results, key=lambda r: (_WORST_FIRST.index(r.decision), r.bonafide_score or 0)),
        speech_seconds=sum(verdict.speech_seconds for verdict in verdicts),
        suspect_stretches=tuple(sorted(stretches, key=lambda stretch: stretch.start)),
        speakers=tuple(verdict for verdict in verdicts if verdict.turns),
    )


def _overlaps(stretches: Sequence[Stretch], turns: Sequence[Stretch]) -> Iterator[Stretch]:
    for stretch in stretches:
        for turn in turns:
            if (start := max(stretch.start, turn.start)) < (end := min(stretch.end, turn.end)):
                yield replace(stretch, start=start, end=end)
