"""Train each system on each training split, and score it on every other."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bonavox.errors import InputError
from bonavox.evaluation.tables import write_table
from bonavox.lab.backends import Training, Verifier
from bonavox.lab.experiments.cache import digest, remembered
from bonavox.lab.experiments.dataset import Dataset
from bonavox.lab.experiments.outcomes import Scored, cascade, fuse
from bonavox.lab.experiments.outside import read_outside
from bonavox.lab.experiments.plan import Plan, System, read_plan
from bonavox.lab.experiments.scoring import SavedModel, make_back_end, score_trials
from bonavox.lab.experiments.splits import Protocol
from bonavox.lab.experiments.workers import StageProgress, Workers, open_workers
from bonavox.lab.front_ends import FrontEnd

SHORTCUTS = System(name="Shortcut baseline", front_end="shortcut_cues", back_end="logistic")


@dataclass(frozen=True)
class Run:
    plan: Plan
    dataset: Dataset
    systems: dict[str, dict[str, Scored]]
    """By training split, then by system."""
    bands: dict[str, dict[str, list[Scored]]]
    """Likewise, each band of a subband system alone."""


def run_experiment(
    file: Path,
    output: Path,
    *,
    cache: Path | None = None,
    cluster: str | None = None,
    progress: StageProgress | None = None,
) -> Run:
    """Whatever an earlier run finished is taken from the cache."""
    plan, folder, cache = (
        read_plan(file),
        file.parent.resolve(),
        (cache or output / "cache").resolve(),
    )
    systems = [system.with_ends() for system in plan.systems]
    for system in systems:
        if system.back_end:
            _front_end(system, folder).check()
            if isinstance(make_back_end(system, folder)[0], Verifier) and plan.task != "speaker":
                raise InputError(
                    f'{system.name} verifies speakers, so it needs `task = "speaker"`.'
                )
    with open_workers(cluster, progress) as workers:
        dataset = Dataset(plan, cache, workers)
        run = Run(plan, dataset, {}, {})
        for training, development in dataset.trainings:
            trainer = _Trainer(
                plan.seed,
                folder,
                cache,
                dataset,
                workers,
                training,
                [development, *dataset.tests],
            )
            done = run.systems[training.name] = {}
            # Read first, so that a fault in one is not found after hours of training.
            outside = {s.name: read_outside(s, trainer.protocols) for s in systems if s.scores}
            bands = run.bands[training.name] = {}
            has_fakes = all(
                any(not t.clip.genuine for t in p.trials) for p in (training, development)
            )
            for system in systems + [SHORTCUTS] * has_fakes:
                place = output / _file_name(training.name) / _file_name(system.name)
                place.mkdir(parents=True, exist_ok=True)
                if system.scores:
                    done[system.name] = outside[system.name]
                elif system.fuse:
                    done[system.name] = fuse(_parts(system, done), system.against)
                elif system.cascade:
                    done[system.name] = cascade(_parts(system, done))
                else:
                    done[system.name] = trainer.scored(system, place / "model.npz")
                    if alone := _single_bands(system):
                        bands[system.name] = [trainer.scored(band) for band in alone]
                _write_scores(done[system.name], place)
    return run


@dataclass(frozen=True)
class _Trainer:
    seed: int
    folder: Path
    cache: Path
    dataset: Dataset
    workers: Workers
    training: Protocol
    protocols: list[Protocol]

    def scored(self, system: System, copy_model_to: Path | None = None) -> Scored:
        front_end, (back_end, mark) = (
            _front_end(system, self.folder),
            make_back_end(system, self.folder),
        )
        # A finished score needs no training data, so none is run through its front end.
        clips = self.training.clips() if system.needs_training else []
        files = self.dataset.features(front_end, clips, f"{system.name}: features")
        training = Training(
            list(files),
            list(files.values()),
            self.seed,
            self.cache / "models",
            self.workers,
            system.name,
        )
        if back_end.needs_frames and not training.has_frames:
            raise InputError(
                f"{system.name}: {system.back_end} needs frames, and {front_end.name} has only one."
            )
        what = ("model", system.back_end, mark, back_end, front_end.mark)
        training.stage(what, lambda: back_end.fit(training))
        saved = SavedModel(system.model_dump_json(), self.folder, training.place(what))
        if copy_model_to is not None:
            shutil.copyfile(saved.file, copy_model_to)
        scores = []
        for protocol in self.protocols:
            title = f"{system.name}: {protocol.name}"
            files = self.dataset.features(front_end, protocol.clips(), title)
            name = digest(
                saved.file.name, system.enroll_on, protocol, [file.name for file in files.values()]
            )
            found = remembered(
                self.cache / "scores" / f"{name}.npz",
                lambda p=protocol, f=files, t=title: {
                    "scores": score_trials(saved, p, f, self.workers, t)
                },  # type: ignore[misc]
            )
            scores.append(found["scores"])
        return Scored(self.protocols, scores, back_end.rejects)


def _parts(system: System, done: dict[str, Scored]) -> list[Scored]:
    for name in system.fuse + system.cascade:
        if not done[name].protocols[0].trials:
            raise InputError(f"{system.name} needs the scores of {name} on [dev].")
    return [done[name] for name in system.fuse + system.cascade]


def _front_end(system: System, folder: Path) -> FrontEnd:
    return FrontEnd(system.front_end or "", system.front_end_options, folder)


def _single_bands(system: System) -> list[System]:
    """List a system for each band, if this is a subband system that joins all of several."""
    count = system.options.get("bands", 1) if system.back_end == "subband_cnn" else 1
    if count == 1 or system.options.get("use"):
        return []
    return [
        system.model_copy(update={"options": system.options | {"use": [band]}})
        for band in range(count)
    ]


def _file_name(name: str) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return name if plain == name else f"{plain[:60]}-{digest(name)[:4]}"


def _decision(score: float, threshold: float | None) -> str:
    if score == -float("inf"):
        return "retry"
    return "" if threshold is None else "accept" if score >= threshold else "reject"


def _write_scores(scored: Scored, place: Path) -> None:
    """Write the scores in the form that `bonavox evaluate` reads."""
    threshold, names = (
        scored.threshold,
        ["dev", *(f"test-{_file_name(p.name)}" for p in scored.protocols[1:])],
    )
    for name, protocol, scores in zip(names, scored.protocols, scored.scores, strict=True):
        if not protocol.trials:
            continue
        rows = (
            {
                "speaker": trial.claim,
                "path": trial.name,
                "label": trial.label.value,
                "system": trial.clip.system or "-",
                "score": f"{score:.7g}" if score > -float("inf") else "",
                "decision": _decision(score, threshold),
            }
            for trial, score in zip(protocol.trials, scores, strict=True)
        )
        columns = ["speaker"] * bool(protocol.enrollments) + [
            "path",
            "label",
            "system",
            "score",
            "decision",
        ]
        write_table(place / f"{name}.tsv", columns, rows)
