"""The front ends that an experiment can name, with those that need a trained model."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from bonavox import features
from bonavox._common.arrays import Floats
from bonavox._common.encoders import LATEST
from bonavox.audio import SAMPLE_RATE
from bonavox.errors import InputError
from bonavox.features.framing import even_parts
from bonavox.lab.hub import locate_model
from bonavox.lab.plugins import resolve
from bonavox.settings import Settings
from bonavox.speaker.encoder import check_signal
from bonavox.speaker.recogniser import load_recogniser
from bonavox.spoof.detector import REPLAY_DETECTOR, SYNTHESIS_DETECTOR, load_detector

_WITH_MODEL = {"hub_layers": "facebook/wav2vec2-base-960h", "pretrained_detector": "shipped"}
"""These take the option `model`, whose default this is."""
FRONT_ENDS = {
    **{name: f"bonavox.features:{name}" for name in features.__all__},
    **{
        name: f"{__name__}:{name}"
        for name in ("embedding", "shipped_detector", "waveform", *_WITH_MODEL)
    },
}
_LAYER_OPTIONS = TypeAdapter(
    tuple[Annotated[list[NonNegativeInt], Field(min_length=1)], PositiveInt]
)


def embedding(samples: Floats, sample_rate: int, *, encoder: str = "campplus") -> Floats:
    version = {str(name): latest for name, latest in LATEST.items()}.get(encoder, encoder)
    return load_recogniser(version, Settings().models).encoder.embed(_long_enough(samples))[None]


def shipped_detector(samples: Floats, sample_rate: int, *, replay: bool = False) -> Floats:
    """Score a recording with the shipped detector, as [1, 1]."""
    folder = REPLAY_DETECTOR if replay else SYNTHESIS_DETECTOR
    return pretrained_detector(samples, sample_rate, model=folder)


def pretrained_detector(samples: Floats, sample_rate: int, *, model: Path) -> Floats:
    """Score a recording with a folder's ONNX detector or audio classifier, as [1, 1]."""
    if (model / "config.json").exists():
        from bonavox.lab.pretrained import classifier_score

        return np.array([[classifier_score(model, _long_enough(samples))]])
    detector = load_detector(model)
    return np.array([[detector.head.score(detector.vectors(_long_enough(samples)))]])


def hub_layers(
    samples: Floats,
    sample_rate: int,
    *,
    model: Path,
    layers: Sequence[int] = (1, 2, 3, 4),
    pooled_frames: int = 20,
) -> Floats:
    """A frozen model's layers: their mean and deviation over each run of so many frames."""
    from bonavox.lab.pretrained import layer_frames

    try:
        layers, pooled_frames = _LAYER_OPTIONS.validate_python((layers, pooled_frames))
    except ValidationError:
        raise InputError(
            "hub_layers needs `layers` such as [0, 3], and `pooled_frames` of 1 or more."
        ) from None
    frames = layer_frames(model, _long_enough(samples), layers)
    if pooled_frames == 1:
        return frames
    runs = (frames[part] for part in even_parts(len(frames), pooled_frames))
    return np.array([np.append(run.mean(axis=0), run.std(axis=0)) for run in runs])


def waveform(samples: Floats, sample_rate: int) -> Floats:
    """The samples themselves, as [samples, 1]."""
    return samples[:, None]


def _long_enough(samples: Floats) -> Floats:
    return np.resize(samples, max(len(samples), SAMPLE_RATE // 4))


@dataclass(frozen=True)
class FrontEnd:
    """A front end and its options, held by name so that it can travel to another machine."""

    name: str
    options: dict[str, Any]
    folder: Path

    @property
    def mark(self) -> tuple[object, ...]:
        files = sorted(model.iterdir()) if (model := self._model()) else []
        states = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return self.name, sorted(self.options.items()), self._resolve()[1], *states

    def check(self) -> None:
        """Try the front end's name and options, before any long work."""
        self(check_signal())

    def __call__(self, samples: Floats) -> Floats:
        values = np.asarray(self._resolve()[0](samples, SAMPLE_RATE), np.float32)
        if values.ndim != 2:
            raise InputError(f"The front end {self.name} must give frames by coefficients.")
        return values

    def _resolve(self) -> tuple[Callable[[Floats, int], Floats], str]:
        function, mark = resolve(self.name, FRONT_ENDS, self.folder, "front end")
        options = self.options | ({"model": model} if (model := self._model()) else {})
        try:
            inspect.signature(function).bind(None, SAMPLE_RATE, **options)
        except TypeError as error:
            raise InputError(f"The front end {self.name} {error}.") from None
        return partial(function, **options), mark

    def _model(self) -> Path | None:
        if self.name.lower() not in _WITH_MODEL:
            return None
        name = str(self.options.get("model", _WITH_MODEL[self.name.lower()]))
        return SYNTHESIS_DETECTOR if name == "shipped" else locate_model(name, self.folder)
