"""Front ends, as pure functions from `(samples, sample_rate)` to frames by coefficients.

One that describes a whole utterance gives a single frame.
"""

from bonavox.features.cepstra import lfcc, mfcc
from bonavox.features.constant_q import constant_q_spectrum, cqcc
from bonavox.features.fingerprint import peak_pairs
from bonavox.features.likelihood import likelihood_difference
from bonavox.features.magnitude import log_magnitude, residual_log_magnitude
from bonavox.features.modulation import magnitude_modulation, phase_modulation
from bonavox.features.phase import (
    baseband_phase_difference,
    group_delay,
    instantaneous_frequency,
    mgdcc,
    modified_group_delay,
)
from bonavox.features.pitch import pitch_pattern
from bonavox.features.replay_marks import replay_channel
from bonavox.features.shortcuts import shortcut_cues
from bonavox.features.texture import binary_patterns

__all__ = [
    "baseband_phase_difference",
    "binary_patterns",
    "constant_q_spectrum",
    "cqcc",
    "group_delay",
    "instantaneous_frequency",
    "lfcc",
    "likelihood_difference",
    "log_magnitude",
    "magnitude_modulation",
    "mfcc",
    "mgdcc",
    "modified_group_delay",
    "peak_pairs",
    "phase_modulation",
    "pitch_pattern",
    "replay_channel",
    "residual_log_magnitude",
    "shortcut_cues",
]
