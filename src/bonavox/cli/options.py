"""Arguments that several commands share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonavox.errors import InputError

if TYPE_CHECKING:
    from bonavox.audio import Audio

STANDARD_INPUT = Path("-")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The speaker's name: any text.")]
File = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A recording, or - for standard input.", readable=False),
]
Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Recordings, folders of them, or - for standard input.",
        readable=False,
    ),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object a line, and nothing else.")
]
Channel = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Use only this channel; 1 is the left one.")
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Of audio without a header: mulaw, alaw, pcm_s16le, gsm, g722, g729, vox and others.",
    ),
]
SampleRate = Annotated[
    int | None, typer.Option(metavar="HZ", help="Of audio without a header; PCM needs it.")
]
ServiceUrl = Annotated[str, typer.Option("--url", envvar="BONAVOX_URL", help="The service.")]
ApiKey = Annotated[
    str, typer.Option("--key", envvar="BONAVOX_API_KEY", help="The service's API key.")
]
LOCAL_SERVICE = "http://127.0.0.1:8000"
Skip = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH",
        help="A recorded prompt, or a folder of them, to leave out wherever it plays.",
        readable=False,
    ),
]
Agents = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH",
        help="A recording of one agent alone, or a folder of them.",
        readable=False,
    ),
]


def recordings_in(paths: Sequence[Path] | None) -> list[Path] | None:
    """The files that an option for recordings and folders stands for, if it was given."""
    from bonavox.audio.files import expand_folders

    return expand_folders(paths) if paths else None


def sources(
    files: Sequence[Path], encoding: str | None = None, sample_rate: int | None = None
) -> list["Audio"]:
    """What the library takes for each of these file arguments."""
    from bonavox.audio.headerless import as_declared

    if files.count(STANDARD_INPUT) > 1:
        raise InputError("Standard input holds one recording, so give - only once.")
    return [
        as_declared(sys.stdin.buffer if file == STANDARD_INPUT else file, encoding, sample_rate)
        for file in files
    ]
