import base64
import json
import queue
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from bonavox import Authenticator, InputError, Settings
from bonavox._common.events import Event
from bonavox.policy.announcements import announce
from bonavox.service import webhooks
from bonavox.service.app import create_app
from bonavox.service.settings import ServiceSettings
from bonavox.store.backup import back_up
from bonavox.store.webhooks import KEPT_SECONDS
from servers import service_in_thread
from support import on_both_databases, on_postgres, pcm, sample, sql, voice

SECRET, NEXT_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver(ThreadingHTTPServer):
    """Answers with its `statuses` in turn, and then with 204. A status of None never answers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?token=hidden"
        self.statuses, self.requests, self.closing = [], queue.Queue(), threading.Event()

    def next(self):
        return self.requests.get(timeout=60)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        self.server.requests.put(Request(self.path, dict(self.headers), body))
        if status is None:
            self.server.closing.wait()
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def receiver(auth, monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0.01)
    with receiving() as server:
        auth.settings = Settings(webhook_urls=server.url)
        yield server


def serving(auth, secrets=SECRET):
    return service_in_thread(auth, webhook_secrets=secrets)


def queue_event(auth, data="something", speaker=None):
    with auth.transaction() as transaction:
        announce(transaction, auth.settings, auth.clock(), Event.CALL_ALERT, data, speaker=speaker)


def take_events(auth):
    """The events that wait for the first address."""
    with auth.transaction() as transaction:
        url, now = str(auth.settings.webhook_urls[0]), auth.clock()
        return [json.loads(one.body) for one in transaction.webhooks.lease(url, 99, now, now + 1)]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def due_times(auth):
    return [due - auth.clock() for (due,) in sql(auth, "SELECT due_at FROM keys.outbox")]


@on_both_databases
def test_the_standards_own_library_takes_a_decision_made_before_the_start(auth, receiver, clock):
    clock.now = time.time()
    result = auth.acting_as("app").verify("owner", sample("owner-3"))
    with serving(auth, f"{SECRET},{NEXT_SECRET}"):
        _, headers, body = receiver.next()
        until(lambda: not due_times(auth))
    event = Webhook(SECRET).verify(body, headers)
    assert event == Webhook(NEXT_SECRET).verify(body, headers)
    assert event["type"] == "verification.decided"
    assert (event["data"]["speaker"], event["data"]["key"]) == ("owner", "app")
    assert event["data"]["result"] == json.loads(json.dumps(result.to_dict()))
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"owner", b"other"), headers)


def test_enrollments_hits_and_the_start_of_a_lock_are_announced(auth, receiver):
    auth.settings = Settings(webhook_urls=receiver.url, lock_after_rejections=1)
    auth.enroll("neighbour", [sample("neighbour-1"), sample("neighbour-2")])
    auth.watch("fraud", "mallory", sample("stranger-1"))
    for _ in range(2):
        auth.verify("owner", sample("stranger-2"))
    auth.identify(sample("neighbour-3"))
    assert sorted((event["type"], event["data"]["speaker"]) for event in take_events(auth)) == [
        ("identification.decided", "neighbour"),
        ("speaker.enrolled", "neighbour"),
        ("speaker.locked", "owner"),
        *[("verification.decided", "owner")] * 2,
        *[("watchlist.hit", "owner")] * 2,
    ]


def test_a_call_is_announced_from_its_start_to_its_end(auth, receiver):
    auth.watch("fraud", "mallory", sample("owner-1"))
    call = auth.call("owner", call_id="CA1")
    call.feed(pcm(voice("owner-3")))
    call.end()
    events = {event["type"]: event["data"] for event in take_events(auth)}
    assert set(events) == {"call.started", "call.decided", "call.alert", "call.ended"}
    assert {data["id"] for data in events.values()} == {"CA1"}
    assert events["call.decided"]["result"]["decision"] == "accept"
    assert events["call.alert"]["watchlist_hits"][0]["name"] == "mallory"


def test_only_the_chosen_events_are_queued_and_only_with_their_transaction(auth, receiver):
    def fail():
        with auth.transaction() as transaction:
            announce(transaction, auth.settings, auth.clock(), Event.CALL_ALERT, None)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    for settings in Settings(), Settings(webhook_urls=receiver.url, webhook_events="call.ended"):
        auth.settings = settings
        queue_event(auth)
    assert due_times(auth) == []


@pytest.mark.parametrize("status", [500, 404, 307, None])
def test_a_failure_is_retried_under_the_same_id_and_no_redirect_is_followed(
    auth, receiver, clock, status, monkeypatch, caplog
):
    if status is None:
        monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 1)
    receiver.statuses = [status, 500]
    queue_event(auth)
    with serving(auth):
        tries = [receiver.next()]
        for wait in (5, 30):
            until(lambda wait=wait: 0.8 * wait <= due_times(auth)[0] <= wait)
            clock.now += wait
            tries.append(receiver.next())
        until(lambda: not due_times(auth))
    assert receiver.requests.empty()
    assert len({(path, headers["webhook-id"], body) for path, headers, body in tries}) == 1
    assert len({headers["webhook-timestamp"] for _, headers, _ in tries}) == 3
    assert "not delivered" in caplog.text
    assert "hidden" not in str([vars(record) for record in caplog.records])


def test_an_event_that_a_dying_replica_was_sending_is_sent_by_the_next(auth, receiver, clock):
    receiver.statuses = [None]
    queue_event(auth)
    with serving(auth):
        first = receiver.next()
    clock.now += webhooks.LEASE_SECONDS
    with serving(auth):
        assert receiver.next().headers["webhook-id"] == first.headers["webhook-id"]


def test_a_receiver_that_hangs_holds_up_no_other(auth, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 600)
    with receiving() as hanging:
        hanging.statuses = [None] * 20
        auth.settings = Settings(webhook_urls=f"{hanging.url} {receiver.url}")
        for number in range(20):
            queue_event(auth, number)
        with serving(auth):
            assert {json.loads(receiver.next().body)["data"] for _ in range(20)} == set(range(20))


@on_postgres
def test_replicas_send_each_event_once(auth, receiver, clock):
    with ExitStack() as replicas:
        for _ in range(2):
            other = replicas.enter_context(Authenticator(auth.settings, clock=clock))
            replicas.enter_context(serving(other))
        for number in range(40):
            queue_event(auth, number)
        until(lambda: not due_times(auth))
    assert sorted(json.loads(one.body)["data"] for one in receiver.requests.queue) == [*range(40)]


def test_an_address_that_is_no_longer_configured_gets_nothing(auth, receiver):
    queue_event(auth, "old")
    auth.settings = Settings(webhook_urls=f"{receiver.url}&new")
    queue_event(auth, "new")
    with serving(auth):
        until(lambda: len(due_times(auth)) == 1)
    assert [one.path for one in receiver.requests.queue] == ["/hook?token=hidden&new"]


def test_events_are_sealed_and_left_out_of_backups(auth, receiver, home):
    queue_event(auth, "the caller's name")
    back_up(auth.settings, home / "data.backup", home / "keys.backup", None)
    stored = b"".join(file.read_bytes() for file in home.iterdir())
    assert b"the caller's name" not in stored
    assert b"hidden" not in stored
    [(sealed,)] = sql(auth, "SELECT sealed FROM keys.outbox")
    assert not any(sealed in file.read_bytes() for file in home.glob("*.backup"))


@on_both_databases
def test_events_outlast_a_new_master_key_and_damage_but_not_their_speaker(auth, receiver):
    queue_event(auth, "damaged")
    sql(auth, "UPDATE keys.outbox SET sealed = :damaged", damaged=b"\x01")
    queue_event(auth, "kept", speaker="nobody")
    queue_event(auth, "erased", speaker="owner")
    auth.store.rotate_master_key(auth.clock())
    auth.delete("owner")
    assert [event["data"] for event in take_events(auth)] == ["kept"]


def test_an_event_is_given_up_after_three_days(auth, receiver, clock, caplog):
    queue_event(auth)
    sender = create_app(auth, ServiceSettings(webhook_secrets=SECRET)).state.service.webhooks
    for seconds, left in ((KEPT_SECONDS - 1, 1), (1, 0)):
        clock.now += seconds
        sender.sweep()
        assert len(due_times(auth)) == left
    assert "are lost" in caplog.text


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("URLS", "file:///hidden"),
        ("URLS", "hidden.example/hook"),
        ("EVENTS", "call.begun"),
        ("SECRETS", ""),
        ("SECRETS", "hidden"),
        ("SECRETS", "whsec_hiddenAA"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_not_shown(variable, value, monkeypatch):
    monkeypatch.setenv("BONAVOX_WEBHOOK_URLS", "http://127.0.0.1/")
    monkeypatch.setenv("BONAVOX_WEBHOOK_SECRETS", SECRET)
    monkeypatch.setenv(f"BONAVOX_WEBHOOK_{variable}", value)
    with pytest.raises(InputError, match=variable) as raised, Authenticator() as auth:
        create_app(auth, ServiceSettings())
    assert "hidden" not in str(raised.value)
