"""Group recorded calls by voice, to find one caller on many accounts."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonavox._common.arrays import Seconds
from bonavox._common.parallel import Progress, on_all_cores, one_blas_thread
from bonavox.archives.voices import Listener, load_agents
from bonavox.audio import Audio, Recording
from bonavox.audio.files import expand_folders
from bonavox.audio.headerless import as_declared
from bonavox.errors import AudioError, InputError
from bonavox.evidence.examiner import Examiner
from bonavox.policy.links import group_voices
from bonavox.screening import Prompts, known_prompts
from bonavox.settings import Settings
from bonavox.speaker.voiceprint import Voiceprint

# Every pair of voices is scored, which takes 1.6 GB for two on each of this many calls.
MAX_RECORDINGS = 10_000

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Caller:
    """One voice in one recording."""

    path: Path
    channel: int | None
    start: Seconds
    """When it first speaks."""
    speech_seconds: Seconds


@dataclass(frozen=True)
class Links:
    groups: tuple[tuple[Caller, ...], ...]
    """Each is one voice in two or more recordings. The largest comes first."""
    unlinked: tuple[Caller, ...]
    voiceless: tuple[Path, ...]
    """The recordings in which nobody but an agent says enough to be recognised."""
    errors: Mapping[Path, str]
    """Why a recording could not be read."""


def link(
    paths: _Path | Iterable[_Path],
    *,
    agents: Audio | Iterable[Audio] | None = None,
    skip: Prompts = None,
    channel: int | None = None,
    encoding: str | None = None,
    sample_rate: int | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Links:
    """Find the voices that recur in these recordings and folders, other than the `agents`'."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = list(dict.fromkeys(expand_folders(map(Path, given), any_name=encoding is not None)))
    if len(files) > MAX_RECORDINGS:
        raise InputError(f"{len(files):,} recordings are past the limit of {MAX_RECORDINGS:,}.")
    examiner = Examiner(settings or Settings())
    recogniser, rate = examiner.recogniser, examiner.settings.false_accept_rate
    known = None if agents is None else load_agents(agents, recogniser, rate)
    listener = Listener(recogniser, known, known_prompts(skip))

    def hear(file: Path) -> list[tuple[Caller, Voiceprint]] | str:
        try:
            recording = Recording.load(as_declared(file, encoding, sample_rate), channel=channel)
        except AudioError as error:
            return str(error)
        return [
            (Caller(file, party.channel, party.stretches()[0].start, party.speech.seconds), voice)
            for party, voice in listener.callers(recording)
        ]

    with one_blas_thread():
        heard = dict(zip(files, on_all_cores(hear, files, progress), strict=True))
    readable = [found for found in heard.values() if not isinstance(found, str)]
    callers = [caller for found in readable for caller, _ in found]
    voices = [voice for found in readable for _, voice in found]
    recordings = np.repeat(np.arange(len(readable)), list(map(len, readable)))
    groups = group_voices(voices, recordings, recogniser.scorer, rate)
    linked = {index for group in groups for index in group}
    return Links(
        tuple(tuple(callers[index] for index in group) for group in groups),
        tuple(caller for index, caller in enumerate(callers) if index not in linked),
        tuple(file for file, found in heard.items() if not found),
        {file: found for file, found in heard.items() if isinstance(found, str)},
    )
