"""A small web app with voice login. docs/login.md says how to run it."""

import os
import secrets
from html import escape

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse

from bonavox import Client

SERVICE = os.environ.get("BONAVOX_URL", "http://127.0.0.1:8000")
voice = Client(SERVICE, os.environ["BONAVOX_API_KEY"])
app = FastAPI(default_response_class=HTMLResponse)
pending_logins = {}


@app.get("/")
def ask_for_name():
    return """
        <form action="/sign-in">
            <label>Name <input name="name"></label> <button>Sign in</button>
        </form>
    """


@app.get("/sign-in")
def show_digits(name: str):
    login, session = voice.start_login(name), secrets.token_urlsafe()
    # Only the browser that started a login may finish it.
    pending_logins[session] = login.id
    page = HTMLResponse(f"""
        <iframe src="{SERVICE}/login#{login.token}" allow="microphone" title="Voice login"
                width="420" height="340" style="border: 0"></iframe>
        <script>
            onmessage = ({{ data }}) => data === "bonavox-answered" && location.replace("/welcome")
        </script>
    """)
    page.set_cookie("session", session, httponly=True, samesite="strict")
    return page


@app.get("/welcome")
def welcome(request: Request):
    login_id = pending_logins.pop(request.cookies.get("session"), None)
    result = voice.login(login_id).result if login_id else None
    if not result:
        raise HTTPException(401, result.message if result is not None else "Start again.")
    return f"Welcome, {escape(result.speaker)}."
