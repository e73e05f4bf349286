"""An audit's HTML report."""

from collections.abc import Iterator
from pathlib import Path

from bonavox._common.pages import Markup, bullets, table, tag, write_page
from bonavox.evaluation.metrics import rate_interval
from bonavox.lab.audit.attacks import Family
from bonavox.lab.audit.findings import Tally, findings, tallies
from bonavox.lab.audit.trials import STAGES, UNCONVERTED, Audit
from bonavox.lab.experiments.splits import grouped
from bonavox.lab.pages import percent, with_code


def write_report(audit: Audit, path: Path) -> None:
    every, settings = tallies(audit.attempts), audit.settings
    threshold = "its own" if settings.min_bonafide_score is None else settings.min_bonafide_score
    parts = [
        tag(
            "p",
            f"{audit.speakers} speakers and {len(audit.attempts)} attempts, against a throwaway "
            f"store, with no lockout. Encoder {audit.encoder}; false-accept rate "
            f"{settings.false_accept_rate:g}; detector threshold: {threshold}; replay check "
            f"{'on' if settings.replay_check else 'off'}. Every channel is "
            "simulated, and so is every attack but your own clones. "
            "Rates are percentages, with 95 % intervals.",
        ),
        tag("h2", "What to do"),
        bullets(
            tag("span", tag("b", f"{f.severity}. "), f.text, " ", tag("i", with_code(f.advice)))
            for f in findings(audit)
        ),
        *_channels([tally for tally in every if tally.channel]),
        *_attacks(
            [tally for tally in every if not tally.channel], replay_check=settings.replay_check
        ),
        *_refusals(audit, every),
    ]
    if audit.notes:
        parts += [tag("h2", "Notes"), bullets(audit.notes)]
    write_page(path, "Voice authentication audit", parts)


def _share(count: int, trials: int) -> Markup:
    return percent(count / trials, rate_interval(count, trials))


def _channels(every: list[Tally]) -> Iterator[Markup]:
    rows: list[list[object]] = []
    for owners, strangers, fakes in grouped(every, lambda tally: tally.channel):
        let_in = owners.accepted / owners.trials
        rows.append(
            [
                owners.channel,
                percent(let_in, rate_interval(owners.accepted, owners.trials), error=1 - let_in),
                *(_share(tally.accepted, tally.trials) for tally in (strangers, fakes)),
                *(
                    _share(owners.verdicts.get(verdict, 0), owners.trials)
                    for verdict in ("synthetic speech", "inconclusive")
                ),
            ]
        )
    if not rows:
        return
    kind = "Clones" if fakes.family == Family.CLONE else "Vocoded copies"
    yield tag("h2", "Through each channel")
    yield table(
        [
            *("Channel", "Owners in", "Strangers in", f"{kind} in"),
            *("Owners called synthetic", "Owners inconclusive"),
        ],
        [*rows, ["Out of", *(t.trials for t in (owners, strangers, fakes, owners, owners))]],
    )
    yield tag(
        "p",
        "With your settings and no challenge. The same recordings go through every channel, and "
        "everyone is enrolled as recorded.",
    )


def _attacks(every: list[Tally], *, replay_check: bool) -> Iterator[Markup]:
    yield tag("h2", "What got through")
    yield tag(
        "p",
        "Each column adds a defence to those on its left. "
        + "The replay check is off in your settings, so the last two columns do without it. "
        * (not replay_check)
        + "Strangers, conversion and synthesis are taken to say any prompt; the rest face the real "
        "word check. The first row shows what each defence costs the right person.",
    )
    shown = [every[0], *(t for t in every if t.family != Family.GENUINE)]
    rows: list[list[object]] = []
    for family in grouped(shown, lambda tally: tally.family):
        rows.append([tag("b", family[0].family)])
        for tally in family:
            shares = [tally.passed[stage] / tally.trials for stage in STAGES]
            genuine = tally.family == Family.GENUINE
            score = "" if tally.mean_speaker_score is None else f"{tally.mean_speaker_score:+.1f}"
            cells = [f"{100 * share:.1f}" if genuine else percent(share) for share in shares]
            own = (
                f"{100 * tally.accepted / tally.trials:.1f}"
                if genuine
                else _share(tally.accepted, tally.trials)
            )
            rows.append([tally.name, tally.trials, score, *cells, own])
    stages = [stage.replace("+ ", "+\N{NO-BREAK SPACE}") for stage in STAGES]
    yield table(
        ["Attempt", "Trials", "Speaker score", *stages, "Your settings, no challenge"], rows
    )
    yield tag(
        "p",
        f"Each conversion starts from “{UNCONVERTED}”: its score shows how far the voice moved.",
    )


def _refusals(audit: Audit, every: list[Tally]) -> Iterator[Markup]:
    genuine = [attempt for attempt in audit.attempts if attempt.family == Family.GENUINE]
    groups = {
        own[0].group: tallies(own) for own in grouped(genuine, lambda a: a.group) if own[0].group
    }
    yield tag("h2", "The right person refused")
    yield table(
        ["Channel", "Trials", "Everyone", *groups, "Reasons"],
        (
            [
                *(tally.name, tally.trials),
                *(
                    _share(t.trials - t.accepted, t.trials)
                    for t in [tally, *(own[row] for own in groups.values())]
                ),
                ", ".join(f"{reason} {count}" for reason, count in tally.verdicts.items()),
            ]
            for row, tally in enumerate(t for t in every if t.family == Family.GENUINE)
        ),
    )
    yield tag(
        "p", "A retry counts as a refusal. Noise is pink, at that many decibels below the speech."
    )
