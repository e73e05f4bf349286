"""Name what a challenge can ask for, without loading NumPy or a model."""

from typing import Literal

PromptKind = Literal["words", "digits"]
DEFAULT_LANGUAGE = "en"
