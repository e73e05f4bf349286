"""The speaker check and watchlists. BONAVOX_ENCODER picks the encoder."""

import tempfile
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
from common import (
    arguments,
    each,
    equal_error,
    grouped,
    load,
    manifest,
    share,
    speech_table,
    targets,
)

from bonavox import Authenticator, Settings
from bonavox.audio import SAMPLE_RATE
from bonavox.authenticator.demo import throwaway_settings
from bonavox.evidence.examiner import Examiner
from bonavox.lab.data.codecs import MU_LAW
from bonavox.policy.decisions import cannot_judge
from bonavox.policy.redaction import NOBODY

examiner = Examiner(Settings())


def examine(samples):
    return examiner.examine((samples, SAMPLE_RATE), genuineness=False)


def speaker_check(title, enrollments, probes, enroll_channel, probe_channel):
    """The speaker check alone, every enrollment against every probe that can be judged."""
    enrolled = {}
    for name, clips in grouped(enrollments, "speaker").items():
        voices = [e.voice for e in each(lambda row: examine(enroll_channel(load(row))), clips)]
        enrolled[name] = reduce(add, (voice.voiceprint for voice in voices if voice))
    examined = each(lambda row: examine(probe_channel(load(row))), probes)
    trials = [
        (
            name == row["speaker"],
            examiner.recogniser.scorer.match(voiceprint, found.voice.voiceprint),
        )
        for row, found in zip(probes, examined, strict=True)
        if cannot_judge(found) is None
        for name, voiceprint in enrolled.items()
    ]
    share(f"{title}, retries", [cannot_judge(found) is not None for found in examined])
    sides = [[match for same, match in trials if same is wanted] for wanted in (True, False)]
    equal_error(title, *([match.score for match in side] for side in sides))
    own, others = (np.array([match.score for match in side]) for side in sides)
    share(
        f"{title}, refused where 0.1 % of these strangers pass", own <= np.quantile(others, 0.999)
    )
    for name, side in zip(("targets", "strangers"), sides, strict=True):
        rate = examiner.settings.false_accept_rate
        share(f"{title}, {name} accepted", [match.margin(rate) >= 0 for match in side])


def domains(given):
    def same(samples):
        return samples

    enrollments = speech_table(given, "enroll.tsv")
    probes = targets(given)
    speaker_check("Clean", enrollments, probes, same, same)
    speaker_check("Probes in mu-law", enrollments, probes, same, MU_LAW)
    speaker_check("Both in mu-law", enrollments, probes, MU_LAW, MU_LAW)
    speakers = grouped(manifest(given, "speakers-test", "an4"), "speaker").values()
    enrollments = [row for clips in speakers for row in clips[:5]]
    speaker_check("AN4", enrollments, [row for clips in speakers for row in clips[5:]], same, same)


def watchlists(given):
    """Everyone else's speech against lists of growing length, through the real store."""
    enrollments, probes = grouped(speech_table(given, "enroll.tsv"), "speaker"), targets(given)
    heard = each(lambda row: examine(load(row)), probes)
    with (
        tempfile.TemporaryDirectory() as home,
        Authenticator(throwaway_settings(Path(home))) as auth,
    ):
        for size, (name, clips) in enumerate(enrollments.items(), 1):
            for row in clips:
                auth.watch("list", name, row["file"])
            if size in (1, 8, 32):
                with auth.claims() as claims:
                    hits = [
                        {hit.name for hit in claims.screen(e, NOBODY).watchlist_hits} for e in heard
                    ]
                pairs, listed = list(zip(probes, hits, strict=True)), list(enrollments)[:size]
                share(f"List of {size}, false hits", [bool(h - {r["speaker"]}) for r, h in pairs])
                share(
                    f"List of {size}, found",
                    [r["speaker"] in h for r, h in pairs if r["speaker"] in listed],
                )


if __name__ == "__main__":
    arguments(__doc__, domains, watchlists)
