"""A whole web app with voice login, to copy. docs/login.md says how to run it.

People sign up with a name and a password, set up their voice, and then sign in with either.
Accounts are kept in SQLite. Sessions are kept in memory, so run one process.
"""

import hashlib
import logging
import os
import secrets
import sqlite3
import time
import unicodedata
from contextlib import closing
from dataclasses import dataclass
from html import escape
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, FastAPI, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from bonavox import (
    BonavoxError,
    Client,
    ConflictError,
    InputError,
    NotFoundError,
    RateLimitError,
    Reason,
)

SERVICE = os.environ.get("BONAVOX_URL", "http://127.0.0.1:8000").rstrip("/")
ACCOUNTS = os.environ.get("ACCOUNTS_FILE", "accounts.db")
HOUR = 3600
WRONG_PASSWORDS_PER_HOUR = 10

voice = Client(SERVICE, os.environ["BONAVOX_API_KEY"], timeout=10)
app = FastAPI(default_response_class=HTMLResponse, openapi_url=None)


class Memory:
    """A dictionary whose entries last an hour."""

    def __init__(self):
        self._entries = {}

    def put(self, key, value):
        self._entries[key] = value, time.time() + HOUR
        for old, (_, expires_at) in list(self._entries.items()):
            if expires_at < time.time():
                self.take(old)

    def get(self, key):
        value, expires_at = self._entries.get(key, (None, 0))
        return value if time.time() < expires_at else None

    def take(self, key):
        """Remove an entry. Of all who try, only one gets True."""
        return self._entries.pop(key, None) is not None


@dataclass(frozen=True)
class Pending:
    """A login or an enrollment under way. Each has its own address, so two tabs do not mix."""

    name: str
    token: str
    browser: str
    enrolling: bool


pending, sessions, wrong_passwords = Memory(), Memory(), Memory()


# Voice: start a flow, embed its page, fetch its result


async def read_form(request: Request):
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    name = unicodedata.normalize("NFC", form.get("name", "").strip())
    return name, form.get("password", "")


Form = Annotated[tuple[str, str], Depends(read_form)]


@app.post("/sign-in")
def start_login(request: Request, form: Form):
    name, _ = form
    if not name:
        return sign_in_page("Enter your name.", status=422)
    try:
        # Any name gets a login, so this gives nobody's account away.
        return go_speak(request, voice.start_login(name), enrolling=False)
    except InputError:
        return sign_in_page("That name is too long, or has characters that we cannot use.", 422)
    except RateLimitError:
        return password_page(name, "There were too many tries by voice. Use your password.", 429)
    except BonavoxError as error:
        return password_page(name, f"{out_of_order(error)} Use your password.", 503)


@app.post("/enroll")
def start_enrollment(request: Request):
    # Whoever enrolls owns the name, so they must have signed in first.
    if (name := signed_in(request)) is None:
        return go_to("/")
    try:
        return go_speak(request, voice.start_enrollment(name), enrolling=True)
    except ConflictError:
        return account_page(name, "You have set up a voice already, or have opted out.", 409)


def go_speak(request, flow, *, enrolling):
    pending.put(flow.id, Pending(flow.speaker, flow.token, request.cookies["browser"], enrolling))
    return go_to(f"/voice/{flow.id}")


def own_flow(request, flow_id):
    """Only the browser that started a flow may see it through."""
    flow = pending.get(flow_id)
    if flow is None or flow.browser != request.cookies.get("browser"):
        raise NotFoundError
    # Or the next person at this computer could go back, and enroll their own voice.
    if flow.enrolling and flow.name != signed_in(request):
        raise NotFoundError
    return flow


@app.get("/voice/{flow_id}")
def speak(request: Request, flow_id: str):
    flow = own_flow(request, flow_id)
    return page(f"""
        <div id="voice" data-token="{flow.token}"></div>
        <form id="done" method="post"></form>
        <script src="{SERVICE}/embed.js"></script>
        <script type="module">
            const box = document.querySelector("#voice");
            try {{
                await Bonavox.embed(box, box.dataset.token);
            }} catch (error) {{
                console.error(error);
            }}
            // Also if the page did not load: the back end finds out what happened.
            document.querySelector("#done").submit();
        </script>""")


