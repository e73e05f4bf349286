"""The commands that score protocols and report error rates."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bonavox
from bonavox.cli.evaluations import comparison_fields, evaluation_fields, print_comparison
from bonavox.cli.options import Channel, Json
from bonavox.cli.output import print_json, progress_bar, reported_errors, say
from bonavox.errors import InputError, missing_extra

if TYPE_CHECKING:
    from bonavox.evaluation.comparison import Comparison, System

commands = typer.Typer()


@commands.command()
def score(
    trials: Annotated[
        Path,
        typer.Option(help="A table with `path`, and with --enroll `speaker`. The rest is kept."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table of scores to write.")],
    enroll: Annotated[
        Path | None,
        typer.Option(help="A table with `speaker` and `path`. Without it, only the detector runs."),
    ] = None,
    root: Annotated[
        Path | None, typer.Option(help="Where the paths start; by default, the trials' folder.")
    ] = None,
    channel: Channel = None,
    as_json: Json = False,
) -> None:
    """Score a protocol of enrollments and trials, or a list of recordings. Needs no store."""
    from bonavox.evaluation.protocols import score_protocol, score_recordings

    with reported_errors(as_json=as_json), progress_bar("Scoring") as progress:
        root = root or trials.parent
        if enroll is None:
            check = partial(bonavox.check, channel=channel)
            results = score_recordings(trials, root, output, check, progress=progress)
        else:
            results = score_protocol(
                enroll, trials, root, output, channel=channel, progress=progress
            )
    counted = Counter(result.decision.value for result in results)
    counts = {decision: counted[decision] for decision in ("accept", "reject", "retry")}
    if as_json:
        print_json({"output": output, "trials": len(results), **counts})
    else:
        summary = ", ".join(f"{count} {decision}" for decision, count in counts.items())
        say(f"Wrote {len(results)} trials to {output}: {summary}.")


@commands.command()
def evaluate(
    scores: Annotated[
        list[Path],
        typer.Argument(
            help="Tables of scores, ASVspoof's files, or the output of `check --json`. "
            "Further ones are compared with the first."
        ),
    ],
    key: Annotated[Path | None, typer.Option(help="The labels, if the scores have none.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            help="Use this column of scores alone. Repeat it to name one for each system."
        ),
    ] = None,
    subset: Annotated[
        str | None, typer.Option(help="Use only the rows that have this in the column `subset`.")
    ] = None,
    verifier: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|asvspoof5",
            help="For the t-DCF: a verifier's labelled scores, or ASVspoof 5's fixed error rates.",
        ),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Add the errors at this score.")] = None,
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="Or at these scores' EER threshold; one for each file."),
    ] = None,
    dev_key: Annotated[Path | None, typer.Option(help="The labels of --dev.")] = None,
    known: Annotated[str, typer.Option(help="The attacks seen in training, as A01,A02.")] = "",
    intervals: Annotated[bool, typer.Option(help="Bootstrap the EERs' intervals.")] = True,
    resample: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN|trials",
            help="What the bootstrap draws. A comparison draws speakers, or else sources.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the DET curves, and one system's histograms.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Report error rates and costs, overall and for each attack, and compare systems."""
    from bonavox.evaluation import comparison, measures, metrics

    with reported_errors(as_json=as_json):
        systems = _systems(scores, column or [], threshold, dev or [], dev_key, subset)
        rates = None
        if verifier == "asvspoof5":
            rates = metrics.ASVSPOOF5_VERIFIER
        elif verifier is not None:
            rates = measures.read_verifier(Path(verifier), subset)
        attacks = known.replace(",", " ").split()
        if systems[1:] or resample:
            compared = comparison.compare(
                *(systems, key),
                subset=subset,
                resample=resample,
                verifier=rates,
                known=attacks,
                intervals=intervals,
            )
        else:
            found = measures.evaluate(
                *(scores[0], key),
                column=systems[0].column,
                subset=subset,
                verifier=rates,
                threshold=systems[0].threshold,
                known=attacks,
                intervals=intervals,
            )
            compared = comparison.Comparison([scores[0].name], [found], [{}], {})
        if plot is not None:
            _draw(compared, plot)
    if not as_json:
        print_comparison(compared)
    elif systems[1:] or resample:
        for fields in comparison_fields(compared):
            print_json(fields)
    else:
        print_json(evaluation_fields(compared.evaluations[0]))


def _systems(
    files: list[Path],
    columns: list[str],
    threshold: float | None,
    dev_files: list[Path],
    dev_key: Path | None,
    subset: str | None,
) -> "list[System]":
    from bonavox.evaluation import measures, metrics
    from bonavox.evaluation.comparison import System

    count = len(files) if files[1:] else max(1, len(columns))
    if len(columns) not in (0, 1, count):
        raise InputError(f"Give --column once, or once for each of the {count} files.")
    if len(dev_files) not in (0, len(files)):
        raise InputError("Each system has its own threshold, so give --dev once for each file.")
    systems = []
    for index in range(count):
        column = columns[index % len(columns)] if columns else None
        if dev_files:
            dev = dev_files[index % len(files)]
            tuned = measures.evaluate(dev, dev_key, column=column, subset=subset, intervals=False)
            classes = tuned.classes
            threshold = metrics.equal_error_threshold(classes.positives, classes.negatives)
        systems.append(System(files[index % len(files)], column, threshold))
    return systems


def _draw(compared: "Comparison", file: Path) -> None:
    with missing_extra("lab"):
        from bonavox.plots.figures import save
        from bonavox.plots.scores import det_and_histogram, det_curves
    every = (found.classes for found in compared.evaluations)
    scores = [(classes.positives, classes.strangers, classes.spoofs) for classes in every]
    systems = dict(zip(compared.names, scores, strict=True))
    save(det_curves(systems) if scores[1:] else det_and_histogram(scores[0]), file)
