"""Enroll many speakers from a list of their recordings."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bonavox._common.parallel import Progress, on_all_cores, one_blas_thread
from bonavox.archives.lists import ListedRecording, read_list
from bonavox.archives.voices import Listener, load_agents
from bonavox.audio import Audio, Recording
from bonavox.audio.headerless import as_declared
from bonavox.authenticator import Authenticator
from bonavox.errors import AudioError, ConflictError, InputError, UnknownSpeakerError
from bonavox.evaluation.tables import write_table
from bonavox.evidence.examiner import MAX_VOICE_SECONDS
from bonavox.policy.customers import Doubt
from bonavox.results import Decision, Reason
from bonavox.screening import Prompts, known_prompts

# A speaker's recordings are taken together, so that a stray one is noticed. This bounds the memory.
_BATCH_SECONDS, _BATCH_RECORDINGS = 1800, 20


@dataclass(frozen=True)
class Failure:
    """A row of the list that was not taken, or that was not enough."""

    row: ListedRecording
    outcome: Decision | Literal["error"]
    reason: str
    message: str


@dataclass(frozen=True)
class ListedEnrollment:
    """What became of one speaker of a list."""

    name: str
    state: Literal["enrolled", "enrolled_before", "not_enrolled"]
    failures: tuple[Failure, ...] = ()
    same_voice_as: tuple[str, ...] = ()


def enroll_list(
    auth: Authenticator,
    path: str | os.PathLike[str],
    *,
    root: str | os.PathLike[str] | None = None,
    agents: Audio | Iterable[Audio] | None = None,
    skip: Prompts = None,
    channel: int | None = None,
    consent: str | None = None,
    allow_watched: bool = False,
    encoding: str | None = None,
    sample_rate: int | None = None,
    progress: Progress | None = None,
) -> list[ListedEnrollment]:
    """Enroll the speakers of a table with the columns speaker, path, channel and consent.

    Paths start at `root`, or else beside the table. Given recordings of the `agents`, only the
    customer's speech is taken from each call. Whoever is enrolled already is passed over, so a run
    that was stopped goes on when it is started again.
    """
    start = Path(path).parent if root is None else Path(root)
    by_speaker: dict[str, list[ListedRecording]] = {}
    for row in read_list(Path(path), start, channel=channel, consent=consent):
        by_speaker.setdefault(row.speaker, []).append(row)
    with auth.transaction() as transaction:
        version = auth.verifier.versions_for(transaction)[0]
    recogniser, _ = auth.examiner.load(version)
    rate = auth.settings.false_accept_rate
    known = None if agents is None else load_agents(agents, recogniser, rate)
    listener = Listener(recogniser, known, known_prompts(skip))
    run = _Run(auth, listener, allow_watched, encoding, sample_rate)
    with one_blas_thread():
        return list(on_all_cores(run.enroll, list(by_speaker.values()), progress))


def write_failures(path: str | os.PathLike[str], outcomes: Iterable[ListedEnrollment]) -> None:
    """Write a table of the rows that failed, which can be mended and used as a list again."""
    columns = ("speaker", "path", "channel", "consent", "line", "reason", "message")
    failures = sorted((f for one in outcomes for f in one.failures), key=lambda f: f.row.line)
    fields = (vars(f.row) | vars(f) | {"path": f.row.path.absolute()} for f in failures)
    rows = ({name: str(found[name] or "") for name in columns} for found in fields)
    write_table(Path(path), columns, rows)


@dataclass(frozen=True)
class _Run:
    auth: Authenticator
    listener: Listener
    allow_watched: bool
    encoding: str | None
    sample_rate: int | None

    def enroll(self, rows: Sequence[ListedRecording]) -> ListedEnrollment:
        name, failures, taken = rows[0].speaker, list[Failure](), list[ListedRecording]()
        with suppress(UnknownSpeakerError):
            if self.auth.speaker(name).enrolled:
                return ListedEnrollment(name, "enrolled_before")
        lacking = self.auth.settings.enrollment_seconds
        for batch in self._batches(rows, failures):
            consent = "; ".join(dict.fromkeys(row.consent for row in batch if row.consent)) or None
            try:
                enrollment = self.auth.enroll(
                    name, batch.values(), consent=consent, allow_watched=self.allow_watched
                )
            except (ConflictError, InputError) as error:
                failures += [Failure(row, "error", "not_allowed", str(error)) for row in batch]
                continue
            for row, result in zip(batch, enrollment.clips, strict=True):
                # An earlier run, or an earlier row, has taken what counts as used before.
                if result or result.reasons == (Reason.REUSED_RECORDING,):
                    taken.append(row)
                else:
                    reason = " ".join(result.reasons)
                    failures.append(Failure(row, result.decision, reason, result.message))
            if enrollment.complete:
                return ListedEnrollment(name, "enrolled", tuple(failures), enrollment.same_voice_as)
            lacking = enrollment.seconds_needed
        message = f"The speech was taken, but {lacking:.1f} s more are needed."
        reason = Reason.ENROLLMENT_INCOMPLETE
        failures += [Failure(row, Decision.RETRY, reason, message) for row in taken]
        return ListedEnrollment(name, "not_enrolled", tuple(failures))

    def _batches(
        self, rows: Sequence[ListedRecording], failures: list[Failure]
    ) -> Iterator[dict[ListedRecording, Recording]]:
        """The customer's speech in each row that gives any. The others join the `failures`."""
        batch: dict[ListedRecording, Recording] = {}
        for row in rows:
            if isinstance(heard := self._hear(row), Failure):
                failures.append(heard)
                continue
            batch[row] = heard
            seconds = sum(recording.seconds for recording in batch.values())
            if seconds >= _BATCH_SECONDS or len(batch) == _BATCH_RECORDINGS:
                yield batch
                batch = {}
        if batch:
            yield batch

    def _hear(self, row: ListedRecording) -> Recording | Failure:
        source = as_declared(row.path, self.encoding, self.sample_rate)
        try:
            recording = Recording.load(source, channel=row.channel, max_seconds=MAX_VOICE_SECONDS)
        except AudioError as error:
            return Failure(row, "error", "unreadable", str(error))
        heard = self.listener.customer(recording, own_channel=row.channel is not None)
        if isinstance(heard, Doubt):
            return Failure(row, Decision.RETRY, heard, heard.message)
        return heard
