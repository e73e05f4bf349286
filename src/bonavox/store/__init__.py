"""Sealed voiceprints and fingerprints, challenges, attempts and the audit log."""

from bonavox.store.database import Store
from bonavox.store.speakers import SpeakerRecord
from bonavox.store.transaction import Transaction

__all__ = ["SpeakerRecord", "Store", "Transaction"]
