"""A system's scores on a protocol, and systems made out of other systems' scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bonavox._common.arrays import Flags, Floats
from bonavox.errors import InputError
from bonavox.evaluation.labels import Label
from bonavox.evaluation.measures import Classes
from bonavox.evaluation.metrics import equal_error_threshold
from bonavox.lab.experiments.splits import Protocol
from bonavox.statistics.logistic import fit_logistic

_POSITIVE = (Label.TARGET, Label.BONAFIDE)


def _having(protocol: Protocol, labels: Sequence[Label] | frozenset[Label]) -> Flags:
    return np.array([trial.label in labels for trial in protocol.trials], bool)


def _evening_out(protocol: Protocol) -> Floats:
    """A weight for each trial, so that a few spoofs count as much as thousands of strangers."""
    _, which, counts = np.unique(
        [t.label for t in protocol.trials], return_inverse=True, return_counts=True
    )
    weights: Floats = (counts.max() / counts)[which]
    return weights


@dataclass(frozen=True)
class Scored:
    """One system, trained on one split. The first protocol is that for development."""

    protocols: list[Protocol]
    scores: list[Floats]
    rejects: frozenset[Label]

    def development(self) -> tuple[Flags, Flags]:
        positive, negative = (
            _having(self.protocols[0], labels) for labels in (_POSITIVE, self.rejects)
        )
        if not (positive.any() and negative.any()):
            wanted = " or ".join(sorted(self.rejects))
            raise InputError(f"The development split needs genuine trials, and {wanted} ones.")
        return positive, negative

    @property
    def threshold(self) -> float | None:
        """None without development trials."""
        if not self.protocols[0].trials:
            return None
        positive, negative = self.development()
        copies = np.rint(_evening_out(self.protocols[0])[negative]).astype(int)
        return equal_error_threshold(
            self.scores[0][positive], self.scores[0][negative].repeat(copies)
        )

    def classes(self, index: int) -> Classes:
        protocol, scores = self.protocols[index], self.scores[index]
        attacks = np.array([trial.clip.system for trial in protocol.trials])
        by_attack = {str(name): scores[attacks == name] for name in np.unique(attacks) if name}
        positive, strangers = (
            _having(protocol, labels) for labels in (_POSITIVE, [Label.NONTARGET])
        )
        return Classes(scores[positive], scores[strangers], by_attack)


def fuse(parts: Sequence[Scored], against: Sequence[Label] = ()) -> Scored:
    """A weighted sum, by logistic regression on the development trials."""
    rejects = frozenset(against) or frozenset().union(*(part.rejects for part in parts))
    tables = [
        np.column_stack(columns) for columns in zip(*(part.scores for part in parts), strict=True)
    ]
    positive, negative = Scored(parts[0].protocols, [], rejects).development()
    usable = (positive | negative) & np.isfinite(tables[0]).all(axis=1)
    spread = tables[0][usable].std(axis=0) + 1e-12
    *weights, bias = fit_logistic(
        tables[0][usable] / spread,
        positive[usable],
        weights=_evening_out(parts[0].protocols[0])[usable],
        penalty=1e-3,
    )
    scores = [
        np.where(
            np.isfinite(table).all(axis=1),
            np.nan_to_num(table, neginf=0) / spread @ weights + bias,
            -np.inf,
        )
        for table in tables
    ]
    return Scored(parts[0].protocols, scores, rejects)


class _Cascade(Scored):
    @property
    def threshold(self) -> float:
        return 0.0


def cascade(parts: Sequence[Scored]) -> Scored:
    """Join systems in a cascade.

    Each must pass at its own threshold. The score is the smallest margin, in deviations.
    """
    margins = []
    for part in parts:
        spread = part.scores[0][np.isfinite(part.scores[0])].std() + 1e-12
        threshold = part.threshold
        assert threshold is not None
        margins.append([(scores - threshold) / spread for scores in part.scores])
    scores = [np.min(columns, axis=0) for columns in zip(*margins, strict=True)]
    return _Cascade(
        parts[0].protocols, scores, frozenset().union(*(part.rejects for part in parts))
    )
