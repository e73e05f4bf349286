"""Turn a split of the experiment file into recordings, and into trials on them."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TypeVar

from numpy.random import Generator

from bonavox.errors import InputError
from bonavox.evaluation.labels import Label, parse_label
from bonavox.evaluation.tables import LABEL_COLUMN, PATH_COLUMN, SPEAKER_COLUMN, read_table
from bonavox.lab.data.datasets import read_clips
from bonavox.lab.data.manifests import Clip, table_clips
from bonavox.lab.experiments.plan import Split

_Entry = TypeVar("_Entry")
_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Trial:
    clip: Clip
    label: Label
    claim: str = ""

    @property
    def name(self) -> str:
        """The path, followed by what is simulated."""
        return "#".join([self.clip.path, *self.clip.simulate])


@dataclass(frozen=True)
class Protocol:
    name: str
    trials: list[Trial]
    enrollments: dict[str, list[Clip]] = field(default_factory=dict)

    def clips(self) -> list[Clip]:
        enrolled = [clip for clips in self.enrollments.values() for clip in clips]
        return list(dict.fromkeys(enrolled + [trial.clip for trial in self.trials]))

    def keeping(self, wanted: Callable[[Clip], bool]) -> "Protocol":
        kept = {name: list(filter(wanted, clips)) for name, clips in self.enrollments.items()}
        trials = [t for t in self.trials if wanted(t.clip) and kept.get(t.claim, True)]
        return Protocol(self.name, trials, {name: clips for name, clips in kept.items() if clips})


NO_TRAINING, NO_DEVELOPMENT = Protocol("pretrained", []), Protocol("none", [])


def grouped(entries: Iterable[_Entry], key: Callable[[_Entry], Hashable]) -> list[list[_Entry]]:
    groups: dict[Hashable, list[_Entry]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return list(groups.values())


def recordings(split: Split, rng: Generator) -> Protocol:
    """List a split's recordings, for training or as a countermeasure's trials."""
    clips = _select(split, rng)
    trials = [Trial(clip, Label.BONAFIDE if clip.genuine else Label.SPOOF) for clip in clips]
    return Protocol(split.name, _with_simulations(trials, split, rng))


def speaker_trials(split: Split, rng: Generator) -> Protocol:
    """List a split's trials as its tables have them, or else every speaker with every probe."""
    enrollments, trials = _from_tables(split) if split.enroll else _all_against_all(split, rng)
    return Protocol(split.name, _with_simulations(trials, split, rng), enrollments)


def hold_out(training: Protocol, rng: Generator) -> tuple[Protocol, Protocol]:
    """Split off development data by whole sources; failing that by speakers, or by recordings."""
    for held in _candidates(training.trials, rng):
        taken = set(held)
        kept = [trial for trial in training.trials if trial not in taken]
        if all(len({trial.label for trial in side}) == 2 for side in (held, kept)):
            return Protocol(training.name, kept), Protocol("held out", held)
    raise InputError(
        f"{training.name} has too few genuine or spoofed files to hold some out. Add [dev]."
    )


def _candidates(trials: Sequence[Trial], rng: Generator) -> Iterator[list[Trial]]:
    wanted = _HELD_OUT_SHARE * len(trials)
    for key in ("clip.source", "clip.speaker"):
        groups = grouped(trials, attrgetter(key))
        held: list[Trial] = []
        for index in rng.permutation(len(groups)):
            if len(held) < wanted and len(held) + len(groups[index]) <= max(2, 1.25 * wanted):
                held += groups[index]
        yield held
    yield [
        trial
        for group in grouped(trials, attrgetter("label"))
        for trial in _sample(group, math.ceil(_HELD_OUT_SHARE * len(group)), rng)
    ]


def _sample(entries: Sequence[_Entry], most: int | None, rng: Generator) -> list[_Entry]:
    return [entries[index] for index in sorted(rng.permutation(len(entries))[:most])]


