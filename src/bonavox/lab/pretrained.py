"""Other people's speech models, from the Hugging Face hub or a folder: their layers, or scores."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from bonavox._common.arrays import Floats
from bonavox.audio import SAMPLE_RATE
from bonavox.errors import InputError, ModelError
from bonavox.evaluation.labels import Label, find_label
from bonavox.features.framing import even_parts
from bonavox.lab.training.loop import DEVICE

# Attention's cost grows with the square of the length, and Whisper hears 30 s at most.
_PART_SAMPLES = 20 * SAMPLE_RATE
_WHISPER_FRAME_SAMPLES = 320
_loading = threading.Lock()


@torch.no_grad()
def layer_frames(folder: Path, samples: Floats, layers: Sequence[int]) -> Floats:
    """These layers' outputs side by side, as [frames, values]. Layer 0 is the first's input."""
    with _loading:
        extractor, encoder = _encoder(folder, max(layers))
    parts = []
    for part in even_parts(len(samples), _PART_SAMPLES):
        states = encoder(_input(extractor, samples[part]), output_hidden_states=True).hidden_states
        # Whisper's input is padded.
        heard = (part.stop - part.start) // _WHISPER_FRAME_SAMPLES if _is_whisper(encoder) else None
        parts.append(torch.cat([states[layer][0, :heard] for layer in layers], 1).cpu().numpy())
    return np.concatenate(parts)


@torch.no_grad()
def classifier_score(folder: Path, samples: Floats) -> float:
    """The log odds that an audio classifier gives for genuine speech, averaged over long parts."""
    with _loading:
        extractor, classifier, genuine = _classifier(folder)
    odds = []
    for part in even_parts(len(samples), _PART_SAMPLES):
        logits = classifier(_input(extractor, samples[part])).logits[0].cpu()
        odds.append(float(logits[genuine].logsumexp(0) - logits[~genuine].logsumexp(0)))
    return float(np.mean(odds))


def _input(extractor: Any, samples: Floats) -> Any:
    made = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    return made[extractor.model_input_names[0]].to(DEVICE)


def _is_whisper(model: Any) -> bool:
    return bool(model.config.model_type == "whisper")


@lru_cache(maxsize=2)
def _encoder(folder: Path, deepest: int) -> tuple[Any, Any]:
    config = _read(transformers.AutoConfig.from_pretrained, folder)
    if deepest > (count := getattr(config, "num_hidden_layers", 0)):
        raise InputError(f"The model in {folder} has the layers 0 to {count}, and no {deepest}.")
    # One more is kept, since some models normalise the output of their last layer.
    config.num_hidden_layers = min(count, deepest + 1)
    extractor, model = _load(transformers.AutoModel, folder, config)
    return extractor, model.encoder if _is_whisper(model) else model


@lru_cache(maxsize=2)
def _classifier(folder: Path) -> tuple[Any, Any, torch.Tensor]:
    config = _read(transformers.AutoConfig.from_pretrained, folder)
    names = [name for _, name in sorted(config.id2label.items())]
    genuine = torch.tensor([find_label(name) is Label.BONAFIDE for name in names])
    if genuine.all() or not genuine.any():
        raise InputError(
            f"The classes of the model in {folder} are {', '.join(names[:5])}. A detector needs "
            "one that is named bonafide, genuine, real or human, and another. Name them in "
            "`id2label` of its config.json."
        )
    return *_load(transformers.AutoModelForAudioClassification, folder, config), genuine


def _load(kind: Any, folder: Path, config: Any) -> tuple[Any, Any]:
    extractor = _read(transformers.AutoFeatureExtractor.from_pretrained, folder)
    if extractor.sampling_rate != SAMPLE_RATE:
        raise InputError(f"The model in {folder} does not take audio at 16 kHz.")
    model, report = _read(
        kind.from_pretrained, folder, config=config, dtype=torch.float32, output_loading_info=True
    )
    # The library would fill them with random numbers. The mask's vector serves only in training.
    if missing := sorted(n for n in report["missing_keys"] if "masked_spec_embed" not in n):
        raise ModelError(f"The model in {folder} lacks weights, such as {missing[0]}.")
    return extractor, model.to(DEVICE).eval()


def _read(read: Callable[..., Any], folder: Path, **options: object) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return read(folder, trust_remote_code=False, **options)
    except Exception as error:  # The library raises its own errors, PyTorch's and safetensors'.
        cause = str(error).partition("\n")[0]
        raise ModelError(f"Cannot load the model in {folder}: {cause}") from None
