"""The login and enrollment pages, the embed script and the example app, in Chromium.

One page, one service and one app serve all tests. The accepted login goes through Chromium's
own microphone. Elsewhere speech is put into the open microphone's stream all at
once, since real time is too slow.
"""

import itertools
import runpy
import socket
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from browsers import new_page, running_chromium, snap
from microphones import WATCH_MICROPHONE, button, expect_closed, feed, say, spoken, start_recording
from playwright.sync_api import expect

from bonavox import Authenticator, Client, Reason, Settings
from bonavox.lab.data.codecs import WAV
from bonavox.spoof.detector import Detector
from servers import app_in_thread, service_in_thread
from support import ANSWER, CALLER_ENROLLMENT, new_key, rig, silence, sql, voice

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 640}
PASSWORD = "correct horse"
_NAMES = (f"person {number}" for number in itertools.count())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, listener = tmp_path_factory.mktemp("site"), socket.create_server(("127.0.0.1", 0))
    app_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with ExitStack() as stack:
        auth = stack.enter_context(Authenticator(Settings(home=folder / "home")))
        url = stack.enter_context(service_in_thread(auth, allowed_origins=app_url))
        secret = new_key(auth, "verify", "enroll")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BONAVOX_URL", url)
            patch.setenv("BONAVOX_API_KEY", secret)
            patch.setenv("ACCOUNTS_FILE", str(folder / "accounts.db"))
            example = runpy.run_path(Path(__file__).parents[2] / "examples/voice_login.py")
        stack.enter_context(app_in_thread(example["app"], listener))
        microphone = folder / "microphone.wav"
        microphone.write_bytes(WAV.encode(silence(1)))
        browser = stack.enter_context(running_chromium(microphone))
        options = {"viewport": PHONE, "reduced_motion": "reduce"}
        page = stack.enter_context(new_page(browser, "http://127.0.0.1:", **options))
        page.context.add_init_script(WATCH_MICROPHONE)
        yield SimpleNamespace(
            auth=auth,
            url=url,
            app_url=app_url,
            example=example["finish"].__globals__,
            back_end=stack.enter_context(Client(url, secret)),
            microphone=microphone,
            page=page,
        )


@pytest.fixture
def page(site):
    site.page.context.clear_cookies()
    site.page.unroute_all()
    return site.page


def frame_of(page):
    """The embedded page, once it shows a task."""
    page.frame_locator("iframe").locator("#speaker:not(:empty)").wait_for()
    return page.frames[1]


def expect_message(view, text):
    expect(view.get_by_role("status")).to_contain_text(text)


def expect_to_fit(view):
    measure = """({ scrollWidth, scrollHeight }) =>
        [scrollWidth <= innerWidth, scrollHeight <= innerHeight]"""
    assert view.locator("html").evaluate(measure) == [True, True]


def pass_time(site, page, seconds):
    """For the service, by making what it stored older; and for the page."""
    sql(site.auth, "UPDATE keys.challenges SET expires_at = expires_at - :s", s=seconds)
    older = "started_at = started_at - :s, expires_at = expires_at - :s"
    sql(site.auth, f"UPDATE keys.token_flows SET {older}", s=seconds)
    for frame in page.frames:
        frame.evaluate(
            "(s) => { const { now } = Date; Date.now = () => now() + 1000 * s }", seconds
        )


def submit(page, label, **fields):
    for name, value in fields.items():
        page.get_by_label(name).fill(value)
    button(page, label).click()


def sign_in(site, page, name):
    page.request.get(site.app_url)
    page.goto(page.request.post(f"{site.app_url}/sign-in", form={"name": name}).url)
    return frame_of(page)


def open_login(site, page):
    login = site.back_end.start_login(next(_NAMES))
    page.goto(f"{site.url}/login#{login.token}")
    expect(page.locator("#prompt")).to_have_text(login.prompt)
    return login


