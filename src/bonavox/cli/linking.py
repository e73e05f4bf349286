"""The command that finds one caller in many recordings."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bonavox
from bonavox._common.times import clock
from bonavox.cli.options import (
    Agents,
    Channel,
    Encoding,
    Json,
    SampleRate,
    Skip,
    recordings_in,
)
from bonavox.cli.output import (
    finish,
    print_error,
    print_json,
    print_table,
    progress_bar,
    reported_errors,
    say,
)

if TYPE_CHECKING:
    from bonavox.archives import Links

commands = typer.Typer()


@commands.command()
def link(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER...", help="Folders of calls, or calls.", readable=False),
    ],
    agents: Agents = None,
    skip: Skip = None,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Which calls have the same caller?"""
    from bonavox import archives

    with reported_errors(as_json=as_json), progress_bar("Listening") as progress:
        links = archives.link(
            paths,
            agents=recordings_in(agents),
            skip=recordings_in(skip),
            channel=channel,
            encoding=encoding,
            sample_rate=sample_rate,
            progress=progress,
        )
    for path in links.voiceless:
        say(f"Note: no caller says enough in {path}.", err=True)
    if as_json:
        for number, group in enumerate(links.groups, 1):
            print_json({"group": number, "callers": list(map(asdict, group))})
    else:
        _print_groups(links)
    errors = links.errors.items()
    finish([print_error(bonavox.AudioError(why), as_json=as_json, path=at) for at, why in errors])


def _print_groups(links: "Links") -> None:
    rows = [
        (number, one.path, one.channel or "-", clock(one.start), f"{one.speech_seconds:.1f} s")
        for number, group in enumerate(links.groups, 1)
        for one in group
    ]
    if rows:
        print_table(["Voice", "Recording", "Channel", "From", "Speech"], rows)
    say(f"Voices in several recordings: {len(links.groups)}. In only one: {len(links.unlinked)}.")