def _select(split: Split, rng: Generator) -> list[Clip]:
    def mentions(clip: Clip, texts: list[str]) -> bool:
        inside = clip.path.removeprefix((split.root or split.path.parent).as_posix())
        return any(text in inside or text in clip.source for text in texts)

    clips = [
        clip
        for clip in dict.fromkeys(read_clips(split.layout, split.path, split.root, split.part))
        if (not split.include or mentions(clip, split.include))
        and not mentions(clip, split.exclude)
    ]
    clips = [clip for clip in clips if clip.genuine or not split.genuine_only]
    if not clips:
        raise InputError(f"`include` and `exclude` leave nothing of {split.name}.")
    if split.per_speaker is not None:
        speakers = grouped(clips, lambda clip: clip.speaker)
        clips = [clip for group in speakers for clip in _sample(group, split.per_speaker, rng)]
    return _sample(clips, split.limit, rng)


def _with_simulations(trials: list[Trial], split: Split, rng: Generator) -> list[Trial]:
    """Add each attack's fakes of the genuine recordings, and send all through the channel."""
    originals = [trial for trial in trials if trial.label in (Label.BONAFIDE, Label.TARGET)]
    fakes = [
        Trial(
            replace(trial.clip, genuine=False, system=name, simulate=(name,)),
            Label.SPOOF,
            trial.claim,
        )
        for name in split.attacks
        for trial in _sample(originals, split.attack_limit, rng)
    ]
    if (channel := split.channel) is None:
        return trials + fakes
    return [
        replace(t, clip=replace(t.clip, simulate=(*t.clip.simulate, channel)))
        for t in trials + fakes
    ]


def _from_tables(split: Split) -> tuple[dict[str, list[Clip]], list[Trial]]:
    assert split.enroll is not None
    root = split.root or split.path.parent
    enrolled = read_table(split.enroll, SPEAKER_COLUMN, PATH_COLUMN)
    speakers = grouped(table_clips(enrolled, enrolled.files(root)), lambda clip: clip.speaker)
    enrollments = {clips[0].speaker: clips for clips in speakers}
    table, trials = read_table(split.path, SPEAKER_COLUMN, PATH_COLUMN, LABEL_COLUMN), []
    for index, clip in enumerate(table_clips(table, table.files(root))):
        if clip.speaker not in enrollments:
            raise InputError(f"{table.where(index)}: {clip.speaker!r} is not in {split.enroll}.")
        label = parse_label(table.column(LABEL_COLUMN)[index], table.where(index))
        trials.append(Trial(replace(clip, speaker=""), label, clip.speaker))
    return enrollments, trials


def _all_against_all(split: Split, rng: Generator) -> tuple[dict[str, list[Clip]], list[Trial]]:
    """Enrollment comes from one session, and the probes from the others if there are any."""
    clips = [clip for clip in _select(split, rng) if clip.speaker]
    enrollments: dict[str, list[Clip]] = {}
    probes: list[Clip] = []
    genuine = [clips[index] for index in rng.permutation(len(clips)) if clips[index].genuine]
    for own in grouped(genuine, lambda clip: (clip.speaker, clip.text if split.per_text else "")):
        chosen = [clip for clip in own if clip.session == own[0].session][: split.enroll_clips]
        enrollments.setdefault(own[0].speaker, []).extend(chosen)
        rest = [clip for clip in own if clip not in chosen]
        probes += ([clip for clip in rest if clip.session != own[0].session] or rest)[
            : split.probes
        ]
    trials = [
        Trial(probe, Label.TARGET if probe.speaker == claim else Label.NONTARGET, claim)
        for probe in probes
        for claim in enrollments
    ]
    aimed = [clip for clip in clips if not clip.genuine and clip.speaker in enrollments]
    return enrollments, trials + [Trial(clip, Label.SPOOF, clip.speaker) for clip in aimed]
