"""Run a protocol of several rounds. Each side is a generator that sends and receives messages."""

from collections import deque
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from bonavox.errors import ProtocolError
from bonavox.private.wire import pack, unpack

_Outcome = TypeVar("_Outcome")

Talk = Generator[bytes | None, Any, _Outcome]
"""It yields a message to send it, and None to wait for one."""
Channel = Callable[[bytes], bytes]
"""Carries one turn to the other party, and brings its answer back."""


def send(kind: str, *fields: bytes) -> Talk[None]:
    yield pack(kind, *fields)


def receive(kind: str, count: int | None) -> Talk[list[bytes]]:
    return unpack((yield None), kind, count)


class Responder(Generic[_Outcome]):
    """One side of one conversation. Within a process, it is the other side's `Channel`."""

    def __init__(self, talk: Talk[_Outcome]) -> None:
        self._talk, self._started = talk, False
        self.outcomes: list[_Outcome] = []
        """Holds the outcome, once there is one."""

    def __call__(self, turn: bytes) -> bytes:
        inbox, outbox = deque(unpack(turn, "turn")), []
        if self.outcomes or (self._started and not inbox):
            raise ProtocolError("The other party spoke out of turn.")
        try:
            step = self._talk.send(inbox.popleft() if self._started else None)
            self._started = True
            while step is not None or inbox:
                outbox += [] if step is None else [step]
                step = self._talk.send(inbox.popleft() if step is None else None)
        except StopIteration as end:
            self.outcomes.append(end.value)
        return pack("turn", *outbox)


def converse(talk: Talk[_Outcome], channel: Channel) -> _Outcome:
    own = Responder(talk)
    turn = own(pack("turn"))
    while not own.outcomes:
        turn = own(channel(turn))
    if unpack(turn, "turn"):
        channel(turn)
    return own.outcomes[0]
