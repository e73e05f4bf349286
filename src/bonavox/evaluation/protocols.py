"""Score a protocol of trials with every defence but the locks, or a list with the detector."""

import logging
import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from bonavox._common.parallel import Progress, on_all_cores, one_blas_thread
from bonavox.errors import AudioError, InputError
from bonavox.evaluation.labels import Label, find_label
from bonavox.evaluation.tables import (
    ATTACK_COLUMN,
    LABEL_COLUMN,
    PATH_COLUMN,
    SPEAKER_COLUMN,
    Table,
    check_root,
    read_table,
    write_table,
)
from bonavox.evidence.examiner import Examiner
from bonavox.evidence.records import Evidence
from bonavox.policy.joining import is_enough, join_clips
from bonavox.policy.reference import Reference
from bonavox.results import Decision, Reason, Result
from bonavox.settings import Settings

_log = logging.getLogger(__name__)

SCORE_COLUMNS = ("speaker_score", "bonafide_score", "score")
_VERDICT_COLUMNS = ("decision", "reasons")
_UNREADABLE = Result(Decision.RETRY, ())
_NOT_ENROLLED = Result(Decision.RETRY, (Reason.ENROLLMENT_INCOMPLETE,))
_MAX_LOST_SHARE = 0.05
_Found = TypeVar("_Found")


