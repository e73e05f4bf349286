"""A language of challenges: one folder with its words, their sounds and the network to hear them.

docs/models/words.md describes the files.
"""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from bonavox._common.arrays import Floats
from bonavox._common.networks import WEIGHTS, Network, check_shipped
from bonavox._common.prompts import DEFAULT_LANGUAGE
from bonavox.audio import SAMPLE_RATE
from bonavox.challenge.alignment import Pronunciation
from bonavox.errors import ModelError
from bonavox.features.filterbank import kaldi_fbank

LANGUAGES = WEIGHTS / "languages"
NETWORK = "network.onnx"
# With fewer, one recording of someone reading the list aloud answers every prompt.
MIN_WORDS = 1000
_RIVALS = 350


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Limits(_Table):
    """What an answer may get wrong. A shortfall is log-likelihood below the best free reading."""

    rivals_ahead: float = Field(gt=0, lt=1)
    """The share of the list that may fit a word's place better than the word does."""
    phone_shortfall: PositiveFloat
    """The shortfall of a prompt of words, for each of its phones."""
    digit_shortfall: PositiveFloat
    """The shortfall that any one digit may cause."""
    digits_shortfall: PositiveFloat
    """The shortfall of a whole prompt of digits."""


class Description(_Table):
    """The content of `language.json`."""

    phones: list[str] = Field(min_length=2)
    """In the order of the network's outputs, after its blank."""
    digits: list[Annotated[list[str], Field(min_length=1)]] = Field(min_length=10, max_length=10)
    """The words for 0 to 9."""
    limits: Limits


class Language:
    """Each file but `language.json` is read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            described = Description.model_validate_json(self._read("language.json"))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ModelError(
                f"{folder / 'language.json'} is not valid. {'; '.join(problems)}."
            ) from None
        self.phones, self.limits = ["", *described.phones], described.limits
        self.digits = {str(digit): names for digit, names in enumerate(described.digits)}

    @cached_property
    def words(self) -> list[str]:
        """The words that prompts are drawn from."""
        words = list(dict.fromkeys(self._read("words.list").lower().split()))
        if len(words) < MIN_WORDS:
            raise ModelError(
                f"{self.folder / 'words.list'} has {len(words)} different words. "
                f"It needs {MIN_WORDS}, or answers could be spliced."
            )
        for word in words:
            self.pronunciations(word)
        return words

    @cached_property
    def rivals(self) -> list[Pronunciation]:
        """An even sample of the words, against which each word of an answer is ranked."""
        sample = self.words[:: len(self.words) // _RIVALS]
        return [way for word in sample for way in self.pronunciations(word)]

    def knows(self, word: str) -> bool:
        return word in self._lexicon or word in self.digits

    def pronunciations(self, word: str) -> list[Pronunciation]:
        """List the ways to say a word or a digit, each as columns of `hear`."""
        return [way for name in self.digits.get(word, [word]) for way in self._look_up(name)]

    def hear(self, samples: Floats) -> Floats:
        """Turn 16 kHz speech into [frames, phones] log probabilities, at 50 frames a second."""
        if not len(bank := kaldi_fbank(samples, SAMPLE_RATE)):
            return np.zeros((0, len(self.phones)), np.float32)
        (heard,) = self._network.run({"fbank": bank[np.newaxis]}, outputs=1)
        if heard.shape != (1, (len(bank) + 1) // 2, len(self.phones)):
            raise ModelError(
                f"{self._network.path} must score the blank and {len(self.phones) - 1} phones, "
                "50 times a second."
            )
        return heard.reshape(-1, len(self.phones))

    @cached_property
    def _network(self) -> Network:
        return Network(self.folder / NETWORK)

    @cached_property
    def _lexicon(self) -> dict[str, str]:
        entries = (line.split(maxsplit=1) for line in self._read("lexicon.dict").splitlines())
        return {entry[0].lower(): entry[1] for entry in entries if entry[1:]}

    def _look_up(self, word: str) -> list[Pronunciation]:
        if word not in self._lexicon:
            raise ModelError(f"{self.folder / 'lexicon.dict'} lacks the word {word!r}.")
        spellings = [self._lexicon[word]]
        while further := self._lexicon.get(f"{word}({len(spellings) + 1})"):
            spellings.append(further)
        try:
            return [list(map(self.phones.index, spelling.split())) for spelling in spellings]
        except ValueError:
            raise ModelError(
                f"{self.folder / 'lexicon.dict'} spells {word!r} with a phone that "
                "language.json does not list."
            ) from None

    def _read(self, name: str) -> str:
        path = check_shipped(self.folder / name)
        try:
            return path.read_text("utf-8-sig")
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise ModelError(f"{path} is not text in UTF-8.") from None


@cache
def load_language(name: str = DEFAULT_LANGUAGE) -> Language:
    """Load a shipped language by its code, or another from the path of its folder."""
    shipped = sorted(folder.name for folder in LANGUAGES.glob("*"))
    folder = LANGUAGES / name.lower() if name.lower() in shipped else Path(name).expanduser()
    if not folder.is_dir():
        raise ModelError(
            f"The language {name!r} is no folder, and is not shipped. "
            f"These are: {', '.join(shipped)}."
        )
    return Language(folder.absolute())
