"""Print results for people and for programs, and turn them into an exit status."""

import json
import logging
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, NoReturn

import typer

from bonavox._common.times import clock
from bonavox.errors import BonavoxError

if TYPE_CHECKING:
    from bonavox.results import Result

ERROR = 2
STATUS = {"accept": 0, "reject": 1, "retry": 3}
_WORST_FIRST = (2, 1, 3, 0)
_COLOURS = {"accept": "green", "reject": "red", "retry": "yellow"}


def inert(text: object) -> str:
    """Control characters in a name or path must not reach the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: object, *, err: bool = False) -> None:
    typer.echo(inert(text), err=err)


def print_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(fields, default=str), flush=True)


def confirm(name: str, done: str, *, as_json: bool, kind: str = "speaker") -> None:
    if as_json:
        print_json({kind: name, done: True})
    else:
        say(f"{name} is {done.replace('_', ' ')}.")


def rounded_up(seconds: float) -> float:
    return math.ceil(10 * seconds) / 10


def utc(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len

    lines = [list(header), *([inert(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for index, line in enumerate(lines):
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        typer.secho("  ".join(padded).rstrip(), bold=index == 0)


def print_result(result: "Result", title: object, *, as_json: bool, **extra: object) -> int:
    """Returns the exit status that it stands for."""
    if as_json:
        print_json(extra | result.to_dict())
        return STATUS[result.decision]
    verdict = typer.style(f"{result.decision.upper():6}", _COLOURS[result.decision], bold=True)
    typer.echo(f"{verdict}  {inert(title)}")
    for line in filter(None, [result.message, *_details(result)]):
        say(f"        {line}")
    return STATUS[result.decision]


def _details(result: "Result") -> Iterator[str]:
    for verdict in result.speakers if len(result.speakers) > 1 else ():
        reasons = ", ".join(verdict.reasons).replace("_", " ")
        yield (
            f"Speaker {verdict.speaker}{_side(verdict.channel)}, {verdict.speech_seconds:.1f} s "
            f"from {clock(verdict.turns[0].start)}: {verdict.decision} ({reasons})."
        )
    for kind, parts in ("Suspect", result.suspect_stretches), ("Skipped", result.skipped_stretches):
        for part in parts:
            yield f"{kind}: {clock(part.start)} to {clock(part.end)}{_side(part.channel)}."
    for hit in result.watchlist_hits:
        yield f"Flagged: sounds like {hit.name} on the watchlist {hit.watchlist}."
    if result.action is not None:
        yield f"It authorises: {result.action}"
    if result.locked_seconds is not None:
        yield f"The lock ends in {math.ceil(result.locked_seconds)} s."
    scores = {
        "speaker score": result.speaker_score,
        "bona fide score": result.bonafide_score,
        "replay score": result.replay_score,
    }
    figures = [f"{name} {score:+.1f}" for name, score in scores.items() if score is not None]
    if result.speech_seconds:
        figures.append(f"{result.speech_seconds:.1f} s of speech")
    if result.score is not None:
        figures.append("challenge answered" if result.challenged else "no challenge answered")
    yield ", ".join(figures)
    if result.defences:
        yield f"checked: {', '.join(result.defences).replace('_', ' ')}"


def _side(channel: int | None) -> str:
    return f" on channel {channel}" if channel else ""


def print_error(error: BonavoxError, *, as_json: bool, **extra: object) -> int:
    if as_json:
        print_json(extra | {"error": str(error)})
    say(f"Error: {error}", err=True)
    return ERROR


def finish(statuses: Iterable[int]) -> NoReturn:
    raise typer.Exit(min(statuses, key=_WORST_FIRST.index, default=0))


@contextmanager
def reported_errors(*, as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except BonavoxError as error:
        finish([print_error(error, as_json=as_json)])


@contextmanager
def stage_progress() -> Iterator[Callable[[str, int, int], None]]:
    """One bar, for whichever stage is under way. Without a terminal, a line as each one ends."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn,
    )

    title, console = TextColumn("{task.description}", markup=False), Console(stderr=True)
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=None, visible=False)

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=inert(stage), completed=done, total=total, visible=True)
            if done == total and not console.is_terminal:
                say(f"{stage}: {done} of {total}", err=True)

        yield show


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    with stage_progress() as show:
        yield partial(show, description)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar swaps the stream to keep itself below.
        print(inert(f"Note: {record.getMessage()}"), file=sys.stderr)


def show_warnings() -> None:
    logging.getLogger("bonavox").handlers[:] = [_Notices()]
