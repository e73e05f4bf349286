"""Send the outbox's events to the operator's addresses, signed as Standard Webhooks."""

import asyncio
import base64
import hmac
import logging
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import httpx2
from prometheus_client import CollectorRegistry, Counter, Gauge

from bonavox.authenticator import Authenticator
from bonavox.errors import BonavoxError, InputError
from bonavox.store.webhooks import Delivery

_log = logging.getLogger(__name__)
POLL_SECONDS = 0.25
TIMEOUT_SECONDS = 15
# Another replica takes an event over after this long, in case the one that was sending it died.
LEASE_SECONDS = 60
_RETRY_SECONDS = (5, 30, 120, 600, 1800, 3600)
_MOST_AT_ONCE = 16
_STORE_RETRY_SECONDS = 5


def signed_headers(delivery: Delivery, keys: Sequence[bytes], now: float) -> dict[str, str]:
    """Sign with every key, so that a receiver can move from one to the next."""
    signed = f"{delivery.id}.{int(now)}.".encode() + delivery.body
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


class Webhooks:
    """Delivers each event at least once. Every replica may run one."""

    def __init__(
        self, auth: Authenticator, keys: Sequence[bytes], metrics: CollectorRegistry
    ) -> None:
        self._auth, self._keys = auth, keys
        self._urls = list(dict.fromkeys(map(str, auth.settings.webhook_urls)))
        if self._urls and not keys:
            raise InputError(
                "BONAVOX_WEBHOOK_URLS needs BONAVOX_WEBHOOK_SECRETS. Make one with: "
                "echo whsec_$(openssl rand -base64 32)"
            )
        self._sent = Counter(
            "bonavox_webhooks", "Tries to deliver a webhook.", ["outcome"], registry=metrics
        )
        self._waiting = Gauge("bonavox_webhooks_waiting", "In the outbox.", registry=metrics)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Deliver in the background. Each address has its own task, so none holds up another."""
        # Made here, so that a bad proxy or certificate file stops the start.
        clients = {
            url: httpx2.AsyncClient(follow_redirects=False, timeout=None) for url in self._urls
        }
        tasks = [asyncio.create_task(self._serve(client, url)) for url, client in clients.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def sweep(self) -> None:
        """Give up the events that are too old, and count the rest."""
        with self._auth.transaction() as transaction:
            expired = transaction.webhooks.drop_expired(self._auth.clock())
            self._waiting.set(transaction.webhooks.waiting())
        if expired:
            self._sent.labels("expired").inc(expired)
            _log.error("%d webhooks could not be delivered in three days, and are lost.", expired)

    async def _serve(self, client: httpx2.AsyncClient, url: str) -> None:
        sending: set[asyncio.Task[None]] = set()
        async with client, asyncio.TaskGroup() as group:
            while True:
                room = _MOST_AT_ONCE - len(sending)
                try:
                    due = await asyncio.to_thread(self._lease, url, room)
                except BonavoxError as error:
                    _log.error("%s", error)
                    await asyncio.sleep(_STORE_RETRY_SECONDS)
                    continue
                for delivery in due:
                    sending.add(task := group.create_task(self._deliver(client, url, delivery)))
                    task.add_done_callback(sending.discard)
                if len(due) < room:
                    await asyncio.sleep(POLL_SECONDS)
                else:
                    await asyncio.wait(sending, return_when=asyncio.FIRST_COMPLETED)

    def _lease(self, url: str, most: int) -> list[Delivery]:
        with self._auth.transaction() as transaction:
            now = self._auth.clock()
            return transaction.webhooks.lease(url, most, now, now + LEASE_SECONDS)

    async def _deliver(self, client: httpx2.AsyncClient, url: str, delivery: Delivery) -> None:
        failure = await self._post(client, url, delivery)
        self._sent.labels("failed" if failure else "delivered").inc()
        if failure:
            # The rest of an address may be a secret.
            fields = {"id": delivery.id, "host": httpx2.URL(url).host, "tries": delivery.tries}
            _log.warning("A webhook was not delivered: %s.", failure, extra={"fields": fields})
        try:
            await asyncio.to_thread(self._settle, delivery, delivered=not failure)
        except BonavoxError as error:
            _log.error("%s", error)

    async def _post(self, client: httpx2.AsyncClient, url: str, delivery: Delivery) -> str | None:
        """Send one event, and return why that failed, if it did. The answer's body is not read."""
        headers = signed_headers(delivery, self._keys, self._auth.clock())
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                client.stream("POST", url, content=delivery.body, headers=headers) as response,
            ):
                return None if response.is_success else f"status {response.status_code}"
        except TimeoutError:
            return f"no answer in {TIMEOUT_SECONDS} s"
        # Whatever a receiver provokes, the task that serves its address must go on.
        except Exception as error:
            return f"{type(error).__name__} {error}".strip()

    def _settle(self, delivery: Delivery, *, delivered: bool) -> None:
        with self._auth.transaction() as transaction:
            if delivered:
                transaction.webhooks.remove(delivery.id)
                return
            wait = _RETRY_SECONDS[min(delivery.tries, len(_RETRY_SECONDS)) - 1]
            # Spread out, so that a receiver that comes back is not met by everything at once.
            wait_until = self._auth.clock() + wait * random.uniform(0.8, 1)
            transaction.webhooks.postpone(delivery.id, wait_until)
