"""Hear the voices on a recorded call, and know the agents among them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bonavox._common.parallel import on_all_cores, one_blas_thread
from bonavox.audio import Audio, Recording, find_speech
from bonavox.audio.decoding import as_list, describe
from bonavox.audio.silero import CHUNK_SAMPLES
from bonavox.errors import AudioError
from bonavox.evidence.examiner import MAX_VOICE_SECONDS
from bonavox.evidence.parties import Party, find_parties, spoken_sides
from bonavox.evidence.prompts import KnownPrompts
from bonavox.evidence.records import MIN_SPEECH_SECONDS
from bonavox.policy.customers import Agents, Doubt
from bonavox.speaker.recogniser import Recogniser
from bonavox.speaker.voiceprint import Voiceprint

MIN_VOICE_SECONDS = 2.0


def load_agents(
    audio: Audio | Iterable[Audio], recogniser: Recogniser, false_accept_rate: float
) -> Agents:
    """Each recording is of one agent alone, and an agent may have several."""

    def voiceprint(source: Audio) -> Voiceprint:
        speech = find_speech(Recording.load(source, max_seconds=MAX_VOICE_SECONDS).mono())
        if speech.seconds < MIN_VOICE_SECONDS:
            raise AudioError(
                f"An agent's voice needs {MIN_VOICE_SECONDS:g} s of speech, and {describe(source)} "
                f"has {speech.seconds:.1f} s."
            )
        return Party(speech).voiceprint(recogniser.encoder)

    with one_blas_thread():
        voiceprints = list(on_all_cores(voiceprint, as_list(audio)))
    return Agents(voiceprints, recogniser.scorer, false_accept_rate)


@dataclass(frozen=True)
class Listener:
    recogniser: Recogniser
    agents: Agents | None
    prompts: KnownPrompts | None

    def callers(self, recording: Recording) -> list[tuple[Party, Voiceprint]]:
        """Everyone who says enough to be recognised, and is no agent."""
        encoder = self.recogniser.encoder
        sides, _ = spoken_sides(recording, prompts=self.prompts)
        parties = find_parties(sides, self.recogniser.turn_encoder)
        heard = [
            (p, p.voiceprint(encoder)) for p in parties if p.speech.seconds >= MIN_VOICE_SECONDS
        ]
        return [pair for pair in heard if not (self.agents and self.agents.matching(pair[1]))]

    def customer(self, recording: Recording, *, own_channel: bool) -> Recording | Doubt:
        """The call with all but the customer's speech silenced.

        Without agents, or on the customer's `own_channel`, all speech but the prompts is theirs.
        """
        if self.agents is None and self.prompts is None:
            return recording
        encoder = self.recogniser.encoder
        sides, _ = spoken_sides(recording, prompts=self.prompts)
        if self.agents is None or sides[0].speech.seconds < MIN_SPEECH_SECONDS:
            return _only(recording, sides)
        if own_channel:
            wrong = self.agents.matching(sides[0].voiceprint(encoder))
            return Doubt.ONLY_AGENTS if wrong else _only(recording, sides)
        fewest = 1 if len(sides) > 1 else 2
        parties = find_parties(sides, self.recogniser.turn_encoder, fewest=fewest)
        found = self.agents.customer_among([party.voiceprint(encoder) for party in parties])
        return found if isinstance(found, Doubt) else _only(recording, [parties[found]])


def _only(recording: Recording, parties: list[Party]) -> Recording:
    """Keep one side for each party, with its own speech where it was said."""
    sides = []
    for party in parties:
        samples = recording.sides[party.channel - 1] if party.channel else recording.mono()
        kept = np.zeros(len(samples) // CHUNK_SAMPLES + 1, bool)
        kept[party.speech.chunks] = True
        sides.append(samples * np.repeat(kept, CHUNK_SAMPLES)[: len(samples)])
    return Recording(tuple(sides))
