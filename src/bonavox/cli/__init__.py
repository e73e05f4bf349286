"""The `bonavox` command. Each command imports what it needs, so that `--help` is quick."""

import sys
import traceback
from typing import Annotated

import typer

from bonavox.cli import (
    calls,
    enrolling,
    lab,
    linking,
    measuring,
    private,
    screening,
    service,
    speakers,
    store,
    tuning,
    verifying,
    watchlists,
)
from bonavox.cli.output import ERROR, show_warnings

# Plain help, since loading Rich would double its time.
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (
    enrolling,
    verifying,
    screening,
    linking,
    speakers,
    measuring,
    tuning,
    service,
    calls,
):
    app.add_typer(group.commands)
app.add_typer(service.keys, name="keys")
app.add_typer(watchlists.commands, name="watchlist")
app.add_typer(store.commands, name="store")
app.add_typer(private.commands, name="private")
app.add_typer(lab.commands, name="lab")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bonavox {version('bonavox')}")
        raise typer.Exit


@app.callback()
def _start(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Voice authentication that turns cloned and reused voices away.

    Exit status: 0 accept or done, 1 reject, 2 error, 3 retry.
    """
    show_warnings()


def main() -> None:
    try:
        app(prog_name="bonavox")
    except Exception:
        # Python's own status for a crash is 1, which here would mean a rejection.
        traceback.print_exc()
        sys.exit(ERROR)
