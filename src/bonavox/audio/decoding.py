"""Turn whatever users send into 16 kHz samples, within stated limits."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import IO, Any, Self, cast

import av
import numpy as np
import soxr

from bonavox._common.arrays import Floats, Seconds
from bonavox.audio.blocks import MAX_CHANNELS, Block, array_blocks, is_pair
from bonavox.audio.headerless import BY_ENDING, File, RawAudio, ending_of
from bonavox.audio.mixing import mix, same_sound
from bonavox.audio.tracks import NoDecoderError, TrackFormat, Tracks
from bonavox.errors import AudioError, InputError

SAMPLE_RATE = 16_000
MAX_SECONDS = 2 * 3600
MAX_BYTES = 4 * 2**30
MAX_CLIPS_PER_CALL = 1000
MAX_FULL_LENGTH_CHANNELS = 6
"""More channels than this share that many times the limit of length, which bounds the memory."""

_MAX_PARTS, _PARTS_PER_SECOND = 20_000, 10
_MAX_RESAMPLERS = 2000

AudioSource = File | RawAudio | tuple[Any, int]


@dataclass(frozen=True)
class Recording:
    """Decoded audio at 16 kHz."""

    sides: tuple[Floats, ...] = field(repr=False)
    """Every channel of every sound track, in order, and all of one length."""
    left_out: str | None = None
    """The error of a sound track that has no decoder, where another track has one."""
    formats: tuple[TrackFormat, ...] = ()
    """How the file was encoded. Samples that were given as an array have none."""

    @classmethod
    def load(
        cls,
        source: "AudioSource | Self",
        *,
        channel: int | None = None,
        max_seconds: Seconds = MAX_SECONDS,
    ) -> Self:
        """Decode a path, bytes, a binary file, `RawAudio` or ``(samples, rate)``.

        Channels count from 1, and on through the sound tracks.
        """
        if isinstance(source, Recording):
            return source
        try:
            with ExitStack() as opened:
                tracks = _tracks(source, opened, max_seconds)
                sides, unread = _read(tracks, channel, max_seconds)
        except (AudioError, av.FFmpegError, OSError) as error:
            raise AudioError(_cannot_read(source, error)) from None
        formats = tuple(sorted(tracks.formats)) if isinstance(tracks, Tracks) else ()
        return cls(sides, _cannot_read(source, unread) if unread else None, formats)

    @property
    def seconds(self) -> Seconds:
        return len(self.sides[0]) / SAMPLE_RATE

    def separate_channels(self) -> dict[int, Floats]:
        """The sides by number where they carry different sound, as a call's do; otherwise none."""
        if len(self.sides) == 1:
            return {}
        sounding: dict[int, Floats] = {}
        for number, side in enumerate(self.sides, 1):
            if side.any() and not any(np.array_equal(side, kept) for kept in sounding.values()):
                sounding[number] = side
        first, *others = sounding.values() or self.sides
        return {} if all(same_sound(first, other) for other in others) else sounding

    def separate_sides(self) -> tuple[Floats, ...]:
        return tuple(self.separate_channels().values())

    def mono(self) -> Floats:
        return mix(self.sides)


def describe(source: object) -> str:
    """Name the source in a way that is safe to show: never by its content."""
    source = source.source if isinstance(source, RawAudio) else source
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the recording"


def _cannot_read(source: object, error: Exception) -> str:
    return f"Cannot read {describe(source)}: {getattr(error, 'strerror', None) or error}."


def _tracks(
    source: AudioSource, opened: ExitStack, max_seconds: Seconds
) -> Iterable[Iterator[Block]]:
    if isinstance(source, tuple):
        return [array_blocks(source)]
    file = source.source if isinstance(source, RawAudio) else source
    raw = source.format if isinstance(source, RawAudio) else BY_ENDING.get(ending_of(file))
    max_parts = min(_MAX_PARTS, max(MAX_CHANNELS, _PARTS_PER_SECOND * max_seconds))
    return Tracks(_open(file, opened), raw, ending_of(file), int(max_parts))


def _open(source: object, opened: ExitStack) -> IO[bytes]:
    file: Any = source
    if isinstance(source, str | os.PathLike):
        file = opened.enter_context(Path(source).open("rb"))  # noqa: SIM115
    elif isinstance(source, bytes | bytearray | memoryview):
        file = io.BytesIO(source)
    elif not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise AudioError("give a path, bytes, a binary file, or a pair (samples, sample_rate)")
    if not (hasattr(file, "seekable") and file.seekable()):
        file = _spool(file)
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise AudioError("the file is empty")
    if size > MAX_BYTES:
        raise AudioError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    return cast("IO[bytes]", file)


