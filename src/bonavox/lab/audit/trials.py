"""Try genuine speech, strangers and attacks, adding one defence at a time."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bonavox._common.arrays import Floats
from bonavox.audio import Recording, find_speech
from bonavox.authenticator import Authenticator
from bonavox.challenge.words import says_prompt
from bonavox.errors import HubUnreachableError
from bonavox.evidence.adjustments import Adjustments
from bonavox.evidence.records import Evidence
from bonavox.lab.attacks.synthesis import PIPER_VOICES, piper
from bonavox.lab.audit.attacks import CAN_SAY_ANYTHING, Attack, Family, attacks_on
from bonavox.lab.audit.channels import choose_channels
from bonavox.lab.audit.people import Person, add_clones, enroll_people, read_groups
from bonavox.lab.data.simulations import VOCODERS, simulate
from bonavox.lab.experiments.workers import StageProgress, Workers
from bonavox.policy.challenges import random_prompt
from bonavox.policy.decisions import cannot_judge, judge_claim
from bonavox.settings import Settings
from bonavox.speaker.voiceprint import Voiceprint

STAGES = ("Voice alone", "+ quality", "+ synthesis", "+ reuse", "+ replay check", "+ challenge")
UNCONVERTED = "the attacker, before conversion"
_SENTENCE = "I would like to move some money from my savings account, please."


@dataclass(frozen=True)
class Attempt:
    family: Family
    name: str
    group: str
    passed: tuple[bool, ...]
    """At each of the stages."""
    verdict: str
    """With the user's settings and no challenge: `accept`, or the first reason."""
    speaker_score: float | None
    channel: str = ""


@dataclass(frozen=True)
class Audit:
    settings: Settings
    encoder: str
    speakers: int
    attempts: list[Attempt]
    notes: list[str]


def run_audit(
    folder: Path,
    groups: Path | None,
    *,
    speakers: int,
    trials: int,
    seed: int,
    progress: StageProgress,
    channels: Sequence[str] = (),
    clones: Path | None = None,
) -> Audit:
    settings, rng = Settings(), np.random.default_rng(seed)
    channels, left_out = choose_channels(channels)
    with tempfile.TemporaryDirectory(prefix="bonavox-audit-") as home:
        # The user's thresholds and tuning, and never their store or key.
        Adjustments.load(settings.home).save(Path(home))
        throwaway = settings.model_copy(
            update={"home": Path(home), "database_url": None, "master_key_file": None}
        )
        with Authenticator(throwaway) as auth:
            people, notes = enroll_people(auth, folder, read_groups(groups), speakers, trials, rng)
        notes += left_out + (add_clones(people, clones, trials) if clones else [])
        try:
            spoken = [piper(_SENTENCE, voice) for voice in PIPER_VOICES]
        except HubUnreachableError as error:
            spoken, notes = [], [f"Text to speech was not tried. {error}", *notes]
        with Authenticator(throwaway.model_copy(update={"replay_check": True})) as auth:
            judge, workers = _Judge(auth, settings, seed), Workers(progress)
            examined = list(workers.map(judge.examine_spare, people, "Listening", batch=1))
            work = partial(judge.attempts_on, people, examined, spoken)
            each = workers.map(work, range(len(people)), "Attacking", batch=1)
            attempts = [attempt for own in each for attempt in own]
            work = partial(judge.attempts_through, channels, people)
            for own in workers.map(work, range(len(people)), "Trying channels", batch=1):
                attempts += own
            return Audit(settings, auth.examiner.recogniser.version, len(people), attempts, notes)