def test_from_sign_up_to_an_accepted_login(site, page):
    name = "<b>Zoë</b>"
    page.goto(f"{site.app_url}/sign-up")
    submit(page, "Create account", name=name, password=PASSWORD)
    frame = frame_of(page)
    button(frame, "Continue").click()
    expect(button(frame, "Record")).to_be_hidden()
    frame.get_by_label("I agree that a voiceprint").check()
    snap(page, "enroll-consent")
    button(frame, "Continue").click()
    bar = frame.get_by_role("progressbar")
    say(frame, spoken(*CALLER_ENROLLMENT[:2]))
    expect(frame.get_by_text("read a bit more")).to_be_visible()
    assert 0.3 < bar.evaluate("bar => bar.value") < 0.8
    start_recording(frame)
    feed(frame, spoken(*CALLER_ENROLLMENT[2:]))
    assert bar.evaluate("bar => bar.value") > 0.8
    snap(page, "enroll-reading")
    expect_to_fit(frame)
    button(frame, "Stop").click()
    expect(page.get_by_text("You can sign in with your voice")).to_be_visible()
    assert "I agree that a voiceprint" in site.auth.speaker(name).consent
    button(page, "Sign out").click()

    submit(page, "Sign in by voice", name=name)
    frame = frame_of(page)
    first_words = frame.locator("#prompt").inner_text()
    snap(page, "login-framed")
    say(frame, voice("owner-4"))
    expect_message(frame, "Those were not the words")
    expect_closed(frame)
    snap(page, "login-wrong-words")
    button(frame, "Try again with new words").click()
    expect(frame.get_by_text("2 tries left", exact=True)).to_be_visible()
    words = frame.locator("#prompt").inner_text()
    assert words != first_words
    page.reload()
    frame = frame_of(page)
    expect(frame.locator("#prompt")).to_have_text(words)

    # Another tab starts a login of its own, and another browser may not finish this one.
    other_tab = page.request.post(f"{site.app_url}/sign-in", form={"name": "someone else"})
    assert "bvl_" in other_tab.text()
    with httpx2.Client(cookies={"browser": "another"}) as stranger:
        assert {stranger.request(verb, page.url).status_code for verb in ("GET", "POST")} == {404}

    rig(site.auth)
    site.microphone.write_bytes(WAV.encode(spoken(ANSWER)))
    frame.evaluate("window.live = true; window.rate = 48000")
    address = page.url
    button(frame, "Record").press("Enter")
    button(frame, "Stop").wait_for()
    began = frame.evaluate("opened.contexts.at(-1).currentTime")
    while frame.evaluate("opened.contexts.at(-1).currentTime") < began + 3.6:
        page.wait_for_timeout(100)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading")).to_have_text(f"Welcome, {name}.")
    assert page.request.post(address).status == 404


def test_a_login_that_fails_ends_on_a_page_with_a_way_on(site, page, monkeypatch):
    monkeypatch.setattr(
        site.auth, "settings", site.auth.settings.model_copy(update={"login_tries": 2})
    )
    frame = sign_in(site, page, next(_NAMES))
    say(frame, silence(2))
    expect_message(frame, "We did not hear you")
    button(frame, "Try again").click()
    say(frame, voice("owner-4"))
    expect_message(frame, "One try left")
    button(frame, "Try again with new words").click()
    say(frame, voice("owner-4"))
    expect(page.get_by_role("alert")).to_have_text("We could not confirm that it is you.")
    expect(button(page, "Sign in by voice")).to_be_visible()
    snap(page, "app-failed")


def test_the_app_falls_back_to_the_password_when_inconclusive(site, page, monkeypatch):
    # No recording is sure to stay inconclusive, so none is genuine enough here.
    examine = Detector.examine
    monkeypatch.setattr(
        Detector, "examine", lambda *given, **how: replace(examine(*given, **how), genuine_from=1e6)
    )
    name, post = next(_NAMES), page.request.post
    page.request.get(site.app_url)
    enrolling = post(f"{site.app_url}/sign-up", form={"name": name, "password": PASSWORD})
    assert "bve_" in enrolling.text()
    post(f"{site.app_url}/sign-out")
    assert page.request.get(enrolling.url).status == 404
    frame = sign_in(site, page, name)
    rig(site.auth)
    # The words must still be understood from equipment that runs this fast.
    frame.evaluate("window.rate = 96000")
    say(frame, spoken(ANSWER))
    expect_message(frame, "We could not be sure")
    button(frame, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be sure from your voice")
    assert post(f"{site.app_url}/password", form={"name": name, "password": "wrong"}).status == 401
    submit(page, "Sign in", password=PASSWORD)
    expect(page.get_by_role("heading")).to_have_text(f"Welcome, {name}.")


def test_the_app_copes_with_bad_names_and_a_service_that_is_down(site, page, monkeypatch):
    page.goto(site.app_url)
    submit(page, "Sign in by voice", name="  ")
    expect(page.get_by_role("alert")).to_have_text("Enter your name.")
    site.auth.opt_out("taken")
    form = {"name": "taken", "password": PASSWORD}
    assert page.request.post(f"{site.app_url}/sign-up", form=form).status == 409

    page.route("**/embed.js", lambda route: route.abort())
    submit(page, "Sign in by voice", name="ada")
    expect(page.get_by_role("alert")).to_contain_text("did not finish")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "key")
        monkeypatch.setitem(site.example, "voice", down)
        page.goto(site.app_url)
        submit(page, "Sign in by voice", name="ada")
        expect(page.get_by_role("alert")).to_contain_text("not available")
        expect(page.get_by_label("Password")).to_be_visible()
        assert "not available" in page.request.post(f"{site.app_url}/sign-up", form=form).text()


