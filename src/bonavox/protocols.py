"""Score a protocol of enrollments and trials, with every defence but the locks."""

import logging
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bonavox.errors import AudioError, InputError
from bonavox.examiner import Examiner
from bonavox.features.fingerprint import Fingerprint
from bonavox.parallel import Progress, on_all_cores, one_blas_thread
from bonavox.policy.decisions import cannot_judge, is_reused, judge_claim
from bonavox.policy.enrollment import judge_new_clip
from bonavox.policy.evidence import Evidence
from bonavox.results import Decision, Result
from bonavox.settings import Settings
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.tables import PATH_COLUMN, SPEAKER_COLUMN, Table, check_root, read_table, write_table

_log = logging.getLogger(__name__)

SCORE_COLUMNS = ("speaker_score", "bonafide_score", "score")
_UNJUDGED = Result(Decision.RETRY, ())


@dataclass
class _Enrolled:
    voiceprint: Voiceprint | None = None
    fingerprints: list[Fingerprint] = field(default_factory=list)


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
    check_root(paths)
    _check_output(output, enrollments, trials)

    examiner = Examiner(settings or Settings())
    evidence = _examine_all(examiner, paths, channel, progress)
    with one_blas_thread():
        enrolled = _enroll(examiner, dict.fromkeys(clips), evidence)
        results = [_judge(examiner, enrolled[speaker], evidence[path]) for speaker, path in claims]
    added = [*SCORE_COLUMNS, "decision"]
    columns = [name for name in trial_table.cells if name not in added] + added
    rows = (row | _cells(result) for row, result in zip(trial_table.rows(), results, strict=True))
    write_table(output, columns, rows)
    return results


def _pairs(table: Table, root: Path) -> list[tuple[str, Path]]:
    names = (unicodedata.normalize("NFC", n) for n in table.column(SPEAKER_COLUMN, required=True))
    return list(zip(names, table.files(root), strict=True))


def _check_output(output: Path, *inputs: Path) -> None:
    """Before the long part, so that its work is not lost."""
    if not output.parent.is_dir() or output.is_dir():
        raise InputError(f"Cannot write {output}: it must be a file in a folder that exists.")
    if output.exists() and any(map(output.samefile, inputs)):
        raise InputError(f"{output} is one of the inputs. Choose another output file.")


def _examine_all(
    examiner: Examiner, paths: list[Path], channel: int | None, progress: Progress | None
) -> dict[Path, Evidence | None]:
    def attempt(path: Path) -> Evidence | None:
        try:
            return examiner.examine(path, channel)
        except AudioError as error:
            _log.warning("%s", error)
            return None

    examiner.load()
    return dict(zip(paths, on_all_cores(attempt, paths, progress), strict=True))


def _enroll(
    examiner: Examiner, clips: Iterable[tuple[str, Path]], evidence: dict[Path, Evidence | None]
) -> dict[str, _Enrolled]:
    enrolled: dict[str, _Enrolled] = {}
    for speaker, path in clips:
        entry, found = enrolled.setdefault(speaker, _Enrolled()), evidence[path]
        if found is None or found.voice is None:
            _log.warning("The enrollment clip %s has no usable speech, and is left out.", path)
            continue
        added, scorer = found.voice.voiceprint, examiner.recogniser.scorer
        match = scorer.match(entry.voiceprint, added) if entry.voiceprint else None
        result = judge_new_clip(found, match)
        if not result:
            reasons = ", ".join(result.reasons)
            _log.warning(
                "The enrollment clip %s would be refused (%s), but is used.", path, reasons
            )
        entry.voiceprint = entry.voiceprint + added if entry.voiceprint else added
        entry.fingerprints.append(found.voice.fingerprint)
    needed = examiner.settings.enrollment_seconds
    if short := sum(
        bool(e.voiceprint and e.voiceprint.seconds < needed) for e in enrolled.values()
    ):
        _log.warning("%d speakers have under %g s of speech, but count as enrolled.", short, needed)
    return enrolled


def _judge(examiner: Examiner, enrolled: _Enrolled, evidence: Evidence | None) -> Result:
    if evidence is None or enrolled.voiceprint is None:
        return _UNJUDGED
    if (retry := cannot_judge(evidence)) is not None:
        return retry
    assert evidence.voice is not None
    match = examiner.recogniser.scorer.match(enrolled.voiceprint, evidence.voice.voiceprint)
    rate = examiner.settings.false_accept_rate
    result = judge_claim(evidence, match, rate, reused=False)
    if result.decision is not Decision.REJECT and is_reused(evidence.voice, enrolled.fingerprints):
        return judge_claim(evidence, match, rate, reused=True)
    return result


def _cells(result: Result) -> dict[str, str]:
    scores = {name: getattr(result, name) for name in SCORE_COLUMNS}
    cells = {name: "" if score is None else f"{score:.5f}" for name, score in scores.items()}
    return cells | {"decision": result.decision.value}
