"""The commands of the private mode."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bonavox
from bonavox.cli.options import LOCAL_SERVICE, ApiKey, File, Files, Json, Name, ServiceUrl, sources
from bonavox.cli.output import finish, print_json, print_result, progress_bar, reported_errors, say
from bonavox.errors import InputError, missing_extra

if TYPE_CHECKING:
    from bonavox._common.arrays import Floats
    from bonavox.private import Channel, Responder

commands = typer.Typer(
    help="Verify, identify and search speech without hearing it. Experimental: it has had no "
    "outside audit. Needs the `private` extra.",
    no_args_is_help=True,
)

Url = Annotated[str, typer.Option(help="The other party.")]
Token = Annotated[str, typer.Option(envvar="BONAVOX_TOKEN", help="What the other party printed.")]
DeviceFile = Annotated[Path, typer.Option(help="The file with this device's share of the key.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="On loopback; 0 takes a free one.")]
Queries = Annotated[int, typer.Option(min=1, help="How many to answer, since each tells a little.")]
_PARTY, _PORT = "http://127.0.0.1:8001", 8001


@contextmanager
def _privately(*, as_json: bool = False) -> Iterator[None]:
    with reported_errors(as_json=as_json), missing_extra("private"):
        yield


@contextmanager
def _party(url: str, token: str, *, as_json: bool) -> Iterator["Channel"]:
    with _privately(as_json=as_json), bonavox.Client(url, token, timeout=3600) as client:
        from bonavox.service.parties import remote_channel

        yield remote_channel(client)


def _serve(session: Callable[[], "Responder[None]"], port: int, queries: int) -> None:
    from bonavox.service.parties import serve_party

    serve_party(session, port, queries, say)


def _probe(file: Path, model: str, *, as_json: bool) -> "Floats":
    """Ends the command unless the audio passes this side's own checks."""
    from bonavox.private.hearing import hear

    heard = hear(sources([file]), model)
    if heard.vector is None:
        finish([print_result(heard.clips[0], file, as_json=as_json)])
    return heard.vector


@commands.command()
def demo(as_json: Json = False) -> None:
    """Run all four uses on the bundled speech, and show what each side saw."""
    statuses = []
    with _privately(as_json=as_json):
        from bonavox.private.demo import run_demo

        for shown in run_demo():
            statuses.append(0 if shown.as_expected else 1)
            if as_json:
                print_json(asdict(shown))
                continue
            for line in (
                shown.use,
                f"  The asker saw   {shown.asker_saw}",
                f"  The server saw  {shown.server_saw}",
            ):
                say(line)
    finish(statuses)


@commands.command()
def enroll(
    name: Name,
    files: Files,
    device: DeviceFile,
    consent: Annotated[str, typer.Option(help="How the person agreed.")],
    key: ApiKey,
    url: ServiceUrl = LOCAL_SERVICE,
) -> None:
    """Enroll with a service that has BONAVOX_PRIVATE_MODE on. It never gets the voice."""
    with _privately(), bonavox.Client(url, key) as client:
        from bonavox.audio.files import expand_folders
        from bonavox.private import Device
        from bonavox.private.hearing import hear
        from bonavox.service.private_client import PrivateClient

        files = expand_folders(files)
        heard, needed, server = (
            hear(sources(files), enrolling=True),
            bonavox.Settings().enrollment_seconds,
            PrivateClient(client),
        )
        statuses = [
            print_result(clip, file, as_json=False)
            for file, clip in zip(files, heard.clips, strict=True)
        ]
        if heard.vector is None:
            raise InputError(
                f"This needs {needed:g} s of usable speech at once, and has {heard.seconds:.1f} s."
            )
        begun = Device.begin(server, name, heard.model, heard.vector, consent)
        begun.save(device)
        begun.finish(server)
    say(f"{name} is enrolled. Without {device}, nobody can sign in as them.")
    finish(statuses)


@commands.command()
def verify(
    file: File,
    device: DeviceFile,
    key: ApiKey,
    url: ServiceUrl = LOCAL_SERVICE,
    action: Annotated[str, typer.Option(help="What the answer is good for.")] = "login",
    as_json: Json = False,
) -> None:
    """Check a recording here, then prove its voice to the service."""
    with _privately(as_json=as_json), bonavox.Client(url, key) as client:
        from bonavox.private import Device
        from bonavox.service.private_client import PrivateClient

        own = Device.load(device)
        result = own.verify(PrivateClient(client), _probe(file, own.model, as_json=as_json), action)
    finish([print_result(result, own.name, as_json=as_json)])


@commands.command()
def serve_gallery(folder: Path, port: Port = _PORT, queries: Queries = 100) -> None:
    """Offer speakers for `identify`: a folder or a recording for each."""
    with _privately():
        from bonavox.private.folders import gallery_of

        with progress_bar("Listening") as progress:
            gallery = gallery_of(folder, bonavox.Settings(), progress)
        _serve(gallery.session, port, queries)


@commands.command()
def identify(file: File, token: Token, url: Url = _PARTY, as_json: Json = False) -> None:
    """Whose voice is this? Assumes that both sides follow the protocol."""
    with _party(url, token, as_json=as_json) as channel:
        from bonavox.private import VoiceOwner

        name = VoiceOwner().identify(channel, lambda model: _probe(file, model, as_json=as_json))
    print_json({"speaker": name}) if as_json else say(name or "nobody")
    finish([int(name is None)])


@commands.command()
def serve_calls(
    folder: Path,
    recogniser: Annotated[
        str, typer.Option(help="Or Whisper, as openai/whisper-base.")
    ] = "pocketsphinx",
    port: Port = _PORT,
    queries: Queries = 10,
) -> None:
    """Transcribe a folder of calls here, and offer them for `keywords`."""
    with _privately():
        from bonavox.private.folders import calls_of

        with progress_bar("Transcribing") as progress:
            calls = calls_of(folder, recogniser, progress)
        _serve(calls.session, port, queries)


@commands.command()
def keywords(
    words: Annotated[
        list[str], typer.Argument(metavar="KEYWORD...", help="One to three words each.")
    ],
    token: Token,
    url: Url = _PARTY,
    as_json: Json = False,
) -> None:
    """Which calls hold which keywords? Assumes that both sides follow the protocol."""
    with _party(url, token, as_json=as_json) as channel:
        from bonavox.private import KeywordOwner

        found = KeywordOwner(words).search(channel)
    for call, held in found.items():
        print_json({"call": call, "keywords": held}) if as_json else say(
            f"{call}: {', '.join(held) or '-'}"
        )


@commands.command()
def serve_catalogue(folder: Path, port: Port = _PORT, queries: Queries = 100) -> None:
    """Offer recordings for `snippet`. A record is the .txt file of the same name, or the path."""
    with _privately():
        from bonavox.private.folders import catalogue_of

        with progress_bar("Indexing") as progress:
            catalogue = catalogue_of(folder, progress)
        _serve(catalogue.session, port, queries)


@commands.command()
def snippet(file: File, token: Token, url: Url = _PARTY, as_json: Json = False) -> None:
    """Which recording is this from? Assumes that both sides follow the protocol."""
    with _party(url, token, as_json=as_json) as channel:
        from bonavox.audio import Recording
        from bonavox.private import SnippetOwner

        record = SnippetOwner(Recording.load(*sources([file])).mono()).find(channel)
    text = None if record is None else record.decode("utf-8-sig", "replace").strip()
    print_json({"record": text}) if as_json else say("no match" if text is None else text)
    finish([int(record is None)])
