"""A spectrogram small enough to send to a browser, however long the recording."""

import base64
from dataclasses import dataclass

import numpy as np

from bonavox._common.arrays import Floats, Integers, Seconds
from bonavox.audio import SAMPLE_RATE

_MAX_COLUMNS, _WINDOW, _RANGE_DB = 1200, 512, 75


@dataclass(frozen=True)
class Spectrogram:
    seconds: Seconds
    top_hertz: float
    columns: int
    rows: int
    levels: str
    """Base64 of one byte for each cell, column by column from the lowest frequency up."""


def overview(samples: Floats) -> Spectrogram:
    levels = spectrogram_levels(samples)
    encoded = base64.b64encode(levels.tobytes()).decode()
    columns, rows = levels.shape
    return Spectrogram(len(samples) / SAMPLE_RATE, SAMPLE_RATE / 2, columns, rows, encoded)


def spectrogram_levels(samples: Floats) -> Integers:
    """[columns, rows] bytes, from the lowest frequency up. The loudest cells are 255."""
    padded = np.pad(samples, (0, max(0, _WINDOW - len(samples))))
    columns = min(_MAX_COLUMNS, len(padded) // 64)
    starts = np.linspace(0, len(padded) - _WINDOW, columns).astype(int)
    cut = padded[starts[:, None] + np.arange(_WINDOW)] * np.hanning(_WINDOW)
    decibels = 20 * np.log10(np.abs(np.fft.rfft(cut)[:, 1:]) + 1e-9)
    loudest = max(float(np.quantile(decibels, 0.999)), -60)
    levels: Integers = (255 * ((decibels - loudest) / _RANGE_DB + 1).clip(0, 1)).astype(np.uint8)
    return levels