@dataclass(frozen=True)
class _Judge:
    """Judges attacks without counting them as attempts, so that no lock hides a result."""

    auth: Authenticator
    settings: Settings
    seed: int

    def examine(self, samples: Floats) -> Evidence:
        return self.auth.examiner.examine(Recording((samples.astype(np.float32),)))

    def examine_spare(self, person: Person) -> list[Evidence]:
        return list(map(self.examine, person.spare))

    def attempts_on(
        self, people: list[Person], examined: list[list[Evidence]], spoken: list[Floats], index: int
    ) -> list[Attempt]:
        victim, rng = people[index], np.random.default_rng([self.seed, index])
        others = [
            (p.spare[at], e)
            for p, own in zip(people, examined, strict=True)
            if p is not victim
            for at, e in enumerate(own)
        ]
        strangers = [
            self._attempt(victim, Attack(Family.STRANGER, "anyone else", s), e) for s, e in others
        ]
        closest = max(strangers, key=lambda attempt: attempt.speaker_score or -np.inf)
        genuine = [
            self._attempt(victim, Attack(Family.GENUINE, "as recorded", samples), evidence)
            for samples, evidence in zip(victim.spare, examined[index], strict=True)
        ]
        attacker = others[rng.integers(len(others))]
        unconverted = self._attempt(
            victim, Attack(Family.STRANGER, UNCONVERTED, attacker[0]), attacker[1]
        )
        made = attacks_on(victim, attacker[0], spoken, partial(self._score, victim), rng)
        judged = [self._attempt(victim, attack, self.examine(attack.samples)) for attack in made]
        return [
            *genuine,
            *strangers,
            replace(closest, name="closest stranger"),
            unconverted,
            *judged,
        ]

    def attempts_through(
        self, channels: Sequence[str], people: list[Person], index: int
    ) -> list[Attempt]:
        """Send one recording of a person through each channel, to sign in as them and as everyone.

        One fake of them goes the same way: a clone if the user gave any, or else a vocoded copy.
        """
        person, rng = people[index], np.random.default_rng([self.seed, index, 1])
        spoken, vocoder = person.spare[0], list(VOCODERS)[index % len(VOCODERS)]
        fakes = [Attack(Family.CLONE, "clones", clone) for clone in person.clones[:1]]
        if not any(other.clones for other in people):
            fakes = [Attack(Family.COPY, "vocoded copies", simulate(vocoder, spoken, rng))]
        return [
            attempt
            for channel in channels
            for attempt in self._through(channel, person, people, fakes, rng)
        ]

    def _through(
        self,
        channel: str,
        person: Person,
        people: list[Person],
        fakes: list[Attack],
        rng: np.random.Generator,
    ) -> Iterator[Attempt]:
        heard = simulate(channel, person.spare[0], rng)
        evidence, title = self.examine(heard), channel.replace("-", " ")
        yield self._attempt(person, Attack(Family.GENUINE, title, heard, channel), evidence)
        stranger = Attack(Family.STRANGER, f"anyone else, {title}", heard, channel)
        yield from (self._attempt(p, stranger, evidence) for p in people if p is not person)
        for fake in fakes:
            heard = simulate(channel, fake.samples, rng)
            sent = Attack(fake.family, f"{fake.name}, {title}", heard, channel)
            yield self._attempt(person, sent, self.examine(heard))

    def _score(self, victim: Person, samples: Floats) -> float:
        recogniser = self.auth.examiner.recogniser
        with self.auth.transaction() as transaction:
            enrolled = Voiceprint.from_bytes(
                self.auth.registry.require(transaction, victim.name).voiceprint
            )
        return recogniser.scorer.match(
            enrolled, recogniser.encoder.voiceprint(samples, narrowband=False)
        ).score

    def _attempt(self, victim: Person, attack: Attack, evidence: Evidence) -> Attempt:
        described = partial(
            Attempt, attack.family, attack.name, victim.group, channel=attack.channel
        )
        rate, voice = self.settings.false_accept_rate, evidence.voice
        if voice is None or evidence.genuineness is None:
            return described((False,) * len(STAGES), "no_speech", None)
        plain = replace(evidence, genuineness=replace(evidence.genuineness, replay=None))
        with self.auth.claims() as claims:
            record = self.auth.registry.require(claims.transaction, victim.name)
            match = claims.match(record, voice)
            with_reuse, with_replay = (
                claims.judge(record, found, rate) for found in (plain, evidence)
            )
        own = with_replay if self.settings.replay_check else with_reuse
        voiced = match.margin(rate) >= 0
        judged = voiced and cannot_judge(evidence) is None
        passed = (voiced, judged, judged and bool(judge_claim(plain, match, rate, reused=False)))
        answered = bool(own) and (
            attack.family in CAN_SAY_ANYTHING or self._says_prompt(attack.samples)
        )
        verdict = "accept" if own else own.reasons[0].value
        return described(
            (*passed, bool(with_reuse), bool(with_replay), answered), verdict, match.score
        )

    def _says_prompt(self, samples: Floats) -> bool:
        prompt = random_prompt(self.settings)
        return says_prompt(self.auth.examiner.check_words(find_speech(samples).samples, prompt))