def _spool(pipe: IO[bytes]) -> io.BytesIO:
    """M4A keeps its index at the end, so a pipe is read whole first; in memory, never on disk."""
    copy = io.BytesIO()
    while copy.tell() <= MAX_BYTES and (chunk := pipe.read(2**20)):
        copy.write(chunk)
    return copy


def _read(
    tracks: Iterable[Iterator[Block]], channel: int | None, max_seconds: Seconds
) -> tuple[tuple[Floats, ...], NoDecoderError | None]:
    """The sides, and the error of a track that was left out."""
    sides: list[bytearray] = []
    channels, seconds, unread = 0, 0.0, None
    for blocks in tracks:
        track = _Track(None if channel is None else channel - channels)
        try:
            for block, rate in blocks:
                kept = len(sides) + max(track.channels, block.shape[1]) if channel is None else 1
                _check_size(max(seconds, track.seconds + len(block) / rate), kept, max_seconds)
                track.add(block, rate)
        except NoDecoderError as error:
            if track.channels:
                raise
            unread = error
        track.flush()
        channels, seconds = channels + track.channels, max(seconds, track.seconds)
        if channel is None:
            sides += track.sides
        elif 1 <= channel <= channels:
            sides, unread = track.sides, None
            break
    if not any(sides):
        if channels and channel is not None and not sides:
            raise AudioError(f"it has no channel {channel}; it has {channels}, counted from 1")
        raise unread or AudioError("it holds no samples")
    length = max(map(len, sides))
    for side in sides:
        side += bytes(length - len(side))
    return tuple(np.frombuffer(side, np.float32) for side in sides), unread


def _check_size(seconds: Seconds, channels: int, max_seconds: Seconds) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError(f"its sound tracks have more channels than the limit of {MAX_CHANNELS}")
    allowed = max_seconds * min(1, MAX_FULL_LENGTH_CHANNELS / channels)
    if seconds > allowed + 1e-3:
        shared = f" for {channels} channels. Pick one channel" if allowed < max_seconds else ""
        raise AudioError(f"it is longer than the limit of {allowed / 60:g} minutes{shared}")


class _Track:
    """Resamples blocks whose rate and channels may change, as in joined files."""

    def __init__(self, channel: int | None) -> None:
        # A bytearray grows in place, where joining a list of blocks would double the memory.
        self.sides: list[bytearray] = []
        self.channels, self.seconds = 0, 0.0
        self._channel, self._rate, self._resamplers = channel, 0, 0
        self._streams: list[soxr.ResampleStream] = []

    def add(self, block: Floats, rate: int) -> None:
        self.channels = max(self.channels, block.shape[1])
        self.seconds += len(block) / rate
        numbers = range(1, self.channels + 1) if self._channel is None else [self._channel]
        if rate != self._rate or len(numbers) != len(self.sides):
            self._start_anew(rate, len(numbers))
        for side, stream, number in zip(self.sides, self._streams, numbers, strict=True):
            side += stream.resample_chunk(_column(block, number)).tobytes()

    def flush(self) -> None:
        for side, stream in zip(self.sides, self._streams, strict=True):
            side += stream.resample_chunk(np.zeros(0, np.float32), last=True).tobytes()

    def _start_anew(self, rate: int, count: int) -> None:
        self._resamplers += count
        if self._resamplers > _MAX_RESAMPLERS:
            raise AudioError("it is damaged (its sample rate keeps changing)")
        self.flush()
        past = self.sides[0] if len(self.sides) == 1 else max(map(len, self.sides), default=0)
        self.sides += [bytearray(past) for _ in range(count - len(self.sides))]
        self._rate = rate
        self._streams = [soxr.ResampleStream(rate, SAMPLE_RATE, 1) for _ in self.sides]


def _column(block: Floats, number: int) -> Floats:
    """Mono sounds on every channel, and any other block is silent on those that it lacks."""
    if block.shape[1] == 1:
        return np.ascontiguousarray(block[:, 0])
    if 1 <= number <= block.shape[1]:
        return np.ascontiguousarray(block[:, number - 1])
    return np.zeros(len(block), np.float32)


Audio = AudioSource | Recording
"""A recording that may have been decoded already."""


def as_list(audio: Audio | Iterable[Audio]) -> list[Audio]:
    is_one = isinstance(
        audio, str | bytes | bytearray | memoryview | os.PathLike | RawAudio | Recording
    )
    if is_one or is_pair(audio) or hasattr(audio, "read") or hasattr(audio, "dtype"):
        return [cast("Audio", audio)]
    sources = list(islice(cast("Iterable[Audio]", audio), MAX_CLIPS_PER_CALL + 1))
    if any(isinstance(source, Real) for source in sources):
        raise AudioError("Samples come as a pair (samples, sample_rate).")
    if not 1 <= len(sources) <= MAX_CLIPS_PER_CALL:
        raise InputError(f"Enroll between 1 and {MAX_CLIPS_PER_CALL} recordings in one call.")
    return sources
