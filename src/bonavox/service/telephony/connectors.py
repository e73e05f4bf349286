"""Add the connectors that the operator has turned on to the service."""

from contextlib import AbstractAsyncContextManager, nullcontext

from fastapi import FastAPI

from bonavox.service.connections import listen
from bonavox.service.context import Service
from bonavox.service.telephony import asterisk, audiosocket, freeswitch, genesys, jambonz, twilio
from bonavox.service.telephony.genesys_signatures import Signatures
from bonavox.service.telephony.settings import Connector

_ROUTERS = {
    Connector.TWILIO: twilio.router,
    Connector.ASTERISK: asterisk.router,
    Connector.FREESWITCH: freeswitch.router,
    Connector.JAMBONZ: jambonz.router,
    Connector.GENESYS: genesys.router,
}


def add_connectors(app: FastAPI, service: Service) -> None:
    """Add their routes, and open the port that AudioSocket has to itself."""
    settings = service.settings
    app.state.genesys_signatures = Signatures(service)
    for connector, router in _ROUTERS.items():
        if connector in settings.connectors:
            app.include_router(router, prefix="/v1/telephony")
    wanted = Connector.AUDIOSOCKET in settings.connectors
    app.state.audiosocket = listen("127.0.0.1", settings.audiosocket_port) if wanted else None


def running_connectors(app: FastAPI) -> AbstractAsyncContextManager[None]:
    listener = app.state.audiosocket
    return audiosocket.serving(app.state.service, listener) if listener else nullcontext()