def test_the_login_page_survives_a_reload_a_lost_connection_and_expiry(site, page):
    login = open_login(site, page)
    assert login.token not in page.url
    page.reload()
    expect(page.locator("#prompt")).to_have_text(login.prompt)
    start_recording(page)
    pass_time(site, page, site.auth.settings.challenge_seconds)
    expect_message(page, "Those words have expired")
    expect_closed(page)
    button(page, "Get new words").click()
    expect(page.get_by_text("3 tries left")).to_be_visible()
    assert page.locator("#prompt").inner_text() != login.prompt

    page.route("**/v1/login?*", lambda route: route.abort(), times=1)
    say(page, voice("owner-4"))
    expect_message(page, "not answering")
    button(page, "Try again").click()
    expect_message(page, "2 tries left")

    assert site.back_end.login(login.id).result is None
    pass_time(site, page, 2 * site.auth.settings.challenge_seconds)
    expect_message(page, "Time ran out")
    page.reload()
    expect_message(page, "Time ran out")
    assert site.back_end.login(login.id).result.reasons == (Reason.WRONG_WORDS,)
    page.goto(f"{site.url}/login#{login.token}")
    expect_message(page, "This sign-in has ended")


def test_a_frame_of_the_apps_own_fits_long_words_and_hears_the_end(site, page):
    page.goto(site.app_url)
    login = site.back_end.start_login("a long name " * 20)
    rig(site.auth, " ".join(["championship"] * 6))
    page.set_content(f"""<script>onmessage = ({{ data }}) => document.title += data</script>
        <iframe src="{site.url}/login#{login.token}" width="420" height="340"></iframe>""")
    expect_to_fit(frame := frame_of(page))
    button(frame, "Cancel").click()
    expect(page).to_have_title("bonavox-answered")
    assert site.back_end.login(login.id).result.reasons == (Reason.CANCELLED,)


def test_the_embed_script_listens_to_the_service_alone(site, page):
    embed = """(token) => { window.ending = Bonavox.embed(document.body, token)
        .then(() => document.title = "done", (error) => document.title = error.message) }"""
    page.goto(site.app_url)
    page.add_script_tag(url=f"{site.url}/embed.js")
    page.evaluate(embed, "bvx_an-api-key")
    assert "needs the token" in page.title()
    page.evaluate(embed, site.back_end.start_login(next(_NAMES)).token)
    frame = frame_of(page)
    # Another origin in the same frame tries each way of saying that it is done.
    forgery = """<script>onmessage = ({ ports }) => ports[0].postMessage({ done: true });
        parent.postMessage("bonavox-answered", "*"); parent.postMessage({ done: true }, "*")
        </script>"""
    page.evaluate("{ const wait = setTimeout; setTimeout = (then) => wait(then, 500); null }")
    frame.goto(f"data:text/html,{forgery}")
    page.evaluate("ending")
    assert f"BONAVOX_ALLOWED_ORIGINS names {site.app_url}" in page.title()


def test_the_microphone_closes_however_a_recording_ends(site, page):
    open_login(site, page)
    hide_tab = """Object.defineProperty(document, "hidden", { value: true });
        document.dispatchEvent(new Event("visibilitychange"))"""
    unplug = "opened.streams.at(-1).getTracks()[0].dispatchEvent(new Event('ended'))"
    for ending, message in ((hide_tab, "you left it"), (unplug, "stopped working")):
        start_recording(page)
        expect(page.get_by_text("Listening")).to_be_visible()
        page.evaluate(ending)
        expect_message(page, message)
        expect_closed(page)
        button(page, "Try again").click()

    refuse = "window.permission = { then: (_, no) => no(new DOMException('', 'NotAllowedError')) }"
    break_set_up = """window.permission = null;
        AudioWorklet.prototype.addModule = () => Promise.reject(new DOMException())"""
    for fault, message in ((refuse, "blocks the microphone"), (break_set_up, "not be opened")):
        page.evaluate(f"() => {{ {fault} }}")
        button(page, "Record").click()
        expect_message(page, message)
        expect_closed(page)
        button(page, "Try again").click()

    page.reload()
    page.evaluate("() => { window.permission = new Promise((grant) => window.grant = grant) }")
    button(page, "Record").click()
    button(page, "Cancel").click()
    expect_message(page, "Cancelled")
    page.evaluate("grant()")
    expect_closed(page)
