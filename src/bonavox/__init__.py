"""Voice authentication that turns cloned and reused voices away."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bonavox.errors import (
    AccessError,
    AudioError,
    BonavoxError,
    ConflictError,
    InputError,
    ModelError,
    NotFoundError,
    RateLimitError,
    ServiceError,
    StoreError,
    UnknownSpeakerError,
)

if TYPE_CHECKING:
    from bonavox.audio import RawAudio
    from bonavox.authenticator import Authenticator
    from bonavox.results import Challenge, Decision, Defence, Enrollment, Reason, Result, Speaker
    from bonavox.screening import check, compare, diarize
    from bonavox.service.client import Client
    from bonavox.settings import Settings

# ONNX Runtime and the hub's client report to their makers unless told before they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__all__ = [
    "AccessError",
    "AudioError",
    "Authenticator",
    "BonavoxError",
    "Challenge",
    "Client",
    "ConflictError",
    "Decision",
    "Defence",
    "Enrollment",
    "InputError",
    "ModelError",
    "NotFoundError",
    "RateLimitError",
    "RawAudio",
    "Reason",
    "Result",
    "ServiceError",
    "Settings",
    "Speaker",
    "StoreError",
    "UnknownSpeakerError",
    "check",
    "compare",
    "diarize",
]

# Loaded on first use, so that `bonavox --help` need not wait for NumPy and SQLAlchemy.
_HOMES = {
    "Authenticator": "authenticator",
    "Client": "service.client",
    "RawAudio": "audio",
    "Settings": "settings",
    **dict.fromkeys(["check", "compare", "diarize"], "screening"),
    **dict.fromkeys(
        ["Challenge", "Decision", "Defence", "Enrollment", "Reason", "Result", "Speaker"], "results"
    ),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bonavox' has no attribute {name!r}")
    return getattr(import_module(f"bonavox.{_HOMES[name]}"), name)
