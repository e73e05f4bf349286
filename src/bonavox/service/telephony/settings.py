"""Which connectors are on, and their secrets."""

import base64
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, AnyHttpUrl, Field, StringConstraints, model_validator

from bonavox.errors import InputError
from bonavox.settings import EnvironmentSettings, Several

_LEAST_SECRET_BYTES = 16


class Connector(StrEnum):
    TWILIO = "twilio"
    ASTERISK = "asterisk"
    AUDIOSOCKET = "audiosocket"
    FREESWITCH = "freeswitch"
    JAMBONZ = "jambonz"
    GENESYS = "genesys"


def _client_key(secret: bytes) -> bytes:
    key = base64.b64decode(secret + b"==", validate=False)
    if len(key) < _LEAST_SECRET_BYTES:
        raise ValueError(f"a secret is {_LEAST_SECRET_BYTES} or more random bytes in base64")
    return key


_AuthToken = Annotated[str, StringConstraints(min_length=_LEAST_SECRET_BYTES)]
_ClientKey = Annotated[bytes, AfterValidator(_client_key)]
_NEEDED = {
    Connector.TWILIO: ("twilio_auth_tokens",),
    Connector.GENESYS: ("genesys_api_key", "genesys_client_secrets"),
}


class TelephonySettings(EnvironmentSettings):
    connectors: Several[Connector] = ()
    public_url: AnyHttpUrl | None = None
    audiosocket_port: int = Field(default=9092, ge=0, le=65535)
    twilio_auth_tokens: Several[_AuthToken] = Field(default=(), repr=False)
    genesys_api_key: str | None = Field(default=None, repr=False)
    genesys_client_secrets: Several[_ClientKey] = Field(default=(), repr=False)

    @model_validator(mode="after")
    def _has_its_secrets(self) -> Self:
        for connector in self.connectors:
            for name in _NEEDED.get(connector, ()):
                if not getattr(self, name):
                    raise InputError(f"The connector `{connector}` needs BONAVOX_{name.upper()}.")
        return self
