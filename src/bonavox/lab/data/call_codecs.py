"""Send speech through the codecs of telephone calls, one packet at a time, losing some.

These are the system's own libraries, so a lost packet is concealed as it would be on a real line.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from ctypes import byref, c_int, c_uint8, c_void_p, create_string_buffer
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import soxr
from numpy.random import Generator

from bonavox._common.arrays import Flags, Floats
from bonavox.audio import SAMPLE_RATE
from bonavox.errors import InputError

_PACKET_BYTES = 1500
_OPUS_VOIP, _OPUS_SET_BITRATE, _OPUS_SET_COMPLEXITY = 2048, 4002, 4010
_SPEEX_SET_QUALITY = 4
_MEAN_BURST_PACKETS = 1.5

_Transmit = Callable[[c_void_p, bool], object]
"""Encodes one frame of 16-bit samples and decodes it in place, or conceals it if it is lost."""


@dataclass(frozen=True)
class CallCodec:
    connect: Callable[[int, int], AbstractContextManager[_Transmit]]
    sample_rate: int
    mode: int = 0
    """The codec's own number for its bit rate or quality; for Opus, bits a second."""
    frame_ms: int = 20

    def __call__(self, samples: Floats, rng: Generator, *, loss: float = 0.0) -> Floats:
        """16 kHz in and out, at the same length. `loss` is the share of packets that are lost."""
        resampled = soxr.resample(samples, SAMPLE_RATE, self.sample_rate)
        size = self.sample_rate * self.frame_ms // 1000
        scaled = resampled * 32767 / max(1.0, float(np.abs(resampled).max()))
        pcm = np.pad(scaled, (0, size - len(scaled) % size)).astype(np.int16)
        with self.connect(self.sample_rate, self.mode) as transmit:
            start = pcm.ctypes.data
            for index, lost in enumerate(_lost_packets(len(pcm) // size, loss, rng).tolist()):
                transmit(c_void_p(start + 2 * size * index), lost)
        decoded: Floats = soxr.resample(pcm / np.float32(32768), self.sample_rate, SAMPLE_RATE)
        return decoded[: len(samples)]


def amr_nb(mode: int, *, silence_frames: bool = False) -> CallCodec:
    """Modes 0 to 7 run from 4.75 to 12.2 kbit/s."""
    return CallCodec(lambda _, mode: _amr_nb(mode, silence_frames), 8000, mode)


def amr_wb(mode: int) -> CallCodec:
    """Modes 0 to 8 run from 6.6 to 23.85 kbit/s."""
    return CallCodec(_amr_wb, 16_000, mode)


def gsm() -> CallCodec:
    return CallCodec(_gsm, 8000)


def g729() -> CallCodec:
    return CallCodec(_g729, 8000, frame_ms=10)


def speex(quality: int, sample_rate: int) -> CallCodec:
    """Quality runs from 0 to 10."""
    return CallCodec(_speex, sample_rate, quality)


def opus(kilobits: float, *, complexity: int = 10) -> CallCodec:
    """Phones use a lower complexity than computers do."""
    return CallCodec(partial(_opus, complexity=complexity), SAMPLE_RATE, round(1000 * kilobits))


def _lost_packets(count: int, loss: float, rng: Generator) -> Flags:
    lost = np.zeros(count, bool)
    for first in np.flatnonzero(rng.random(count) < loss / _MEAN_BURST_PACKETS):
        lost[first : first + rng.geometric(1 / _MEAN_BURST_PACKETS)] = True
    return lost


@cache
def _library(name: str, version: int) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(f"lib{name}.so.{version}")
    except OSError:
        raise InputError(
            f"This codec needs the system library lib{name}. See docs/development.md."
        ) from None


@contextmanager
def _state(create: Any, destroy: Any, *arguments: object) -> Iterator[c_void_p]:
    create.restype = c_void_p
    state = c_void_p(create(*arguments))
    try:
        yield state
    finally:
        destroy(state)


@contextmanager
def _amr_nb(mode: int, silence_frames: bool) -> Iterator[_Transmit]:
    amr, packet = _library("opencore-amrnb", 0), create_string_buffer(_PACKET_BYTES)
    with (
        _state(amr.Encoder_Interface_init, amr.Encoder_Interface_exit, silence_frames) as encoder,
        _state(amr.Decoder_Interface_init, amr.Decoder_Interface_exit) as decoder,
    ):
        yield lambda frame, lost: (
            amr.Encoder_Interface_Encode(encoder, mode, frame, packet, 0),
            amr.Decoder_Interface_Decode(decoder, packet, frame, lost),
        )


@contextmanager
def _amr_wb(_: int, mode: int) -> Iterator[_Transmit]:
    sender, receiver = _library("vo-amrwbenc", 0), _library("opencore-amrwb", 0)
    packet = create_string_buffer(_PACKET_BYTES)
    with (
        _state(sender.E_IF_init, sender.E_IF_exit) as encoder,
        _state(receiver.D_IF_init, receiver.D_IF_exit) as decoder,
    ):
        yield lambda frame, lost: (
            sender.E_IF_encode(encoder, mode, frame, packet, 0),
            receiver.D_IF_decode(decoder, packet, frame, lost),
        )


@contextmanager
def _gsm(*_: int) -> Iterator[_Transmit]:
    library = _library("gsm", 1)
    packet, dropped = create_string_buffer(_PACKET_BYTES), create_string_buffer(_PACKET_BYTES)
    with (
        _state(library.gsm_create, library.gsm_destroy) as encoder,
        _state(library.gsm_create, library.gsm_destroy) as decoder,
    ):
        # The library conceals nothing, so the last packet is played again, as networks do.
        yield lambda frame, lost: (
            library.gsm_encode(encoder, frame, dropped if lost else packet),
            library.gsm_decode(decoder, packet, frame),
        )


@contextmanager
def _g729(*_: int) -> Iterator[_Transmit]:
    g729, packet, size = _library("bcg729", 0), create_string_buffer(_PACKET_BYTES), c_uint8()
    with (
        _state(g729.initBcg729EncoderChannel, g729.closeBcg729EncoderChannel, 0) as encoder,
        _state(g729.initBcg729DecoderChannel, g729.closeBcg729DecoderChannel) as decoder,
    ):
        yield lambda frame, lost: (
            g729.bcg729Encoder(encoder, frame, packet, byref(size)),
            g729.bcg729Decoder(decoder, packet, size, lost, 0, 0, frame),
        )


@contextmanager
def _speex(sample_rate: int, quality: int) -> Iterator[_Transmit]:
    speex, bits = _library("speex", 1), create_string_buffer(128)
    speex.speex_lib_get_mode.restype = c_void_p
    band = c_void_p(speex.speex_lib_get_mode(sample_rate > 8000))
    packet = create_string_buffer(_PACKET_BYTES)
    speex.speex_bits_init_buffer(bits, packet, _PACKET_BYTES)
    with (
        _state(speex.speex_encoder_init, speex.speex_encoder_destroy, band) as encoder,
        _state(speex.speex_decoder_init, speex.speex_decoder_destroy, band) as decoder,
    ):
        speex.speex_encoder_ctl(encoder, _SPEEX_SET_QUALITY, byref(c_int(quality)))
        yield lambda frame, lost: (
            speex.speex_bits_reset(bits),
            speex.speex_encode_int(encoder, frame, bits),
            speex.speex_bits_rewind(bits),
            speex.speex_decode_int(decoder, None if lost else bits, frame),
        )


@contextmanager
def _opus(sample_rate: int, bit_rate: int, *, complexity: int) -> Iterator[_Transmit]:
    opus, packet, size = _library("opus", 0), create_string_buffer(_PACKET_BYTES), sample_rate // 50
    options = (sample_rate, 1, _OPUS_VOIP, None)
    with (
        _state(opus.opus_encoder_create, opus.opus_encoder_destroy, *options) as encoder,
        _state(
            opus.opus_decoder_create, opus.opus_decoder_destroy, sample_rate, 1, None
        ) as decoder,
    ):
        opus.opus_encoder_ctl(encoder, _OPUS_SET_BITRATE, bit_rate)
        opus.opus_encoder_ctl(encoder, _OPUS_SET_COMPLEXITY, complexity)

        def transmit(frame: c_void_p, lost: bool) -> None:
            length = opus.opus_encode(encoder, frame, size, packet, _PACKET_BYTES)
            opus.opus_decode(decoder, None if lost else packet, length, frame, size, 0)

        yield transmit
