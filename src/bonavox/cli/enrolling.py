"""The command that enrolls one speaker, or a list of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bonavox
from bonavox.cli.options import (
    Agents,
    Channel,
    Encoding,
    Json,
    SampleRate,
    Skip,
    recordings_in,
    sources,
)
from bonavox.cli.output import (
    ERROR,
    STATUS,
    finish,
    print_json,
    print_result,
    print_table,
    progress_bar,
    reported_errors,
    rounded_up,
    say,
)

if TYPE_CHECKING:
    from bonavox.archives import ListedEnrollment

commands = typer.Typer()


@commands.command()
def enroll(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The speaker's name: any text.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            help="Recordings, folders of them, or - for standard input.",
            readable=False,
        ),
    ] = None,
    listing: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="LIST",
            help="Enroll everyone in a table of speaker, path, channel and consent.",
        ),
    ] = None,
    root: Annotated[
        Path | None, typer.Option(help="Where the list's paths start; by default beside it.")
    ] = None,
    agents: Agents = None,
    skip: Skip = None,
    failures: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write the list's failed rows here.")
    ] = None,
    consent: Annotated[
        str | None, typer.Option(help="How the person agreed; kept with them.")
    ] = None,
    allow_watched: Annotated[
        bool, typer.Option("--allow-watched", help="Take a voice that is on a watchlist.")
    ] = False,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Add speech to a voiceprint, or enroll a whole list of speakers."""
    from bonavox.audio.files import expand_folders

    if listing is not None and name is None:
        from bonavox import archives

        with reported_errors(as_json=as_json):
            if failures is not None and failures.resolve() == listing.resolve():
                raise bonavox.InputError("The table of failures would overwrite the list.")
            with bonavox.Authenticator() as authenticator, progress_bar("Speakers") as progress:
                outcomes = archives.enroll_list(
                    authenticator,
                    listing,
                    root=root,
                    agents=recordings_in(agents),
                    skip=recordings_in(skip),
                    channel=channel,
                    consent=consent,
                    allow_watched=allow_watched,
                    encoding=encoding,
                    sample_rate=sample_rate,
                    progress=progress,
                )
            statuses = _print_listed(outcomes, as_json=as_json)
            if failures is not None:
                archives.write_failures(failures, outcomes)
        finish(statuses)
    if name is None or not files or listing is not None:
        raise typer.BadParameter("Give either NAME and FILE..., or --from LIST.")
    if root or agents or skip or failures:
        raise typer.BadParameter("--root, --agents, --skip and --failures go with --from LIST.")
    with reported_errors(as_json=as_json), bonavox.Authenticator() as authenticator:
        files = expand_folders(files, any_name=encoding is not None)
        clips = sources(files, encoding, sample_rate)
        enrollment = authenticator.enroll(
            name, clips, channel=channel, consent=consent, allow_watched=allow_watched
        )
    state = {
        "complete": enrollment.complete,
        "enrolled_seconds": enrollment.speech_seconds,
        "seconds_needed": enrollment.seconds_needed,
        "same_voice_as": enrollment.same_voice_as,
    }
    statuses = [
        print_result(result, file, as_json=as_json, path=file, **state)
        for file, result in zip(files, enrollment.clips, strict=True)
    ]
    if not as_json and enrollment.complete:
        say(f"{enrollment.name} is enrolled, with {enrollment.speech_seconds:.1f} s of speech.")
        _print_same_voice(enrollment.name, enrollment.same_voice_as)
    elif not as_json:
        needed = rounded_up(enrollment.seconds_needed)
        say(f"{enrollment.name} is not enrolled yet: {needed} s more of speech are needed.")
    finish(statuses)


def _print_listed(outcomes: Sequence["ListedEnrollment"], *, as_json: bool) -> list[int]:
    """Print what became of a list's speakers, and return the exit status of each failure."""
    failures = sorted((f for one in outcomes for f in one.failures), key=lambda f: f.row.line)
    statuses = [STATUS.get(failure.outcome, ERROR) for failure in failures]
    if as_json:
        for outcome in outcomes:
            print_json(asdict(outcome))
        return statuses
    if failures:
        rows = ((f.row.line, f.row.speaker, f.row.path, f.message) for f in failures)
        print_table(["Line", "Speaker", "Recording", "Why it failed"], rows)
    for outcome in outcomes:
        _print_same_voice(outcome.name, outcome.same_voice_as)
    states = Counter(outcome.state for outcome in outcomes)
    say(
        f"Speakers enrolled: {states['enrolled']}. Enrolled before: {states['enrolled_before']}. "
        f"Not enrolled: {states['not_enrolled']}."
    )
    return statuses


def _print_same_voice(name: str, others: Sequence[str]) -> None:
    if others:
        say(f"Flagged: the voice of {name} is also enrolled as {', '.join(others)}.")
