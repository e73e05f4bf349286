"""What an operator can set for the service alone."""

import base64
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints, field_validator
from pydantic_settings import NoDecode

from bonavox.service.telephony.settings import TelephonySettings
from bonavox.settings import Several

_Origin = Annotated[str, StringConstraints(pattern=r"^https?://[A-Za-z0-9.:\[\]-]+$")]


def _webhook_key(secret: bytes) -> bytes:
    with suppress(ValueError):
        key = base64.b64decode(secret.removeprefix(b"whsec_"), validate=True)
        if secret.startswith(b"whsec_") and 24 <= len(key) <= 64:
            return key
    raise ValueError("a secret is `whsec_` and then 24 to 64 random bytes in base64")


_WebhookKey = Annotated[bytes, AfterValidator(_webhook_key)]


class ServiceSettings(TelephonySettings):
    max_upload_megabytes: float = Field(default=64, gt=0, le=4096)
    max_audio_seconds: float = Field(default=600, ge=1, le=1800)
    idle_seconds: float = Field(default=30, gt=0, le=3600)
    requests_per_minute: int = Field(default=3000, ge=1)
    max_waiting: int = Field(default=32, ge=0)
    max_calls: int | None = Field(default=None, ge=0)
    max_hold_seconds: float = Field(default=900, gt=0, le=86_400)
    max_call_seconds: float = Field(default=7200, ge=1)
    allowed_origins: Annotated[list[_Origin], NoDecode] = Field(default_factory=list)
    private_mode: bool = False
    webhook_secrets: Several[_WebhookKey] = Field(default=(), repr=False)

    @field_validator("allowed_origins", mode="before")
    @classmethod
    def _as_typed(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return [origin.rstrip("/").lower() for origin in value.replace(",", " ").split()]
