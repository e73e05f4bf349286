"""Bound what callers can make the service hold and do, and refuse the rest at once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from bonavox._common.parallel import core_count, worker_pool
from bonavox.errors import RateLimitError, ServiceError

_Outcome = TypeVar("_Outcome")


class Allowance:
    """A limited amount that requests take and give back, on the event loop's thread only."""

    def __init__(self, most: float, what: str) -> None:
        self.most, self._what = most, what
        self.used = 0

    def check(self, amount: int = 1) -> None:
        if self.used + amount > self.most:
            raise ServiceError(f"The service has too many {self._what}. Try again in a moment.")

    def take(self, amount: int) -> None:
        self.check(amount)
        self.used += amount

    def release(self, amount: int) -> None:
        self.used -= amount

    @contextmanager
    def taking(self) -> Iterator[None]:
        self.take(1)
        try:
            yield
        finally:
            self.release(1)


class Workers:
    def __init__(self, max_waiting: int) -> None:
        # One more than the cores, since each also waits for the database.
        threads = core_count() + 1
        self._pool = worker_pool(threads)
        self.places = Allowance(threads + max_waiting, "recordings waiting")
        self._submitted: dict[Future[Any], float] = {}

    async def run(self, work: Callable[[], _Outcome]) -> _Outcome:
        future = self._pool.submit(work)
        self._submitted[future] = time.monotonic()
        try:
            return await asyncio.wrap_future(future)
        finally:
            del self._submitted[future]

    @property
    def longest_wait(self) -> float:
        """For how many seconds the oldest work has been waiting for a thread."""
        now = time.monotonic()
        waiting = (at for one, at in self._submitted.items() if not (one.running() or one.done()))
        return now - next(waiting, now)

    def close(self) -> None:
        self._pool.shutdown()


class RateLimiter:
    """A bucket for each key that holds a minute's requests. For the event loop's thread only."""

    def __init__(self, per_minute: int, who: str = "key") -> None:
        self._per_minute, self._who = per_minute, who
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, key: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.get(key, (self._per_minute, now))
        left = min(self._per_minute, left + (now - then) * self._per_minute / 60)
        if left < 1:
            raise RateLimitError(
                f"This {self._who} may make {self._per_minute} requests a minute.",
                retry_after=(1 - left) * 60 / self._per_minute,
            )
        self._buckets[key] = left - 1, now
        self._buckets.move_to_end(key)
        # A bucket that was left for a minute is full, like a new one.
        while now - next(iter(self._buckets.values()))[1] > 60:
            self._buckets.popitem(last=False)
