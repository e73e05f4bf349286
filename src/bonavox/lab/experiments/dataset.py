"""An experiment's recordings: decoded once, cleared of unreadable files, and kept apart."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bonavox.errors import InputError
from bonavox.lab.data.manifests import Clip
from bonavox.lab.data.overlap import copies_of
from bonavox.lab.data.simulations import check_simulation
from bonavox.lab.experiments import splits
from bonavox.lab.experiments.cache import (
    Arrays,
    Prepared,
    digest,
    extract,
    load,
    prepare,
    remembered,
)
from bonavox.lab.experiments.plan import Plan, Split
from bonavox.lab.experiments.splits import Protocol
from bonavox.lab.experiments.workers import Workers
from bonavox.lab.front_ends import FrontEnd


class Dataset:
    """The training, development and test recordings of one plan."""

    def __init__(self, plan: Plan, cache: Path, workers: Workers) -> None:
        self._plan, self._cache, self._workers = plan, cache, workers
        self.problems: dict[str, str] = {}
        self.dropped_copies = 0
        self._audio: dict[Clip, Prepared] = {}
        trials = splits.speaker_trials if plan.task == "speaker" else splits.recordings
        for split in [*plan.train, *plan.test, *filter(None, [plan.dev])]:
            for name in filter(None, [*split.attacks, split.channel]):
                check_simulation(name)
        self.tests = [self._usable(trials(split, self._rng())) for split in plan.test]
        development = plan.dev and self._apart(
            self._usable(trials(plan.dev, self._rng())), plan.dev
        )
        self.trainings: list[tuple[Protocol, Protocol]] = []
        """Each with its development trials."""
        for split in plan.train:
            training = self._apart(self._usable(splits.recordings(split, self._rng())), split)
            self.trainings.append(
                (training, development) if development else splits.hold_out(training, self._rng())
            )
        if not plan.train:
            self.trainings.append((splits.NO_TRAINING, development or splits.NO_DEVELOPMENT))

    def features(self, front_end: FrontEnd, clips: Sequence[Clip], title: str) -> dict[Clip, Path]:
        work = partial(extract, self._cache, front_end, digest(front_end.mark))
        files = self._workers.map(work, [self._audio[clip].file for clip in clips], title)
        found = dict(zip(clips, files, strict=True))
        for clip in (clip for clip, file in found.items() if file is None):
            self.problems[clip.path] = f"{clip.path} gives no finite {front_end.name} features."
        return {clip: file for clip, file in found.items() if file is not None}

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._plan.seed)

    def _usable(self, protocol: Protocol) -> Protocol:
        work, clips = (
            partial(prepare, self._cache, self._plan.audio, self._plan.seed),
            protocol.clips(),
        )
        for clip, found in zip(
            clips, self._workers.map(work, clips, f"Decoding {protocol.name}"), strict=True
        ):
            if isinstance(found, str):
                self.problems[clip.path] = found
            else:
                self._audio[clip] = found
        usable = protocol.keeping(self._audio.__contains__)
        if not usable.trials:
            raise InputError(
                f"No file of {protocol.name} can be used. {next(iter(self.problems.values()), '')}"
            )
        return usable

    def _apart(self, protocol: Protocol, split: Split) -> Protocol:
        """Refuses one that shares a recording with a test split, under any name."""
        tested = {self._audio[clip].content: clip for test in self.tests for clip in test.clips()}
        clips = protocol.clips()
        shared = {clip for clip in clips if self._audio[clip].content in tested}
        if split.drop_test_copies:
            files = [[self._audio[clip].file for clip in side] for side in (tested.values(), clips)]

            def search() -> Arrays:
                reserved, clips = ((load(file)["samples"] for file in side) for side in files)
                return {"copied": copies_of(reserved, clips).astype(float)}

            copied = remembered(self._cache / "copies" / f"{digest(files)}.npz", search)["copied"]
            shared |= {clips[row] for row in np.flatnonzero(copied)}
            self.dropped_copies += len(shared)
        elif shared:
            first = next(clip for clip in clips if clip in shared)
            raise InputError(
                f"{protocol.name} shares {len(shared)} recordings with a test split, such as "
                f"{first.path}, which is {tested[self._audio[first].content].path}. Remove them, "
                "or set `drop_test_copies = true`."
            )
        return protocol.keeping(lambda clip: clip not in shared)