@app.post("/voice/{flow_id}")
def finish(request: Request, flow_id: str):
    flow = own_flow(request, flow_id)
    try:
        result = (voice.self_enrollment if flow.enrolling else voice.login)(flow_id).result
    except BonavoxError as error:
        if flow.enrolling or isinstance(error, NotFoundError):
            raise
        return password_page(flow.name, f"{out_of_order(error)} Use your password.", 503)
    # A result counts only once.
    if not pending.take(flow_id):
        raise NotFoundError
    if flow.enrolling:
        if result:
            query("UPDATE accounts SET has_voice = 1 WHERE name = ?", flow.name)
        return go_to("/")
    if result:
        return start_session(flow.name)
    if result is None:
        return password_page(flow.name, "Voice sign-in did not finish. Use your password.")
    if Reason.INCONCLUSIVE in result.reasons:
        # This does not show that the voice was right, so the other way in must be a full one.
        return password_page(flow.name, "We could not be sure from your voice. Use your password.")
    if Reason.CANCELLED in result.reasons:
        return password_page(flow.name)
    if Reason.CHALLENGE_EXPIRED in result.reasons:
        return sign_in_page("Time ran out. Please try again.", name=flow.name)
    return sign_in_page("We could not confirm that it is you.", 401, flow.name)


@app.exception_handler(BonavoxError)
def show_error(request, error):
    if isinstance(error, NotFoundError):
        text, status = "That page has expired. Please start again.", 404
    else:
        text, status = f"{out_of_order(error)} Please try again later.", 503
    name = signed_in(request)
    return account_page(name, text, status) if name else sign_in_page(text, status)


def out_of_order(error):
    logging.getLogger(__name__).error("Bonavox: %s", error)
    return "The voice service is not available right now."


# Accounts and sessions, for which your app has its own


@app.middleware("http")
async def know_the_browser(request: Request, call_next):
    known = "browser" in request.cookies
    # A form on another site is sent without the cookie.
    response = go_to("/") if request.method == "POST" and not known else await call_next(request)
    if not known and request.method == "GET":
        set_cookie(response, "browser", secrets.token_urlsafe())
    response.headers.update({"Cache-Control": "no-store", "X-Frame-Options": "DENY"})
    return response


@app.get("/")
def home(request: Request):
    name = signed_in(request)
    return account_page(name) if name else sign_in_page()


@app.get("/sign-up")
def offer_sign_up():
    return sign_up_page()


@app.post("/sign-up")
def sign_up(request: Request, form: Form):
    name, password = form
    if not 0 < len(name) <= 64 or not name.isprintable():
        return sign_up_page("Enter a name of up to 64 characters.", 422)
    if len(password) < 8:
        return sign_up_page("Choose a password of at least 8 characters.", 422, name)
    salt = secrets.token_bytes(16)
    try:
        # First, so that nobody gets an account under the name of someone else's voice.
        enrollment = voice.start_enrollment(name)
        query("INSERT INTO accounts VALUES (?, ?, ?, 0)", name, salt, hashed(password, salt))
    except (ConflictError, sqlite3.IntegrityError):
        return sign_up_page("That name is taken.", 409, name)
    except BonavoxError as error:
        return sign_up_page(f"{out_of_order(error)} Please try again later.", 503, name)
    return start_session(name, go_speak(request, enrollment, enrolling=True))


@app.get("/password")
def offer_password():
    return password_page("")


@app.post("/password")
def check_password(form: Form):
    name, password = form
    if (tries := wrong_passwords.get(name) or 0) >= WRONG_PASSWORDS_PER_HOUR:
        return password_page(name, "There were too many tries. Please wait an hour.", 429)
    wrong_passwords.put(name, tries + 1)
    salt, known = query("SELECT salt, hash FROM accounts WHERE name = ?", name) or (b"", b"")
    if not secrets.compare_digest(hashed(password, salt), known):
        return password_page(name, "That name and password do not match.", 401)
    wrong_passwords.take(name)
    return start_session(name)


@app.post("/sign-out")
def sign_out(request: Request):
    sessions.take(request.cookies.get("session"))
    return go_to("/")


