"""The commands of the lab."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bonavox.cli.options import File, Files, Json
from bonavox.cli.output import (
    finish,
    print_error,
    print_json,
    print_table,
    reported_errors,
    say,
    stage_progress,
)
from bonavox.errors import InputError, missing_extra

commands = typer.Typer(
    help="Experiments, audits and training. Needs the `lab` extra.", no_args_is_help=True
)


@contextmanager
def _in_the_lab(*, as_json: bool = False) -> Iterator[None]:
    with reported_errors(as_json=as_json), missing_extra("lab"):
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot use {error.filename or 'a file'}: {error.strerror}."
            ) from None


@commands.command()
def run(
    experiment: Annotated[Path, typer.Argument(help="A TOML file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, runs/ and the file's name.")
    ] = None,
    cache: Annotated[Path | None, typer.Option(help="By default, inside the output.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train and score an experiment's systems, and write a report. A killed run resumes."""
    output = output or Path("runs") / experiment.stem
    with _in_the_lab(as_json=as_json), stage_progress() as progress:
        from bonavox.lab.experiments.report import write_report
        from bonavox.lab.experiments.running import run_experiment
        from bonavox.lab.experiments.summary import summarise

        finished = run_experiment(
            experiment, output, cache=cache, cluster=cluster, progress=progress
        )
        summaries = summarise(finished)
        write_report(finished, summaries, output / "report.html")
    for problem in finished.dataset.problems.values():
        say(f"Note: {problem}", err=True)
    if as_json:
        for summary in summaries:
            print_json(asdict(summary))
        return
    rows = ((row.system, row.trained_on, row.tested_on, row.eer or "-") for row in summaries)
    print_table(["System", "Trained on", "Tested on", "EER"], rows)
    say(f"The report is {output / 'report.html'}.")


@commands.command()
def features(
    front_end: Annotated[str, typer.Argument(help="Such as cqcc, lfcc or file.py:function.")],
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the .npy files.")],
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Such as preset=2021; repeatable."),
    ] = None,
) -> None:
    """Write the features of files, or of every recording in a folder."""
    with _in_the_lab(), stage_progress() as progress:
        from bonavox.lab.extraction import write_features

        written, errors = write_features(front_end, option or [], files, output, progress)
    statuses = [print_error(error, as_json=False) for error in errors]
    say(f"Wrote {written} files to {output}.")
    finish(statuses)


@commands.command()
def inspect(
    first: File,
    second: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="Drawn beside it.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="PNG, SVG or PDF.")] = Path(
        "inspection.png"
    ),
) -> None:
    """Draw spectrogram, constant-Q, group delay, pitch pattern and modulation, up to 20 s."""
    with _in_the_lab():
        from bonavox.lab.extraction import draw_recordings

        distortion = draw_recordings([first, *filter(None, [second])], output)
    if distortion is not None:
        say(f"Mel-cepstral distortion: {distortion:.2f} dB.")
    say(f"Wrote {output}.")


@commands.command()
def audit(
    folder: Annotated[
        Path, typer.Argument(help="Holds one folder of recordings for each speaker.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("audit.html"),
    groups: Annotated[Path | None, typer.Option(help="A table with `speaker` and `group`.")] = None,
    speakers: Annotated[int, typer.Option(min=2, help="The most speakers to attack.")] = 20,
    trials: Annotated[int, typer.Option(min=1, help="Genuine recordings for each.")] = 3,
    channels: Annotated[
        str, typer.Option(metavar="NAME,...", help="Channels to try, or `everyday`, or `all`.")
    ] = "",
    clones: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Holds a folder of fakes for each speaker."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: Json = False,
) -> None:
    """How safe is my set-up? Attack a throwaway store that has your settings."""
    with _in_the_lab(as_json=as_json), stage_progress() as progress:
        from bonavox.lab.audit.findings import findings, tallies
        from bonavox.lab.audit.report import write_report
        from bonavox.lab.audit.trials import run_audit

        if not output.parent.is_dir() or output.is_dir():
            raise InputError(f"Cannot write {output}: it must be a file in a folder that exists.")
        found = run_audit(
            folder,
            groups,
            speakers=speakers,
            trials=trials,
            seed=seed,
            progress=progress,
            channels=channels.replace(",", " ").split(),
            clones=clones,
        )
        write_report(found, output)
    if as_json:
        for tally in tallies(found.attempts):
            print_json(asdict(tally))
        return
    for finding in findings(found):
        say(f"- {finding.text}")
    say(f"The report is {output}.")


@commands.command()
def train(
    recipe: Annotated[
        Path, typer.Argument(help="A recipe's TOML file, or the name of one in recipes/.")
    ],
    root: Annotated[Path, typer.Option(help="For the audio. What is missing is downloaded.")],
    work: Annotated[Path, typer.Option(help="For caches and checkpoints. A killed run resumes.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the weights.")],
    manifests: Annotated[
        Path | None, typer.Option(help="By default, manifests/ beside the recipe.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Stop once this stage is done.")
    ] = None,
) -> None:
    """Build one model from public audio, on a GPU where there is one."""
    logging.getLogger("bonavox").setLevel(logging.INFO)
    recipe = recipe if recipe.suffix == ".toml" else Path("recipes", f"{recipe}.toml")
    with _in_the_lab():
        from bonavox.lab.training.recipe import Workspace
        from bonavox.lab.training.running import run_recipe

        workspace = Workspace(manifests or recipe.with_name("manifests"), root, work, output)
        run_recipe(recipe, workspace, until=until)