def score_protocol(
    enrollments: Path,
    trials: Path,
    root: Path,
    output: Path,
    *,
    channel: int | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """Write each trial's row with its scores and decision. Each file is processed once."""
    enroll_table, trial_table = (
        read_table(path, SPEAKER_COLUMN, PATH_COLUMN) for path in (enrollments, trials)
    )
    clips, claims = _pairs(enroll_table, root), _pairs(trial_table, root)
    known = {speaker for speaker, _ in clips}
    for index, (speaker, _) in enumerate(claims):
        if speaker not in known:
            raise InputError(f"{trial_table.where(index)}: {speaker!r} is not in {enrollments}.")
    paths = list(dict.fromkeys(path for _, path in clips + claims))
    _check_files(paths, root, output, enroll_table, trial_table)

    examiner = Examiner(settings or Settings())
    examiner.load()
    enrolling = {path for _, path in clips}
    evidence = _on_each(
        lambda path: examiner.examine(path, channel, thorough=path in enrolling), paths, progress
    )
    with one_blas_thread():
        enrolled = _enroll(examiner, dict.fromkeys(clips), evidence)
        rate = examiner.settings.false_accept_rate
        results = [_judge(enrolled[speaker], evidence[path], rate) for speaker, path in claims]
    _write(output, trial_table, results, SCORE_COLUMNS)
    _check_read(evidence, root, output, enroll_table, trial_table)
    return results


def score_recordings(
    trials: Path,
    root: Path,
    output: Path,
    check: Callable[[Path], Result],
    *,
    progress: Progress | None = None,
) -> list[Result]:
    """Write each row with what `check` finds in its recording. Each file is processed once."""
    table = read_table(trials, PATH_COLUMN)
    files = table.files(root)
    paths = list(dict.fromkeys(files))
    _check_files(paths, root, output, table)
    if Label.NONTARGET in map(find_label, set(table.column(LABEL_COLUMN))):
        _log.warning("Without --enroll, voices are not compared, so strangers pass as genuine.")
    checked = _on_each(check, paths, progress)
    results = [_UNREADABLE if (found := checked[file]) is None else found for file in files]
    _write(output, table, results, ["bonafide_score"])
    _check_read(checked, root, output, table)
    return results


def _pairs(table: Table, root: Path) -> list[tuple[str, Path]]:
    names = (unicodedata.normalize("NFC", n) for n in table.column(SPEAKER_COLUMN, required=True))
    return list(zip(names, table.files(root), strict=True))


def _check_files(paths: list[Path], root: Path, output: Path, *tables: Table) -> None:
    """Check the recordings and the output path before the long work, so that it is not lost."""
    check_root(paths)
    if not output.parent.is_dir() or output.is_dir():
        raise InputError(f"Cannot write {output}: it must be a file in a folder that exists.")
    if output.exists() and any(output.samefile(table.path) for table in tables):
        raise InputError(f"{output} is one of the inputs. Choose another output file.")
    missing = {path for path in paths if not path.is_file()}
    for table in tables:
        _check_losses(table, root, missing, "do not exist")


def _check_read(found: Mapping[Path, object], root: Path, output: Path, *tables: Table) -> None:
    unread = {path for path, outcome in found.items() if outcome is None}
    for table in tables:
        _check_losses(table, root, unread, f"cannot be read, so {output} would mislead")


def _check_losses(table: Table, root: Path, lost: Container[Path], fault: str) -> None:
    """Refuse a table that has lost too many of its files.

    A stray bad file is only reported. More of one label or attack would falsify its rates.
    """
    files, groups = table.files(root), dict[str, dict[Path, int]]()
    for column in (LABEL_COLUMN, ATTACK_COLUMN) if table.has(ATTACK_COLUMN) else (LABEL_COLUMN,):
        for index, (cell, file) in enumerate(zip(table.column(column), files, strict=True)):
            groups.setdefault(cell.lower(), {}).setdefault(file, index)
    for name, rows in groups.items():
        own = [index for file, index in rows.items() if file in lost]
        if len(own) == len(rows) or len(own) > max(1, _MAX_LOST_SHARE * len(rows)):
            what = f"`{name}` files" if name else "files"
            raise InputError(
                f"{len(own)} of the {len(rows)} {what} {fault}. "
                f"The first is {files[own[0]]}, in {table.where(own[0])}."
            )


def _on_each(
    work: Callable[[Path], _Found], paths: list[Path], progress: Progress | None
) -> dict[Path, _Found | None]:
    """A file that cannot be read gets None, and a warning."""

    def attempt(path: Path) -> _Found | None:
        try:
            return work(path)
        except AudioError as error:
            _log.warning("%s", error)
            return None

    return dict(zip(paths, on_all_cores(attempt, paths, progress), strict=True))


def _enroll(
    examiner: Examiner, clips: Iterable[tuple[str, Path]], evidence: dict[Path, Evidence | None]
) -> dict[str, Reference]:
    """Enroll each speaker as a store would, except that any amount of speech is enough."""
    readable: dict[str, dict[Path, Evidence]] = {}
    for speaker, path in clips:
        own = readable.setdefault(speaker, {})
        if (found := evidence[path]) is not None:
            own[path] = found
    enrolled, settings, nobody = {}, examiner.settings, Reference(examiner.recogniser)
    for speaker, own in readable.items():
        enrolled[speaker], results = join_clips(nobody, list(own.values()), settings)
        for path, result in zip(own, results, strict=True):
            if not result:
                reasons = ", ".join(result.reasons)
                _log.warning("The enrollment clip %s is refused (%s).", path, reasons)
        if enrolled[speaker].voiceprint is None:
            _log.warning("%r has no usable clip, so each of their trials is a retry.", speaker)
    voiceprints = [reference.voiceprint for reference in enrolled.values() if reference.voiceprint]
    if short := sum(not is_enough(voiceprint.seconds, settings) for voiceprint in voiceprints):
        needed = settings.enrollment_seconds
        _log.warning("%d speakers have under %g s of speech, but count as enrolled.", short, needed)
    return enrolled


def _judge(reference: Reference, evidence: Evidence | None, false_accept_rate: float) -> Result:
    if evidence is None:
        return _UNREADABLE
    if reference.voiceprint is None:
        return _NOT_ENROLLED
    # Most trials are rejected anyway, and are spared the slow search for reuse.
    result = replace(reference, fingerprints=()).judge(evidence, false_accept_rate)
    rejected = result.decision is Decision.REJECT
    return result if rejected else reference.judge(evidence, false_accept_rate)


def _write(output: Path, trials: Table, results: list[Result], scores: Sequence[str]) -> None:
    """The trials' own columns are kept, but for scores and decisions from an earlier run."""
    kept = [name for name in trials.cells if name not in (*SCORE_COLUMNS, *_VERDICT_COLUMNS)]
    rows = (row | _cells(result) for row, result in zip(trials.rows(), results, strict=True))
    write_table(output, [*kept, *scores, *_VERDICT_COLUMNS], rows)


def _cells(result: Result) -> dict[str, str]:
    scores = {name: getattr(result, name) for name in SCORE_COLUMNS}
    cells = {name: "" if score is None else f"{score:.5f}" for name, score in scores.items()}
    reasons = ",".join(result.reasons) or "unreadable"
    return cells | {"decision": result.decision.value, "reasons": reasons}
