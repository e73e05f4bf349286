"""Verify, identify and search speech without hearing it.

Experimental: these protocols have had no outside audit. Only verification holds against a party
that cheats; the others assume that both parties follow the protocol.
"""

from bonavox.private.conversation import Channel, Responder
from bonavox.private.identification import GalleryOwner, VoiceOwner
from bonavox.private.keywords import CallOwner, KeywordOwner
from bonavox.private.snippets import Catalogue, SnippetOwner
from bonavox.private.verification.accounts import PrivateAccounts
from bonavox.private.verification.device import Device

__all__ = [
    "CallOwner",
    "Catalogue",
    "Channel",
    "Device",
    "GalleryOwner",
    "KeywordOwner",
    "PrivateAccounts",
    "Responder",
    "SnippetOwner",
    "VoiceOwner",
]