def signed_in(request):
    return sessions.get(request.cookies.get("session"))


def start_session(name, response=None):
    session, response = secrets.token_urlsafe(), response or go_to("/")
    sessions.put(session, name)
    set_cookie(response, "session", session)
    return response


def set_cookie(response, name, value):
    secure = SERVICE.startswith("https:")
    response.set_cookie(name, value, httponly=True, samesite="lax", secure=secure)


def hashed(password, salt):
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=5)


def query(statement, *values):
    with closing(sqlite3.connect(ACCOUNTS)) as database, database:
        return database.execute(statement, values).fetchone()


query("CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, salt, hash, has_voice)")


# Pages


def go_to(path):
    return RedirectResponse(path, 303)


def sign_in_page(problem="", status=200, name=""):
    body = f"""<h1>Sign in</h1>{alert(problem)}
        <form method="post" action="/sign-in">{name_field(name)}
            <button>Sign in by voice</button></form>
        <nav><a href="/password">Use a password</a> <a href="/sign-up">Sign up</a></nav>"""
    return page(body, status)


def password_page(name, problem="", status=200):
    body = f"""<h1>Sign in</h1>{alert(problem)}
        <form method="post" action="/password">{name_field(name)}{password_field("current")}
            <button>Sign in</button></form>
        <nav><a href="/">Use your voice</a> <a href="/sign-up">Sign up</a></nav>"""
    return page(body, status)


def sign_up_page(problem="", status=200, name=""):
    body = f"""<h1>Sign up</h1>{alert(problem)}
        <form method="post" action="/sign-up">{name_field(name)}{password_field("new")}
            <button>Create account</button></form>
        <nav><a href="/">Sign in instead</a></nav>"""
    return page(body, status)


def account_page(name, problem="", status=200):
    offer = """<p>Your voice is not set up yet.</p>
        <form method="post" action="/enroll"><button>Set up your voice</button></form>"""
    if query("SELECT has_voice FROM accounts WHERE name = ?", name) != (0,):
        offer = "<p>You can sign in with your voice.</p>"
    body = f"""<h1>Welcome, <bdi>{escape(name)}</bdi>.</h1>{alert(problem)}{offer}
        <form method="post" action="/sign-out"><button class="quiet">Sign out</button></form>"""
    return page(body, status)


def alert(problem):
    return f'<p role="alert">{escape(problem)}</p>' if problem else ""


def name_field(name):
    return f"""<label>Name <input name="name" value="{escape(name)}" required
        autocomplete="username" autocapitalize="none"></label>"""


def password_field(age):
    return f"""<label>Password <input name="password" type="password" required minlength="8"
        autocomplete="{age}-password"></label>"""


def page(body, status=200):
    head = f"""<!doctype html><html lang="en"><meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>Example app</title><link rel="icon" href="data:,"><style>{STYLE}</style>"""
    return HTMLResponse(f"{head}<main>{body}</main>", status)


STYLE = """
    * { box-sizing: border-box; margin: 0 }
    body { padding: 8vh .75rem; background: #f2f5f4; color: #162221; font: 1rem/1.45 system-ui }
    main { max-width: 27rem; margin: auto; padding: 1.5rem; border: 1px solid #d5dddb;
        border-radius: 1.1rem; background: #fff; overflow-wrap: anywhere }
    main:has(#voice) { padding: .5rem }
    main:has(h1), form { display: grid; gap: 1rem }
    h1 { font-size: 1.4rem }
    label { display: grid; gap: .3rem; font-weight: 600 }
    input, button { width: 100%; min-height: 3rem; padding: 0 1rem; font: inherit }
    input { border: 1px solid #7b8b88; border-radius: .6rem; font-weight: 400 }
    button { border: 1px solid #0f766e; border-radius: 1.5rem; background: #0f766e; color: #fff;
        font-weight: 600; cursor: pointer }
    .quiet { background: none; color: #0f766e }
    nav { display: flex; justify-content: space-evenly }
    a { padding: .5rem; color: #0f766e }
    [role=alert] { padding: .75rem 1rem; border-radius: .6rem; background: #fbf1dc; color: #5f3e00 }
"""
