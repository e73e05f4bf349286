"""The first layers of wav2vec 2.0, with their published weights."""

from functools import reduce

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from bonavox.lab.hub import download

_HEAD_SIZE = 64


def _published(repository: str, prefix: str) -> dict[str, Tensor]:
    weights = load_file(download(repository, "model.safetensors", repository))
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items()}


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj, self.k_proj = nn.Linear(width, width), nn.Linear(width, width)
        self.v_proj, self.out_proj = nn.Linear(width, width), nn.Linear(width, width)
        self.heads = width // _HEAD_SIZE

    def forward(self, hidden: Tensor) -> Tensor:
        query, key, value = (
            project(hidden).reshape(hidden.shape[0], -1, self.heads, _HEAD_SIZE).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        attended = torch.softmax(query @ key.transpose(2, 3) * _HEAD_SIZE**-0.5, 3) @ value
        mixed: Tensor = self.out_proj(attended.transpose(1, 2).flatten(2))
        return mixed


class _Wav2Vec2Layer(nn.Module):
    """Parts are named as in the checkpoint."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = _Attention(width)
        self.intermediate_dense = nn.Linear(width, 4 * width)
        self.output_dense = nn.Linear(4 * width, width)
        self.layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = self.layer_norm(hidden + self.attention(hidden))
        change = self.output_dense(functional.gelu(self.intermediate_dense(hidden)))
        normed: Tensor = self.final_layer_norm(hidden + change)
        return normed


class StridedConvolution(nn.Module):
    """A convolution as one matrix product, which ONNX Runtime can run fast in eight bits."""

    def __init__(self, kernel: Tensor, stride: int) -> None:
        super().__init__()
        self.taps, self.stride = kernel.shape[2], stride
        self.weight = nn.Parameter(kernel.transpose(1, 2).flatten(1).clone(), requires_grad=False)

    def patches(self, hidden: Tensor) -> Tensor:
        count = (hidden.shape[1] - self.taps) // self.stride + 1
        rows = torch.arange(count)[:, None] * self.stride + torch.arange(self.taps)
        patches = hidden.index_select(1, rows.flatten().to(hidden.device))
        return patches.reshape(hidden.shape[0], count, -1)

    def forward(self, hidden: Tensor) -> Tensor:
        """[batch, time, channels], in and out."""
        return functional.linear(self.patches(hidden), self.weight)


class _GroupedProducts(nn.Module):
    """The positions' long convolution, exactly, as one matrix product for each group of channels.

    Sixteen neighbouring frames go in side by side, and the eight outputs are shifted and added.
    """

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.bias = convolution.bias
        kernels = convolution.weight.reshape(16, 48, 48, 8, 16).permute(0, 3, 1, 4, 2)
        self.kernels = nn.ParameterList(kernel.reshape(8 * 48, 16 * 48) for kernel in kernels)

    def forward(self, hidden: Tensor) -> Tensor:
        """[batch, channels, time], in and out."""
        batch, _, count = hidden.shape
        groups = functional.pad(hidden, (15, 15)).reshape(batch, 16, 48, -1).transpose(2, 3)
        near = torch.cat([groups[:, :, tap : tap + count + 15] for tap in range(16)], 3)
        parts = [functional.linear(near[:, at], kernel) for at, kernel in enumerate(self.kernels)]
        far = functional.pad(torch.stack(parts, 2), (0, 0, 0, 0, 49, 48))
        shifted = (far[:, 16 * at : 16 * at + count, :, 48 * at : 48 * at + 48] for at in range(8))
        assert self.bias is not None
        return (reduce(torch.add, shifted).flatten(2) + self.bias).transpose(1, 2)


class Wav2Vec2Stem(nn.Module):
    """Everything below the transformer layers stays frozen: it is most of the work."""

    view = "waveform"

    def __init__(self, repository: str, depth: int) -> None:
        super().__init__()
        published = _published(repository, "wav2vec2.")
        first, *rest = (
            published[f"feature_extractor.conv_layers.{n}.conv.weight"] for n in range(7)
        )
        self.first_kernel = nn.Buffer(first[:, 0].T.clone())
        self.convolutions = nn.ModuleList(StridedConvolution(kernel, 2) for kernel in rest)
        self.first_norm, self.feature_norm = nn.LayerNorm(512), nn.LayerNorm(512)
        self.projection, self.input_norm = nn.Linear(512, 768), nn.LayerNorm(768)
        self.positions = nn.Conv1d(768, 768, 128, padding=64, groups=16)
        prefix = "encoder.pos_conv_embed.conv"
        direction = published[f"{prefix}.weight_v"]
        scale = published[f"{prefix}.weight_g"] / direction.norm(dim=(0, 1), keepdim=True)
        published[f"{prefix}.weight"] = direction * scale
        self.layers = nn.ModuleList(_Wav2Vec2Layer(768) for _ in range(depth))
        published = {name.replace("feed_forward.", ""): value for name, value in published.items()}
        for module, name in (
            (self.first_norm, "feature_extractor.conv_layers.0.layer_norm"),
            (self.feature_norm, "feature_projection.layer_norm"),
            (self.projection, "feature_projection.projection"),
            (self.positions, prefix),
            (self.input_norm, "encoder.layer_norm"),
            (self.layers, "encoder.layers"),
        ):
            module.load_state_dict({key: published[f"{name}.{key}"] for key in module.state_dict()})
            module.requires_grad_(module is self.layers)
        self.outputs = 512 + depth * 768

    @torch.no_grad()
    def quicken_positions(self) -> None:
        """For export. The result is the same."""
        self.add_module("positions", _GroupedProducts(self.positions))

    def _first_layer(self, waveform: Tensor) -> Tensor:
        """Each channel is normalised over time, which folds into a kernel for each example."""
        with torch.autocast(waveform.device.type, enabled=False):
            fives = waveform[:, : waveform.shape[1] // 5 * 5].reshape(waveform.shape[0], -1, 5)
            patches = torch.cat([fives[:, :-1], fives[:, 1:]], 2) / waveform.std(1)[:, None, None]
            patches = patches - patches.mean(1, keepdim=True)
            covariance = patches.transpose(1, 2) @ patches / patches.shape[1]
            variance = (covariance @ self.first_kernel * self.first_kernel).sum(1, keepdim=True)
            kernel = self.first_kernel * self.first_norm.weight / (variance.relu() + 1e-5).sqrt()
            # In full precision, since high-pass kernels cancel most of the signal.
            filtered = torch.baddbmm(self.first_norm.bias, patches, kernel)
        low = torch.is_autocast_enabled(waveform.device.type)
        return functional.gelu(filtered.bfloat16() if low else filtered)

    def convolve(self, waveform: Tensor, *, depth: int = 6) -> Tensor:
        """[batch, time, channels] after that many of the strided convolutions."""
        hidden = self._first_layer(waveform)
        for convolution in self.convolutions[:depth]:
            hidden = functional.gelu(convolution(hidden))
        return hidden

    def forward(self, waveform: Tensor) -> Tensor:
        """[batch, 50 frames a second, outputs]: the convolutions' output and every layer's."""
        # One example at a time stays in the processor's cache.
        parts = torch.split(waveform, 1) if waveform.is_cpu and self.training else [waveform]
        features = self.feature_norm(torch.cat([self.convolve(part) for part in parts]))
        hidden = self.projection(features)
        context = self.positions(hidden.transpose(1, 2))[:, :, : hidden.shape[1]].transpose(1, 2)
        hidden = self.input_norm(hidden + functional.gelu(context))
        outputs = [features]
        for layer in self.layers:
            hidden = layer(hidden)
            outputs.append(hidden)
        return torch.cat(outputs, 2)
