"""The experiment file."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bonavox.errors import InputError
from bonavox.evaluation.labels import Label
from bonavox.evaluation.tables import read_lines


def _located(path: Path, info: ValidationInfo) -> Path:
    expanded = os.path.expandvars(path)
    if unset := [part for part in Path(expanded).parts if part.startswith("$")]:
        raise ValueError(f"set the environment variable {unset[0]}")
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / Path(expanded.replace("\\", "/")).expanduser()).resolve()


Place = Annotated[Path, AfterValidator(_located)]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Split(Options):
    name: str
    layout: str = "manifest"
    path: Place
    root: Place | None = None
    part: Literal["train", "dev", "eval"] | None = None
    enroll: Place | None = None
    """With it, `path` is a table of trials."""
    include: list[str] = []
    exclude: list[str] = []
    """Both look for text in a file's path, or in a manifest's repository."""
    genuine_only: bool = False
    per_speaker: int | None = Field(default=None, ge=1)
    limit: int | None = Field(default=None, ge=1)
    attacks: list[str] = []
    attack_limit: int | None = Field(default=None, ge=1)
    channel: str | None = None
    channels: list[str] = []
    """A test split stands for one copy of itself through each of these."""
    drop_test_copies: bool = False
    enroll_clips: int = Field(default=3, ge=1)
    probes: int = Field(default=10, ge=1)
    per_text: bool = False
    """Count the last two for each phrase."""


class Preparation(Options):
    speech_only: bool = True
    max_seconds: float | None = Field(default=None, ge=0.1)


class System(Options):
    name: str
    front_end: str | None = None
    front_end_options: dict[str, Any] = {}
    back_end: str | None = None
    options: dict[str, Any] = {}
    scores: Place | dict[str, Place] | None = None
    """A file of scores from elsewhere, or one for each split."""
    column: str | None = None
    detector: str | None = None
    """A pretrained one: `shipped`, a folder, or a name on the Hugging Face hub."""
    fuse: list[str] = []
    against: list[Literal[Label.NONTARGET, Label.SPOOF]] = []
    """The classes that a fusion learns to reject, or that a file's scores are meant to."""
    cascade: list[str] = []
    enroll_on: Literal["all", "same_text", "other_text"] = "all"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        others = self.scores, self.detector, self.fuse, self.cascade
        kinds = [bool(self.front_end and self.back_end), *map(bool, others)]
        if sum(kinds) != 1 or bool(self.front_end) != bool(self.back_end):
            raise ValueError(
                "give `front_end` and `back_end`, or `scores`, `detector`, `fuse` or `cascade`"
            )
        if self.column and not self.scores:
            raise ValueError("`column` is for a system that has `scores`")
        return self

    @property
    def needs_training(self) -> bool:
        return (self.back_end or "score").lower() != "score"

    def with_ends(self) -> Self:
        """A pretrained detector as the front end and back end that run it."""
        if self.detector is None:
            return self
        ends = {"front_end": "pretrained_detector", "back_end": "score", "detector": None}
        return self.model_copy(update=ends | {"front_end_options": {"model": self.detector}})


class Plan(Options):
    title: str = "Experiment"
    task: Literal["countermeasure", "speaker"] = "countermeasure"
    seed: int = Field(default=0, ge=0)
    audio: Preparation = Preparation()
    train: list[Split] = []
    dev: Split | None = None
    test: list[Split] = Field(min_length=1)
    systems: list[System] = Field(min_length=1)

    @field_validator("test")
    @classmethod
    def _one_for_each_channel(cls, splits: list[Split]) -> list[Split]:
        if any(split.channel and split.channels for split in splits):
            raise ValueError("give `channel` or `channels`, not both")
        return [
            split.model_copy(update={"name": f"{split.name}, {name}", "channel": name})
            if name
            else split
            for split in splits
            for name in split.channels or [""]
        ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(split and split.channels for split in [*self.train, self.dev]):
            raise ValueError("only a test split takes `channels`")
        for listed in (self.train, self.test, self.systems):
            names = [entry.name for entry in listed]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the name {twice[0]!r} is used twice")
        for index, system in enumerate(self.systems):
            earlier = {other.name for other in self.systems[:index]}
            if unknown := set(system.fuse + system.cascade) - earlier:
                raise ValueError(f"{system.name!r} needs {min(unknown)!r} to come before it")
            self._check_splits(system)
        if self.task == "speaker" and self.train and self.dev is None:
            raise ValueError("a speaker experiment needs [dev], for its thresholds")
        return self

    def _check_splits(self, system: System) -> None:
        if system.needs_training and not self.train:
            raise ValueError(f"{system.name!r} has to be trained, so it needs a `train` split")
        if (system.fuse or system.cascade) and not (self.train or self.dev):
            raise ValueError(f"{system.name!r} joins systems, so it needs [dev]")
        if isinstance(system.scores, dict):
            tests = {split.name for split in self.test}
            if unknown := system.scores.keys() - tests - {self.dev and self.dev.name}:
                raise ValueError(
                    f"{system.name!r} has scores of {min(unknown)!r}, which is no split"
                )
            if lacking := tests - system.scores.keys():
                raise ValueError(f"{system.name!r} has no scores of {min(lacking)!r}")


def explain(error: ValidationError) -> str:
    def place(parts: tuple[int | str, ...]) -> str:
        return "".join(f"{part + 1 if isinstance(part, int) else part}: " for part in parts)

    return "; ".join(
        place(e["loc"]) + e["msg"].removeprefix("Value error, ") for e in error.errors()[:3]
    )


def read_plan(path: Path) -> Plan:
    try:
        content = tomllib.loads("".join(read_lines(path)))
        return Plan.model_validate(content, context={"folder": path.parent})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}.") from None
