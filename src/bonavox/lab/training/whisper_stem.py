"""The first layers of Whisper-tiny's encoder (OpenAI, MIT licence), fed with our filter bank."""

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from bonavox.audio import SAMPLE_RATE
from bonavox.features.filterbank import kaldi_fbank
from bonavox.lab.hub import download
from bonavox.lab.training.mel_scales import kaldi_centres, slaney_edges

WIDTH = 384
_REPOSITORY = "openai/whisper-tiny"
_HEADS, _BANDS = 6, 80
_MAX_TRAINING_OFFSET = 400
# What Whisper's own filter bank gives in every band for white noise of variance one.
_WHITE_NOISE_POWER = 3.75


class _Layer(nn.Module):
    """The attributes are named as in the checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        self.self_attn = nn.ModuleDict(
            {f"{x}_proj": nn.Linear(WIDTH, WIDTH, bias=x != "k") for x in ("q", "k", "v", "out")}
        )
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        normal = self.self_attn_layer_norm(hidden)
        query, key, value = (
            self.self_attn[f"{x}_proj"](normal)
            .reshape(hidden.shape[0], hidden.shape[1], _HEADS, WIDTH // _HEADS)
            .transpose(1, 2)
            for x in "qkv"
        )
        # Spelled out, since PyTorch's fused attention is slow in bfloat16 on a CPU.
        heard = (query * (WIDTH // _HEADS) ** -0.5 @ key.transpose(2, 3)).softmax(3) @ value
        hidden = hidden + self.self_attn["out_proj"](heard.transpose(1, 2).flatten(2))
        return torch.add(hidden, self.fc2(functional.gelu(self.fc1(self.final_layer_norm(hidden)))))


class WhisperStem(nn.Module):
    """[batch, frames, 80] Kaldi filter banks to each layer's [batch, frames / 2, 384]."""

    bands: Tensor
    levels: Tensor
    positions: Tensor

    def __init__(self, layers: int, *, max_seconds: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(_BANDS, WIDTH, 3, 1, 1)
        self.conv2 = nn.Conv1d(WIDTH, WIDTH, 3, 2, 1)
        self.layers = nn.ModuleList(_Layer() for _ in range(layers))
        with safe_open(download(_REPOSITORY, "model.safetensors", _REPOSITORY), "pt") as weights:
            self.load_state_dict(
                {name: weights.get_tensor(f"model.encoder.{name}") for name in self.state_dict()}
            )
            positions = weights.get_tensor("model.encoder.embed_positions.weight")
        self.register_buffer("positions", positions[: 50 * max_seconds + 1].clone())
        bands, levels = _band_conversion()
        self.register_buffer("bands", bands)
        self.register_buffer("levels", levels)

    def forward(self, fbank: Tensor) -> list[Tensor]:
        with torch.autocast(fbank.device.type, enabled=False):
            mel = ((fbank @ self.bands + self.levels) / np.log(10)).clamp(min=-7) / 4 + 1
        hidden = functional.gelu(self.conv2(functional.gelu(self.conv1(mel.transpose(1, 2)))))
        # Training crops are short, so they are moved about to meet the later positions too.
        first = int(torch.randint(_MAX_TRAINING_OFFSET, ())) if self.training else 0
        hidden = hidden.transpose(1, 2) + self.positions[first : first + hidden.shape[2]]
        outputs = []
        for layer in self.layers:
            hidden = layer(hidden)
            outputs.append(hidden)
        return outputs


def _band_conversion() -> tuple[Tensor, Tensor]:
    """Interpolate Kaldi's bands at the centres of Whisper's, and match their levels."""
    kaldi, whisper = kaldi_centres(), slaney_edges(_BANDS)[1:-1]
    bands = np.array([np.interp(whisper, kaldi, one_band) for one_band in np.eye(_BANDS)])
    noise = np.random.default_rng(0).standard_normal(20 * SAMPLE_RATE)
    white = np.log(np.exp(kaldi_fbank(noise, SAMPLE_RATE)).mean(axis=0))
    levels = np.log(_WHITE_NOISE_POWER) - white @ bands
    return torch.from_numpy(bands).float(), torch.from_numpy(levels).float()
