"""The commands that verify."""

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

import bonavox
from bonavox._common.prompts import PromptKind
from bonavox.cli.options import (
    Channel,
    Encoding,
    File,
    Json,
    Name,
    SampleRate,
    sources,
)
from bonavox.cli.output import (
    finish,
    print_json,
    print_result,
    reported_errors,
    say,
)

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
