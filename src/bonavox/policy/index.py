"""Keep the store's voiceprints ready for search, in step with what any process changes."""

import threading
from collections.abc import Callable
from itertools import islice

from bonavox.evidence.records import Voice
from bonavox.speaker.gallery import Gallery
from bonavox.speaker.recogniser import Recogniser
from bonavox.speaker.scoring import SpeakerMatch
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.store import SpeakerRecord, Transaction
from bonavox.store.speakers import Speakers
from bonavox.store.watchlists import Watchlists

_Key = tuple[str, ...]
_BATCH = 4096


class Index:
    def __init__(
        self,
        records_of: Callable[[Transaction], Speakers | Watchlists],
        recogniser_for: Callable[[str], Recogniser],
    ) -> None:
        self._records_of, self._recogniser_for = records_of, recogniser_for
        self._galleries: dict[str, Gallery[_Key]] = {}
        self._revision = self._erasures = -1
        self._lock = threading.Lock()

    def versions(self, transaction: Transaction) -> set[str]:
        """The encoders that a probe needs, for a search of all of it."""
        with self._lock:
            self._refresh(transaction)
            return {version for version, gallery in self._galleries.items() if gallery}

    def search(
        self, transaction: Transaction, voice: Voice
    ) -> tuple[list[tuple[_Key, SpeakerMatch]], int]:
        """The best matches first, and how many voiceprints there are."""
        with self._lock:
            self._refresh(transaction)
            found = [
                candidate
                for version, gallery in self._galleries.items()
                if gallery
                for candidate in gallery.nearest(voice.voiceprint_by(version))
            ]
            size = sum(map(len, self._galleries.values()))
        return sorted(found, key=lambda candidate: -candidate[1].quantile), size

    def sharing_voice(
        self, transaction: Transaction, record: SpeakerRecord, false_accept_rate: float
    ) -> list[str]:
        """The other names that have this speaker's voice, among those on the same encoder."""
        with self._lock:
            self._refresh(transaction)
            gallery = self._galleries[record.encoder_version]
            found = gallery.nearest(Voiceprint.from_bytes(record.voiceprint))
            # Each other speaker is one more chance of a false flag, so they share the rate.
            rate = false_accept_rate / max(1, len(gallery) - 1)
        matching = (name for (name,), match in found if match.margin(rate) >= 0)
        return sorted(set(matching) - {record.name})

    def forget_erased(self, transaction: Transaction) -> None:
        with self._lock:
            if self._galleries:
                self._refresh(transaction)

    def _refresh(self, transaction: Transaction) -> None:
        if transaction.revision <= self._revision:
            return
        records = self._records_of(transaction)
        changed = records.changed_since(self._revision)
        while batch := list(islice(changed, _BATCH)):
            for version in {entry.encoder_version for entry in batch}:
                if version not in self._galleries:
                    self._galleries[version] = Gallery(self._recogniser_for(version).scorer)
            for version, gallery in self._galleries.items():
                gallery.drop(entry.key for entry in batch if entry.encoder_version != version)
                if own := [entry for entry in batch if entry.encoder_version == version]:
                    voiceprints = [Voiceprint.from_bytes(entry.voiceprint) for entry in own]
                    gallery.put([entry.key for entry in own], voiceprints)
        if self._erasures not in (-1, transaction.erasures):
            kept = records.listed_keys()
            for gallery in self._galleries.values():
                gallery.drop(set(gallery.keys()) - kept)
        self._revision, self._erasures = transaction.revision, transaction.erasures
