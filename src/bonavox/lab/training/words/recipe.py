"""The stages that build the word check's network."""

import re
from collections.abc import Iterator

import torch
from pydantic import Field, PositiveFloat, PositiveInt

from bonavox.challenge.language import LANGUAGES, NETWORK, load_language
from bonavox.errors import InputError
from bonavox.lab.data.speech import SpeechCache
from bonavox.lab.training.recipe import RecipeSettings, Workspace
from bonavox.lab.training.whisper import WhisperEncoder
from bonavox.lab.training.words.network import WordNetwork, export_network, train
from bonavox.lab.training.words.rows import Rows
from bonavox.lab.training.words.transcripts import transcripts


class Speech(RecipeSettings):
    manifests: list[str] = Field(min_length=1)
    corpora: list[str] = Field(min_length=1)
    """Only the clips of these corpora are used."""
    recogniser: str
    words_in_paths: dict[str, re.Pattern[str]] = Field(default_factory=dict)
    """For each corpus that names its files after what they say, a pattern that finds it."""


class Training(RecipeSettings):
    acoustics: list[str]
    model: str
    layers: PositiveInt
    steps: PositiveInt
    seconds_per_batch: PositiveInt
    learning_rate: PositiveFloat


class Settings(RecipeSettings):
    language: str
    """A shipped language, or a folder with its `language.json` and `lexicon.dict`."""
    speech: Speech
    training: Training


def build(settings: Settings, workspace: Workspace) -> Iterator[str]:
    wanted, training = settings.speech, settings.training
    language = load_language(settings.language)
    clips = [clip for clip in workspace.clips(*wanted.manifests) if clip.corpus in wanted.corpora]
    if absent := set(wanted.corpora) - {clip.corpus for clip in clips}:
        raise InputError(f"The manifests have no clip of {', '.join(sorted(absent))}.")
    speech = SpeechCache.from_files(clips, workspace.root, workspace.work)
    given = [clip.text for clip in clips]
    saved = workspace.folder("transcripts", speech.digest, given, wanted) / "transcripts.txt"
    texts = transcripts(speech, wanted.words_in_paths, wanted.recogniser, saved)
    yield "transcripts"

    acoustics = workspace.acoustics(*training.acoustics)
    inputs = speech.digest, texts, language.phones, acoustics.digest, training
    folder = workspace.folder("words", *inputs)
    torch.manual_seed(0)
    encoder = WhisperEncoder.published(training.model, training.layers)
    network = WordNetwork(encoder, len(language.phones))
    train(
        network,
        Rows(speech, texts, language, acoustics),
        steps=training.steps,
        seconds=training.seconds_per_batch,
        rate=training.learning_rate,
        checkpoint=folder / "resume.pt",
    )
    yield "train"

    target = workspace.output / LANGUAGES.name / language.folder.name / NETWORK
    target.parent.mkdir(parents=True, exist_ok=True)
    export_network(network, draft := target.with_suffix(".part"))
    draft.replace(target)
    yield "export"
