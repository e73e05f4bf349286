"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Name = Annotated[str, typer.Argument(metavar="NAME", help="The speaker's name: any text.")]
File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A recording in any common format.", readable=False)
]
Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Recordings, or folders of them.", readable=False),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object a line, and nothing else.")
]
Channel = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Use only this channel; 1 is the left one.")
]
