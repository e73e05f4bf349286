"""An experiment's HTML report."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonavox._common.pages import Markup, bullets, table, tag, write_page
from bonavox.evaluation import metrics
from bonavox.lab.experiments.outcomes import Scored
from bonavox.lab.experiments.running import SHORTCUTS, Run
from bonavox.lab.experiments.splits import Protocol, grouped
from bonavox.lab.experiments.summary import Summary, equal_error
from bonavox.lab.pages import percent, picture
from bonavox.plots.scores import det_curves, histograms, rate_bars

_NYQUIST_KHZ = 8


def write_report(run: Run, summaries: list[Summary], path: Path) -> None:
    parts = [*_data(run), *_matrix(summaries)]
    for rows in grouped(summaries, lambda row: (row.trained_on, row.tested_on)):
        index = 1 + [test.name for test in run.dataset.tests].index(rows[0].tested_on)
        systems = run.systems[rows[0].trained_on]
        start = f"Trained on {rows[0].trained_on}, tested" if run.plan.train else "Tested"
        parts += [tag("h2", f"{start} on {rows[0].tested_on}")]
        parts += [*_overview(rows), *_curves(systems, index), *_attacks(systems, index)]
        parts += _subbands(run.bands[rows[0].trained_on], systems, index)
    if problems := run.dataset.problems:
        parts += [
            tag("h2", f"Files that could not be used: {len(problems)}"),
            bullets(problems.values()),
        ]
    write_page(path, run.plan.title, parts)


def _data(run: Run) -> Iterator[Markup]:
    def row(use: str, protocol: Protocol) -> list[object]:
        counts = Counter(trial.label.value for trial in protocol.trials)
        simulated = sorted({step for trial in protocol.trials for step in trial.clip.simulate})
        listed = ", ".join(f"{count} {label}" for label, count in sorted(counts.items()))
        return [protocol.name, use, listed, ", ".join(simulated) or "nothing"]

    dataset, audio = run.dataset, run.plan.audio
    rows = [
        row(use, protocol)
        for pair in dataset.trainings
        for use, protocol in zip(("training", "thresholds, fusion"), pair, strict=True)
        if protocol.trials
    ]
    rows += [row("testing", test) for test in dataset.tests]
    yield table(["Split", "For", "Trials", "Simulated"], list({str(r): r for r in rows}.values()))
    kept = "Speech alone, at one level" if audio.speech_only else "Whole files"
    cut = f", cut to {audio.max_seconds:g} s" if audio.max_seconds else ""
    dropped = f" Copies of test files dropped: {dataset.dropped_copies}." * bool(
        dataset.dropped_copies
    )
    yield tag(
        "p",
        f"{kept}{cut}. Seed {run.plan.seed}.{dropped} Rates are percentages, with 95 % bootstrap "
        "intervals. Each threshold is the system's equal-error point on the development trials, "
        "and a system without those has none.",
    )


def _matrix(summaries: list[Summary]) -> Iterator[Markup]:
    rows = grouped(summaries, lambda row: row.system)
    pairs = list(dict.fromkeys((row.trained_on, row.tested_on) for row in summaries))
    yield tag("h2", "EER across corpora")
    cells = [{(r.trained_on, r.tested_on): r.eer for r in own} for own in rows]
    yield table(
        ["System", *(f"{trained} → {tested}" for trained, tested in pairs)],
        (
            [
                own[0].system,
                *(
                    percent(r.value, r.interval) if (r := found.get(p)) else percent(None)
                    for p in pairs
                ),
            ]
            for own, found in zip(rows, cells, strict=True)
        ),
    )
    if any(row.system == SHORTCUTS.name for row in summaries):
        yield tag(
            "p",
            "The shortcut baseline sees only duration, silence, loudness and bandwidth, of the "
            "audio as the systems get it. The further it is from 50 %, the more the corpus leaks "
            "its labels.",
        )


def _overview(rows: list[Summary]) -> Iterator[Markup]:
    groups = list({group: None for row in rows for group in (*row.far, *row.group_eer)})
    header = ["System", "Dev EER", "minDCF", "HTER", "Genuine refused"]
    header += [f"{measure}: {group}" for measure in ("Accepted", "EER") for group in groups]
    yield table(
        header,
        (
            [
                *(
                    row.system,
                    percent(row.dev_eer),
                    "" if row.min_dcf is None else f"{row.min_dcf:.3f}",
                ),
                *(percent(row.hter), percent(row.frr)),
                *(
                    percent(rates.get(group))
                    for rates in (row.far, row.group_eer)
                    for group in groups
                ),
            ]
            for row in rows
        ),
    )
    if any("known" in group for group in groups):
        yield tag("p", "An attack is known if the training split has it.")


def _curves(systems: dict[str, Scored], index: int) -> Iterator[Markup]:
    every = {name: scored.classes(index) for name, scored in systems.items()}
    drawn = {
        name: (classes.positives, classes.strangers, classes.spoofs)
        for name, classes in every.items()
        if len(classes.negatives) and np.isfinite(classes.positives).any()
    }
    if drawn:
        yield tag("h3", "DET curves, against all that is not genuine")
        yield picture(det_curves(drawn), "DET curves")
        yield tag("h3", "Scores")
        yield picture(histograms(drawn), "Histograms of each system's scores")


def _attacks(systems: dict[str, Scored], index: int) -> Iterator[Markup]:
    every = {name: (scored.classes(index), scored.threshold) for name, scored in systems.items()}
    first = next(iter(every.values()))[0]
    if not first.attacks or len(first.positives) == 0:
        return
    header = ["System", *(f"{name} ({len(scores)})" for name, scores in first.attacks.items())]
    yield tag("h3", "EER for each attack")
    yield table(
        header,
        (
            [name, *(percent(metrics.equal_error_rate(c.positives, s)) for s in c.attacks.values())]
            for name, (c, _) in every.items()
        ),
    )
    if accepted := [
        [name, *(percent(float(np.mean(s >= threshold))) for s in c.attacks.values())]
        for name, (c, threshold) in every.items()
        if threshold is not None
    ]:
        yield tag("h3", "Accepted, of each attack")
        yield table(header, accepted)


def _subbands(
    bands: dict[str, list[Scored]], systems: dict[str, Scored], index: int
) -> Iterator[Markup]:
    for name, alone in bands.items():
        width = _NYQUIST_KHZ / len(alone)
        titles = [f"{band * width:g}-{(band + 1) * width:g} kHz" for band in range(len(alone))]
        scored = dict(zip([*titles, "joined"], [*alone, systems[name]], strict=True))
        series = {
            f"{alone[0].protocols[at].name}": {
                t: r.value for t, s in scored.items() if (r := equal_error(s, at))
            }
            for at in (0, index)
        }
        if all(series.values()):
            yield tag("h3", f"EER for each band: {name}")
            yield picture(rate_bars(series, "EER, %"), "EER for each band")
            yield table(
                ["Split", *scored],
                ([split, *map(percent, rates.values())] for split, rates in series.items()),
            )
