"""The commands that enroll and verify."""

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

import bonavox
from bonavox._common.prompts import PromptKind
from bonavox.cli.options import Channel, Encoding, File, Files, Json, Name, SampleRate, sources
from bonavox.cli.output import finish, print_json, print_result, reported_errors, rounded_up, say

commands = typer.Typer()


@commands.command()
def demo(as_json: Json = False) -> None:
    """Try four recordings against a bundled voice."""
    from bonavox.authenticator.demo import Scene, run_demo

    as_expected = True
    with reported_errors(as_json=as_json):
        for step in run_demo():
            if isinstance(step, Scene):
                print_result(step.result, step.title, as_json=as_json, scene=step.title)
                as_expected &= step.result.decision is step.expected
            elif not as_json:
                say(f"Enrolled a bundled voice from {step.speech_seconds:.1f} s of speech.")
    if not as_json:
        say("Next, your own voice: bonavox enroll NAME FILE...")
    finish([0 if as_expected else 1])


@commands.command()
def enroll(
    name: Name,
    files: Files,
    consent: Annotated[
        str | None, typer.Option(help="How the person agreed; kept with them.")
    ] = None,
    allow_watched: Annotated[
        bool, typer.Option("--allow-watched", help="Take a voice that is on a watchlist.")
    ] = False,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Add speech to a voiceprint, and say how much is still needed."""
    from bonavox.audio.files import expand_folders

    with reported_errors(as_json=as_json), bonavox.Authenticator() as authenticator:
        files = expand_folders(files, any_name=encoding is not None)
        clips = sources(files, encoding, sample_rate)
        enrollment = authenticator.enroll(
            name, clips, channel=channel, consent=consent, allow_watched=allow_watched
        )
    state = {
        "complete": enrollment.complete,
        "enrolled_seconds": enrollment.speech_seconds,
        "seconds_needed": enrollment.seconds_needed,
        "same_voice_as": enrollment.same_voice_as,
    }
    statuses = [
        print_result(result, file, as_json=as_json, path=file, **state)
        for file, result in zip(files, enrollment.clips, strict=True)
    ]
    if not as_json and enrollment.complete:
        say(f"{enrollment.name} is enrolled, with {enrollment.speech_seconds:.1f} s of speech.")
        if enrollment.same_voice_as:
            say(f"Flagged: the voice is also enrolled as {', '.join(enrollment.same_voice_as)}.")
    elif not as_json:
        needed = rounded_up(enrollment.seconds_needed)
        say(f"{enrollment.name} is not enrolled yet: {needed} s more of speech are needed.")
    finish(statuses)


@commands.command()
def challenge(
    name: Name,
    kind: Annotated[
        PromptKind | None,
        typer.Option(
            case_sensitive=False, help="Digits suit a telephone menu, but can be spliced."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Issue random words for a speaker to say, once and soon."""
    with reported_errors(as_json=as_json), bonavox.Authenticator() as authenticator:
        issued = authenticator.challenge(name, kind=kind)
        seconds = authenticator.settings.challenge_seconds
    if as_json:
        print_json(asdict(issued))
    else:
        say(f"Say: {issued.prompt}")
        command = f"bonavox verify {shlex.quote(name)} FILE --challenge {issued.id}"
        say(f"Then, within {seconds:g} s: {command}")


@commands.command()
def verify(
    name: Name,
    file: File,
    challenge: Annotated[
        str | None, typer.Option(metavar="ID", help="The challenge that the recording answers.")
    ] = None,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Is this that speaker, genuine, in a recording not used before?"""
    with reported_errors(as_json=as_json), bonavox.Authenticator() as authenticator:
        (audio,) = sources([file], encoding, sample_rate)
        result = authenticator.verify(name, audio, challenge=challenge, channel=channel)
    finish([print_result(result, name, as_json=as_json)])


@commands.command()
def identify(
    file: File,
    channel: Channel = None,
    encoding: Encoding = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
) -> None:
    """Which enrolled speaker is this, if any?"""
    with reported_errors(as_json=as_json), bonavox.Authenticator() as authenticator:
        (audio,) = sources([file], encoding, sample_rate)
        result = authenticator.identify(audio, channel=channel)
    finish([print_result(result, result.speaker or "nobody", as_json=as_json)])
