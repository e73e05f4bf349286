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
import av.container
import numpy as np
import soxr
from numpy.typing import NDArray

from bonavox.arrays import Floats, Seconds
from bonavox.errors import AudioError, InputError

SAMPLE_RATE = 16_000
MAX_SECONDS = 2 * 3600
MAX_BYTES = 4 * 2**30
MAX_CHANNELS = 64
MAX_CLIPS_PER_CALL = 1000
MIN_RATE, MAX_RATE = 4_000, 768_000

AudioSource = str | os.PathLike[str] | bytes | IO[bytes] | tuple[NDArray[Any], int]

# Playlist formats and protocols stay off, so that a recording can never name another file or URL.
_DEMUXER_OPTIONS = {
    "format_whitelist": "wav,w64,flac,mp3,aac,mov,ogg,matroska,aiff,caf,au,amr,asf,avi,flv,"
    "mpeg,mpegts,nistsphere,wv",
    "protocol_whitelist": "none",
    # Or all of a short WAV is searched for other codecs, which takes longer than decoding it.
    "max_probe_packets": "4",
}
_MAX_DAMAGED_SHARE = 0.1
_MIN_STEREO_CORRELATION = 0.9
_BLOCK_SAMPLES = 2**16
_MAX_AMPLITUDE = 2.0**32

_Block = tuple[Floats, int]


