"""The commands that judge recordings without a store."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import bonavox
from bonavox._common.times import parse_clock
from bonavox.cli.options import (
    STANDARD_INPUT,
    Channel,
    Encoding,
    File,
    Files,
    Json,
    SampleRate,
    Skip,
    recordings_in,
    sources,
)
from bonavox.cli.output import (
    ERROR,
    finish,
    print_error,
    print_json,
    print_result,
    reported_errors,
    say,
)

if TYPE_CHECKING:
    from bonavox.audio import Audio

commands = typer.Typer()

_Outcome = TypeVar("_Outcome")


@commands.command()
def compare(
    first: File,
    second: File,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Do two recordings have the same voice? Only `check` sees fakes."""
    with reported_errors(as_json=as_json):
        one, other = sources([first, second], encoding, sample_rate)
        result = bonavox.compare(one, other, channel=channel)
    finish([print_result(result, f"{first} and {second}", as_json=as_json)])


@commands.command()
def check(
    files: Files,
    start: Annotated[
        str, typer.Option(metavar="TIME", help="Judge only from here: seconds, or M:SS.")
    ] = "0",
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Judge only up to here.")] = None,
    skip: Skip = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Write a page on one recording, to hand on."),
    ] = None,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Is each speaker genuine or spoofed, and if spoofed, where?"""
    from bonavox.audio.files import expand_folders
    from bonavox.audio.headerless import as_declared
    from bonavox.screening import known_prompts

    statuses = []
    with reported_errors(as_json=as_json):
        first, last = parse_clock(start), None if end is None else parse_clock(end)
        files = expand_folders(files, any_name=encoding is not None)
        prompts = known_prompts(recordings_in(skip))
        if report is None:
            judge = partial(bonavox.check, channel=channel, start=first, end=last, skip=prompts)
            outcomes = _each(judge, files, encoding, sample_rate, as_json=as_json)
        elif len(files) > 1:
            raise bonavox.InputError(f"A report is on one recording, and {len(files)} were given.")
        else:
            from bonavox.archives import write_report

            file = sys.stdin.buffer.read() if files[0] == STANDARD_INPUT else files[0]
            audio = as_declared(file, encoding, sample_rate)
            result = write_report(
                audio, report, channel=channel, start=first, end=last, skip=prompts
            )
            outcomes = iter([(files[0], result)])
        for path, outcome in outcomes:
            if outcome is None:
                statuses.append(ERROR)
            else:
                statuses.append(print_result(outcome, path, as_json=as_json, path=path))
    if report is not None:
        say(f"The report is in {report}.", err=True)
    finish(statuses)


@commands.command()
def diarize(
    files: Files,
    speakers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many people speak, if known.")
    ] = None,
    skip: Skip = None,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Who spoke when? Prints RTTM."""
    from bonavox.audio.files import expand_folders
    from bonavox.screening import known_prompts

    statuses = []
    with reported_errors(as_json=as_json):
        files = expand_folders(files, any_name=encoding is not None)
        prompts = known_prompts(recordings_in(skip))
        listen = partial(bonavox.diarize, channel=channel, speakers=speakers, skip=prompts)
        names = _rttm_names(files)
        for path, turns in _each(listen, files, encoding, sample_rate, as_json=as_json):
            if turns is None:
                statuses.append(ERROR)
            elif as_json:
                print_json({"path": path, "turns": list(map(asdict, turns))})
            elif not turns:
                say(f"Note: no speech was found in {path}.", err=True)
            else:
                for turn in turns:
                    place = f"{turn.channel or channel or 1} {turn.start:.3f}"
                    who = f"<NA> <NA> speaker{turn.speaker} <NA> <NA>"
                    say(f"SPEAKER {names[path]} {place} {turn.end - turn.start:.3f} {who}")
    finish(statuses)


def _rttm_names(files: Sequence[Path]) -> dict[Path, str]:
    """RTTM names a recording in one word: its stem, or its path where stems would be the same."""
    unique = len({file.stem for file in files}) == len(files)
    return {file: re.sub(r"\s", "_", file.stem if unique else str(file)) for file in files}


def _each(
    work: Callable[["Audio"], _Outcome],
    files: Sequence[Path],
    encoding: str | None,
    sample_rate: int | None,
    *,
    as_json: bool,
) -> Iterator[tuple[Path, _Outcome | None]]:
    """Work on the files with all cores. One that cannot be read is reported, and gives None."""
    from bonavox._common.parallel import on_all_cores
    from bonavox.evidence.examiner import Examiner

    def attempt(audio: "Audio") -> _Outcome | bonavox.AudioError:
        try:
            return work(audio)
        except bonavox.AudioError as error:
            return error

    # Here, so that the threads do not each download and load the speaker model.
    _ = Examiner(bonavox.Settings()).recogniser
    outcomes = on_all_cores(attempt, sources(files, encoding, sample_rate))
    for file, outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, bonavox.AudioError):
            print_error(outcome, as_json=as_json, path=file)
            yield file, None
        else:
            yield file, outcome
