"""Back ends. A user's own derives from `Countermeasure` or `Verifier`."""

from bonavox.lab.backends.base import Countermeasure, Matcher, Training, Verifier

_HOMES = {
    "classifiers": {"score": "Score", "logistic": "Logistic", "svm": "Svm"},
    "generative": {"gmm": "TwoGmms", "hmm": "TwoHmms", "likelihood_difference": "LikelihoodChange"},
    "networks": {
        "frame_network": "FrameNetwork",
        "temporal_cnn": "TemporalCnn",
        "subband_cnn": "SubbandCnn",
        "pooling_head": "PoolingHead",
    },
    "lcnn": {"lcnn": "Lcnn"},
    "aasist": {"aasist": "Aasist"},
    "adaptation": {"gmm_ubm": "GmmUbm", "hmm_ubm": "HmmUbm", "isv": "Isv"},
    "vectors": {"cosine": "Cosine", "plda": "PldaVerifier", "joint_plda": "JointPlda"},
}
BACK_ENDS = {
    name: f"{__name__}.{module}:{kind}"
    for module, kinds in _HOMES.items()
    for name, kind in kinds.items()
}

__all__ = ["BACK_ENDS", "Countermeasure", "Matcher", "Training", "Verifier"]
