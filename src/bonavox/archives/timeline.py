"""Draw a recording's spectrogram above who spoke when, as SVG that needs no other file."""

import base64
from collections.abc import Iterable, Iterator

import av
import numpy as np

from bonavox._common.arrays import Floats, Seconds
from bonavox._common.pages import Markup
from bonavox._common.times import clock
from bonavox.audio import SAMPLE_RATE
from bonavox.plots.overview import spectrogram_levels
from bonavox.results import Result, Stretch

_LEFT, _WIDTH, _TOP, _PICTURE, _ROW = 84, 860, 8, 190, 26
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900)
_SPEECH, _SUSPECT, _SKIPPED = "#4a7f96", "#d03a22", "#b3bcba"
_SHADES = np.array([(255, 255, 255), (215, 230, 236), (74, 127, 150), (8, 20, 34)])


def timeline(samples: Floats, start: Seconds, result: Result) -> Markup:
    """`samples` are the part of the recording that was judged, which begins at `start`."""
    seconds = len(samples) / SAMPLE_RATE

    def across(time: Seconds) -> float:
        return _LEFT + _WIDTH * (time - start) / seconds

    def bars(stretches: Iterable[Stretch], top: float, height: float, paint: str) -> Iterator[str]:
        for one in stretches:
            left, width = across(one.start), max(1, across(one.end) - across(one.start))
            yield f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{height}" {paint}/>'

    place = f'x="{_LEFT}" y="{_TOP}" width="{_WIDTH}" height="{_PICTURE}"'
    parts = [f'<image {place} preserveAspectRatio="none" href="{_picture(samples)}"/>']
    parts.append(f'<rect {place} fill="none" stroke="{_SKIPPED}"/>')
    parts += [_label(f"{n} kHz", _TOP + _PICTURE * (1 - n / 8)) for n in range(0, 9, 2)]
    parts += bars(result.suspect_stretches, _TOP, _PICTURE, f'fill="{_SUSPECT}" opacity=".2"')
    rows = [
        (f"Speaker {s.speaker}", s.turns, s.suspect_stretches, _SPEECH) for s in result.speakers
    ]
    if result.skipped_stretches:
        rows.append(("Prompts", result.skipped_stretches, (), _SKIPPED))
    top = _TOP + _PICTURE + 14
    for name, turns, suspect, colour in rows:
        parts += [_label(name, top + 9), *bars(turns, top, 18, f'fill="{colour}"')]
        parts += bars(suspect, top, 18, f'fill="{_SUSPECT}"')
        top += _ROW
    step = next(step for step in _TICK_SECONDS if seconds / step <= 10)
    for time in step * np.arange(np.ceil(start / step), (start + seconds) / step):
        shown = clock(time) if step < 1 else clock(time).removesuffix(".0")
        parts.append(f'<path d="M{across(time):.1f} {top}v6" stroke="#52625f"/>')
        parts.append(
            f'<text x="{across(time):.1f}" y="{top + 20}" text-anchor="middle">{shown}</text>'
        )
    parts.append(f'<path d="M{_LEFT} {top}h{_WIDTH}" stroke="#52625f"/>')
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 24} {top + 28}" font-size="13" fill="#52625f"'
    about = 'role="img" aria-label="The spectrogram, and when each speaker speaks"'
    return Markup(f"<svg {size} {about}>{''.join(parts)}</svg>")


def _label(text: str, height: float) -> str:
    return f'<text x="{_LEFT - 8}" y="{height + 4:.0f}" text-anchor="end">{text}</text>'


def _picture(samples: Floats) -> str:
    """The spectrogram, as the URL of a PNG."""
    levels = spectrogram_levels(samples).T[::-1]
    stops = np.linspace(0, 255, len(_SHADES))
    pixels = np.stack([np.interp(levels, stops, part) for part in _SHADES.T], axis=-1)
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, np.uint8), format="rgb24")
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "rgb24"
    content = b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
