"""Put a call's packets of raw audio back in order, as a telephone's jitter buffer does."""

import heapq
import math

from bonavox._common.arrays import Seconds
from bonavox.audio.live import Encoding
from bonavox.errors import AudioError

# How much later audio may arrive before a missing packet counts as lost.
_PATIENCE_SECONDS = 0.2
# Platforms round their timestamps.
_TOLERANCE_SECONDS = 0.008
_LONGEST_FILL_SECONDS = 1.0
# So much audio from the past, with nothing new between, means that the sender's clock restarted.
_RESTART_SECONDS = 1.0
_MAX_HELD_PACKETS = 1000


class PacketOrder:
    """Orders late packets, drops repeated ones, and fills in for lost ones with silence."""

    def __init__(self, encoding: Encoding, sample_rate: int) -> None:
        self._silence, self._sample_rate = encoding.silence, sample_rate
        self._next: Seconds | None = None
        self._early: list[tuple[Seconds, bytes]] = []
        self._stale: list[tuple[Seconds, bytes]] = []

    def seconds_of(self, payload: bytes) -> Seconds:
        return len(payload) / len(self._silence) / self._sample_rate

    def put(self, payload: bytes, start: Seconds) -> bytes:
        """Add the packet that starts at that time, and return the audio that is now in order."""
        if not math.isfinite(start) or len(payload) % len(self._silence):
            raise AudioError("A packet must hold whole samples, and its time must be a number.")
        if not payload:
            return b""
        if self._next is not None and start < self._next - _TOLERANCE_SECONDS:
            self._stale.append((start, payload))
            return self._restart() if self._holds(self._stale, _RESTART_SECONDS) else b""
        self._stale.clear()
        heapq.heappush(self._early, (start, payload))
        return self._play(_PATIENCE_SECONDS)

    def flush(self) -> bytes:
        """Return what still waits for a missing packet."""
        return self._play(0)

    def _restart(self) -> bytes:
        before = self.flush()
        self._next, self._early, self._stale = None, sorted(self._stale), []
        return before + self._play(_PATIENCE_SECONDS)

    def _play(self, patience: Seconds) -> bytes:
        played = []
        while self._early:
            start, payload = self._early[0]
            gap = 0.0 if self._next is None else start - self._next
            if gap > _TOLERANCE_SECONDS:
                if not self._holds(self._early, patience):
                    break
                missing = round(min(gap, _LONGEST_FILL_SECONDS) * self._sample_rate)
                played.append(self._silence * missing)
            heapq.heappop(self._early)
            if gap >= -_TOLERANCE_SECONDS:
                played.append(payload)
                self._next = start + self.seconds_of(payload)
        return b"".join(played)

    def _holds(self, packets: list[tuple[Seconds, bytes]], seconds: Seconds) -> bool:
        held = sum(self.seconds_of(payload) for _, payload in packets)
        return held >= seconds or len(packets) >= _MAX_HELD_PACKETS
