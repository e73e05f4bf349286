"""Sign in from a browser, which holds a token for one login and never an API key."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends

from bonavox.authenticator import logins
from bonavox.authenticator.token_flows import Try, give_up
from bonavox.results import Login
from bonavox.service.context import BINARY_BODY, Audio, Name, Parts, Verifier
from bonavox.service.routes.decisions import even_pace
from bonavox.service.tokens import Holder, holds

router = APIRouter(tags=["logins"])

Browser = Annotated[Holder, Depends(holds("login"))]


@router.post("/speakers/{name}/logins", status_code=201)
async def start_login(caller: Verifier, name: Name) -> Login:
    """For the back end. Hand the token to the browser, and keep the id."""
    async with even_pace():
        return await asyncio.to_thread(logins.start_login, caller.auth, name)


@router.get("/logins/{login_id}")
def fetch_login(caller: Verifier, login_id: str) -> Login:
    """For the back end, which must trust this and not the browser."""
    return logins.fetch_login(caller.auth, login_id)


@router.get("/login")
def read_login(browser: Browser) -> Login:
    """For the browser: the login as it stands, with its latest words."""
    return logins.fetch_login(browser.auth, browser.flow.id)


@router.post("/login/prompt")
async def next_prompt(browser: Browser) -> logins.LoginPrompt:
    """For the browser: the words for the next try. From now on, a failed try may be repeated."""
    async with even_pace():
        return await asyncio.to_thread(logins.next_prompt, browser.auth, browser.flow.id)


@router.post("/login", openapi_extra=BINARY_BODY)
async def answer_login(browser: Browser, service: Parts, audio: Audio) -> Try:
    """For the browser: the recorded answer, of 4 MiB at most."""
    auth = service.counting("login", browser.auth)
    async with even_pace():
        return await audio.judge(
            lambda recording: logins.answer_login(auth, browser.flow.id, recording)
        )


@router.post("/login/end", status_code=204)
def end_login(browser: Browser) -> None:
    """For the browser: give up, so that the back end has its result at once."""
    give_up(browser.auth, browser.flow)
