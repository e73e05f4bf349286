"""The parts of a page that only the lab's reports have."""

from html import escape

from matplotlib.figure import Figure

from bonavox._common.pages import Markup, tag
from bonavox.plots.figures import as_data_url


def with_code(text: str) -> Markup:
    """What stands between backticks is a command."""
    return tag("span", *(tag("code", p) if n % 2 else p for n, p in enumerate(text.split("`"))))


def percent(
    rate: float | None, interval: tuple[float, float] | None = None, *, error: float | None = None
) -> Markup:
    """A cell that is redder the higher its error rate, which by default is the rate itself."""
    if rate is None:
        return Markup("<td>&ndash;</td>")
    bounds = (
        f" <small>({100 * interval[0]:.1f}&ndash;{100 * interval[1]:.1f})</small>"
        if interval
        else ""
    )
    shade = f"rgba(220,60,30,{0.45 * min(1, 2 * (rate if error is None else error)):.2f})"
    return Markup(f'<td style="background:{shade}">{100 * rate:.1f}{bounds}</td>')


def picture(drawn: Figure, description: str) -> Markup:
    return Markup(f'<p><img alt="{escape(description)}" src="{as_data_url(drawn)}"></p>')
