"""The speakers of an audit: one folder each, split into enrollment and spare recordings."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from numpy.random import Generator

from bonavox._common.arrays import Floats
from bonavox.audio import SAMPLE_RATE, Recording, find_speech
from bonavox.audio.files import audio_files
from bonavox.authenticator import Authenticator
from bonavox.errors import AudioError, InputError
from bonavox.evaluation.tables import SPEAKER_COLUMN, read_table

_MAX_SAMPLES, _MAX_PROBE_SAMPLES = 30 * SAMPLE_RATE, 6 * SAMPLE_RATE
_MIN_PROBE_SECONDS = 1.5


@dataclass
class Person:
    name: str
    group: str
    enrollment: list[Floats] = field(default_factory=list)
    spare: list[Floats] = field(default_factory=list)
    """Recordings that the store has not heard. They are also what an attacker has found."""
    clones: list[Floats] = field(default_factory=list)
    """Fakes of this voice that the user made."""


def read_groups(table_file: Path | None) -> dict[str, str]:
    if table_file is None:
        return {}
    table = read_table(table_file, SPEAKER_COLUMN, ["group"])
    names = (unicodedata.normalize("NFC", n) for n in table.column(SPEAKER_COLUMN, required=True))
    return dict(zip(names, (cell.lower() for cell in table.column(["group"])), strict=True))


def enroll_people(
    auth: Authenticator, folder: Path, groups: dict[str, str], most: int, spare: int, rng: Generator
) -> tuple[list[Person], list[str]]:
    """Enroll those who have a recording to spare. Return them, and notes on the rest."""
    people: list[Person] = []
    notes: list[str] = []
    folders = sorted(folder.glob("*/"))
    for own in (folders[index] for index in rng.permutation(len(folders))):
        name = unicodedata.normalize("NFC", own.name)
        if len(people) == most or not (files := audio_files(own)):
            continue
        person = Person(name, groups.get(name) or ("no group" if groups else ""))
        _fill(auth, person, files, spare, notes)
        if person.spare:
            people.append(person)
        else:
            notes.append(
                f"{name} is left out, with too little usable speech to enroll and to test."
            )
    if len(people) < 2:
        seconds = auth.settings.enrollment_seconds
        raise InputError(
            f"{folder} needs a folder for each of two speakers or more, with {seconds:g} s of "
            "speech to enroll and at least one further recording."
        )
    return people, notes


def add_clones(people: list[Person], folder: Path, most: int) -> list[str]:
    """Give each person the first clones in the folder of their name. Return notes on the rest."""
    folders, notes = {unicodedata.normalize("NFC", own.name): own for own in folder.glob("*/")}, []
    for person in people:
        for file in audio_files(folders[person.name])[:most] if person.name in folders else []:
            try:
                person.clones.append(Recording.load(file).mono()[:_MAX_PROBE_SAMPLES].copy())
            except AudioError as error:
                notes.append(str(error))
    lacking = [person.name for person in people if not person.clones]
    if len(lacking) == len(people):
        raise InputError(
            f"{folder} needs a folder of clones for at least one speaker, such as {lacking[0]}."
        )
    return notes + [f"{folder} has no clones of {', '.join(lacking)}."] * bool(lacking)


def _fill(
    auth: Authenticator, person: Person, files: list[Path], spare: int, notes: list[str]
) -> None:
    """Enrollment takes the first files and the trials the last, so that sessions tend to differ."""
    enrolled = False
    while files and len(person.spare) < spare:
        file = files.pop(-1 if enrolled else 0)
        try:
            samples = Recording.load(file).mono()[:_MAX_SAMPLES].copy()
        except AudioError as error:
            notes.append(str(error))
            continue
        if enrolled:
            probe = samples[:_MAX_PROBE_SAMPLES]
            person.spare += [probe] if find_speech(probe).seconds >= _MIN_PROBE_SECONDS else []
            continue
        enrollment = auth.enroll(person.name, (samples, SAMPLE_RATE))
        enrolled = enrollment.complete
        if enrollment.clips[0]:
            person.enrollment.append(samples)
        else:
            notes.append(
                f"{file} was refused at enrollment: {', '.join(enrollment.clips[0].reasons)}."
            )
