"""No key and no login token can take the service's room for uploads."""

import select
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest

from bonavox import Client
from bonavox.service import capacity, gateway
from servers import service_in_thread
from support import new_key, sample

MEBIBYTE = 2**20


@pytest.fixture
def url(auth, request, monkeypatch):
    monkeypatch.setattr(gateway, "_MAX_REQUESTS", 32)
    limits = {"max_upload_megabytes": getattr(request, "param", 0.5), "idle_seconds": 3600}
    with service_in_thread(auth, **limits) as address:
        yield address


@pytest.fixture
def stall(url):
    """Begins an upload and returns its socket."""

    def begin(path, secret, sent, length):
        address = "127.0.0.1", urlsplit(url).port
        connection = sockets.enter_context(socket.create_connection(address, timeout=60))
        head = f"Host: x\r\nAuthorization: Bearer {secret}\r\nContent-Length: {length}"
        connection.sendall(f"POST /v1/{path} HTTP/1.1\r\n{head}\r\n\r\n".encode() + bytes(sent))
        return connection

    with ExitStack() as sockets:
        yield begin


def statuses(connections, count):
    """Those of the first `count` connections to be answered."""
    waiting, found = list(connections), []
    while len(found) < count:
        ready = select.select(waiting, [], [], 60)[0][0]
        waiting.remove(ready)
        found.append(int(ready.recv(12)[9:]))
    return found


def token(auth, url, secret=None):
    return Client(url, secret or new_key(auth)).start_login("owner").token


def post(url, path, secret, content):
    headers = {"Authorization": f"Bearer {secret}"}
    return httpx2.post(f"{url}/v1/{path}", headers=headers, content=content, timeout=60)


@pytest.mark.parametrize(
    ("sent", "uploads", "refused"), [(MEBIBYTE // 2 - 1, 8, 6), (1, 20, 12)], ids=["big", "many"]
)
def test_one_key_cannot_take_the_room_of_another(auth, url, stall, sent, uploads, refused):
    greedy = new_key(auth)
    stalled = [stall("check", greedy, sent, MEBIBYTE // 2) for _ in range(uploads)]
    assert statuses(stalled, refused) == [503] * refused
    assert Client(url, new_key(auth)).check(sample("owner-3"))


@pytest.mark.slow
def test_room_is_given_back(auth, url):
    secret = new_key(auth)
    assert {post(url, "check", secret, bytes(400_000)).status_code for _ in range(12)} == {422}


def test_a_token_has_one_upload_at_a_time(auth, url, stall):
    secret = new_key(auth)
    greedy = token(auth, url, secret)
    stalled = [stall("login", greedy, MEBIBYTE // 2 - 1, MEBIBYTE // 2) for _ in range(8)]
    assert statuses(stalled, 7) == [429] * 7
    assert post(url, "login", token(auth, url, secret), sample("owner-3").read_bytes()).is_success


def test_logins_cannot_take_the_room_of_their_back_end(auth, url, stall):
    secret = new_key(auth)
    tokens = [token(auth, url, secret) for _ in range(8)]
    stalled = [stall("login", each, MEBIBYTE // 2 - 1, MEBIBYTE // 2) for each in tokens]
    assert statuses(stalled, 6) == [503] * 6
    assert Client(url, secret).check(sample("owner-3"))


@pytest.mark.parametrize("url", [64], indirect=True)
def test_a_token_has_a_small_upload_and_is_not_spent_by_a_large_one(auth, url, stall):
    secret = token(auth, url)
    assert statuses([stall("login", secret, 0, 5 * MEBIBYTE)], 1) == [413]
    assert post(url, "login", secret, iter([bytes(MEBIBYTE)] * 5)).status_code == 413
    assert post(url, "login", secret, sample("owner-3").read_bytes()).is_success


def test_an_upload_ends_when_its_token_expires(auth, url, stall, clock):
    secret = token(auth, url)
    clock.now += auth.settings.challenge_seconds - 0.1
    assert statuses([stall("login", secret, 10, 1000)], 1) == [401]


def test_a_token_cannot_use_up_the_rate_of_other_logins(auth):
    with service_in_thread(auth, requests_per_minute=60) as url, httpx2.Client() as browser:
        secret = new_key(auth)

        def prompt(token):
            return browser.get(f"{url}/v1/login", headers={"Authorization": f"Bearer {token}"})

        greedy, other = (token(auth, url, secret) for _ in range(2))
        assert "This token may make" in "".join(prompt(greedy).text for _ in range(70))
        assert prompt(other).is_success


def test_a_refusal_says_when_to_come_back(auth, url, clock):
    secret = new_key(auth)
    for _ in range(auth.settings.challenges_per_hour):
        auth.challenge("owner")
    clock.now += 600
    assert post(url, "speakers/owner/challenges", secret, b"").headers["Retry-After"] == "3000"


def test_the_rates_of_past_tokens_are_forgotten(monkeypatch, clock):
    monkeypatch.setattr(capacity.time, "monotonic", clock)
    rates = capacity.RateLimiter(1)
    for name in "abc":
        rates.take(name)
        clock.now += 40
    assert list(rates._buckets) == ["b", "c"]