@dataclass(frozen=True)
class Recording:
    """Decoded audio at 16 kHz. A stereo source keeps both sides; any other has one."""

    sides: tuple[Floats, ...] = field(repr=False)

    @classmethod
    def load(
        cls,
        source: "AudioSource | Self",
        *,
        channel: int | None = None,
        max_seconds: Seconds = MAX_SECONDS,
    ) -> Self:
        """Decode a path, bytes, a binary file or ``(samples, rate)``. Channels count from 1."""
        if isinstance(source, Recording):
            return source
        try:
            with ExitStack() as opened:
                if isinstance(source, tuple):
                    blocks = _array_blocks(*source)
                else:
                    blocks = _decoded_blocks(_open_container(source, opened))
                return cls(_resample(blocks, channel, max_seconds))
        except (AudioError, av.FFmpegError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise AudioError(f"Cannot read {describe(source)}: {cause}.") from None

    @property
    def seconds(self) -> Seconds:
        return len(self.sides[0]) / SAMPLE_RATE

    def separate_sides(self) -> tuple[Floats, ...]:
        """Both sides where they carry different sound, as those of a call do; otherwise none."""
        if len(self.sides) == 1:
            return ()
        left, right = self.sides
        most = float(np.linalg.norm(left) * np.linalg.norm(right))
        return () if abs(np.dot(left, right)) >= _MIN_STEREO_CORRELATION * most else self.sides

    def mono(self) -> Floats:
        if len(self.sides) == 1:
            return self.sides[0]
        left, right = self.sides
        # A miswired microphone inverts one side, and a plain sum would cancel the voice.
        return (left - right if np.dot(left, right) < 0 else left + right) / 2


def describe(source: AudioSource) -> str:
    """A name for the source that is safe to show: never its content."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the recording"


def _open_container(source: object, opened: ExitStack) -> av.container.InputContainer:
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
    file.seek(0)
    if size == 0:
        raise AudioError("the file is empty")
    if size > MAX_BYTES:
        raise AudioError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    try:
        container = av.open(file, "r", options=_DEMUXER_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError:
        raise AudioError(
            "it is not audio in a known format, such as WAV, FLAC, MP3, M4A, Ogg or WebM"
        ) from None
    assert isinstance(container, av.container.InputContainer)
    return opened.enter_context(container)


def _spool(pipe: IO[bytes]) -> io.BytesIO:
    """M4A keeps its index at the end, so a pipe is read whole first; in memory, never on disk."""
    copy = io.BytesIO()
    while copy.tell() <= MAX_BYTES and (chunk := pipe.read(2**20)):
        copy.write(chunk)
    return copy


def _decoded_blocks(container: av.container.InputContainer) -> Iterator[_Block]:
    if not container.streams.audio:
        raise AudioError("it has no sound track")
    packets = damaged = 0
    for packet in container.demux(container.streams.audio[0]):
        packets += 1
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged += 1
            continue
        for frame in frames:
            channels = frame.layout.nb_channels
            _check_layout(channels, frame.sample_rate)
            samples = frame.to_ndarray()
            by_time = samples.T if frame.format.is_planar else samples.reshape(-1, channels)
            yield _to_float(by_time), frame.sample_rate
    if damaged > max(2, _MAX_DAMAGED_SHARE * packets):
        raise AudioError(f"it is damaged ({damaged} of {packets} packets do not decode)")


def _array_blocks(*pair: Any) -> Iterator[_Block]:
    if len(pair) != 2 or not isinstance(pair[1], Real):
        raise AudioError("an array comes as a pair (samples, sample_rate)")
    samples, rate = np.asarray(pair[0]), round(float(pair[1]))
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise AudioError("samples must be numbers in one or two dimensions")
    if samples.size == 0:
        return
    if samples.ndim == 1:
        samples = samples[:, None]
    elif samples.shape[0] < samples.shape[1]:
        samples = samples.T
    _check_layout(samples.shape[1], rate)
    for start in range(0, len(samples), _BLOCK_SAMPLES):
        yield _to_float(samples[start : start + _BLOCK_SAMPLES]), rate


def _check_layout(channels: int, rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"its sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if channels > MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels, and the limit is {MAX_CHANNELS}")


def _to_float(samples: NDArray[Any]) -> Floats:
    if samples.dtype.kind == "f":
        if not (np.abs(samples) <= np.float64(_MAX_AMPLITUDE)).all():
            raise AudioError("it holds samples that are not finite numbers (NaN or infinity)")
        return samples.astype(np.float32)
    full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
    return samples.astype(np.float32) / full_scale - (samples.dtype.kind == "u")


def _pick_sides(block: Floats, channel: int | None) -> Floats:
    channels = block.shape[1]
    if channel is None:
        return block if channels <= 2 else block.mean(axis=1, keepdims=True)
    if not 1 <= channel <= channels:
        raise AudioError(f"it has no channel {channel}; it has {channels}, counted from 1")
    return block[:, channel - 1 : channel]


def _resample(
    blocks: Iterable[_Block], channel: int | None, max_seconds: Seconds
) -> tuple[Floats, ...]:
    # A bytearray grows in place, where joining a list of blocks would double the memory.
    sides: list[bytearray] = []
    streams: list[soxr.ResampleStream] = []
    current_rate, seconds = 0, 0.0

    def flush() -> None:
        for side, stream in zip(sides, streams, strict=False):
            side += stream.resample_chunk(np.zeros(0, np.float32), last=True).tobytes()

    for block, rate in blocks:
        seconds += len(block) / rate
        if seconds > max_seconds + 1e-3:
            raise AudioError(f"it is longer than the limit of {max_seconds / 60:g} minutes")
        picked = _pick_sides(block, channel)
        sides = sides or [bytearray() for _ in range(picked.shape[1])]
        if picked.shape[1] != len(sides):
            picked = picked.mean(axis=1, keepdims=True).repeat(len(sides), axis=1)
        if rate != current_rate:
            flush()
            current_rate = rate
            streams = [soxr.ResampleStream(rate, SAMPLE_RATE, 1) for _ in sides]
        for side, stream, samples in zip(sides, streams, picked.T, strict=True):
            side += stream.resample_chunk(np.ascontiguousarray(samples)).tobytes()
    flush()
    if not sides or not sides[0]:
        raise AudioError("it holds no samples")
    return tuple(np.frombuffer(side, np.float32) for side in sides)


Audio = AudioSource | Recording
"""A recording that may have been decoded already."""


def as_list(audio: Audio | Iterable[Audio]) -> list[Audio]:
    is_pair = isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], Real)
    is_file = isinstance(audio, str | bytes | bytearray | memoryview | os.PathLike | Recording)
    if is_pair or is_file or hasattr(audio, "read") or hasattr(audio, "dtype"):
        return [cast("Audio", audio)]
    sources = list(islice(cast("Iterable[Audio]", audio), MAX_CLIPS_PER_CALL + 1))
    if not 1 <= len(sources) <= MAX_CLIPS_PER_CALL:
        raise InputError(f"Enroll between 1 and {MAX_CLIPS_PER_CALL} recordings in one call.")
    return sources
