"""The look of every Matplotlib figure, and the ways out of one."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bonavox.errors import InputError

GENUINE, SPOOF, STRANGER = "#0f766e", "#c2410c", "#64748b"


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    # Users' names are drawn as they are, even with a dollar sign.
    with matplotlib.rc_context():
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("font", size=9)
        matplotlib.rc("legend", frameon=False)
        matplotlib.rc("axes.spines", top=False, right=False)
        yield Figure((width, height), dpi=110, layout="constrained")


def save(drawn: Figure, path: Path) -> None:
    try:
        drawn.savefig(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write {path}: {error}.") from None


def as_data_url(drawn: Figure) -> str:
    file = io.BytesIO()
    drawn.savefig(file, format="png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
