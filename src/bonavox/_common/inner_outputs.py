"""Make an ONNX model give the values of inner layers too, without the `onnx` package.

A model is a protocol buffer, and two of those that are joined read as one. So an output is added by
appending a model that holds nothing else. Layers are known by their kind and place, since their
names depend on who exported the model.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The numbers of fields in onnx.proto.
_MODEL_GRAPH, _GRAPH_NODE, _GRAPH_OUTPUT, _VALUE_NAME = 7, 1, 12, 1
_NODE_OUTPUT, _NODE_OPERATOR = 2, 4
_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}


class Layer(NamedTuple):
    operator: str
    from_end: int = 1
    """Which of the model's nodes with that operator; 1 is the last."""


def with_inner_outputs(model: bytes, layers: Sequence[Layer]) -> bytes:
    """Add the first output of each layer after the model's own outputs."""
    graph = next(_fields(memoryview(model), _MODEL_GRAPH))
    nodes = list(_fields(graph, _GRAPH_NODE))
    outputs = (_field(_VALUE_NAME, _output_name(nodes, layer)) for layer in layers)
    return model + _field(_MODEL_GRAPH, b"".join(_field(_GRAPH_OUTPUT, one) for one in outputs))


def _output_name(nodes: Sequence[memoryview], layer: Layer) -> bytes:
    passed = 0
    for node in reversed(nodes):
        passed += next(_fields(node, _NODE_OPERATOR)) == layer.operator.encode()
        if passed == layer.from_end:
            return bytes(next(_fields(node, _NODE_OUTPUT)))
    raise ValueError(f"it has fewer than {layer.from_end} layers of the kind {layer.operator}")


def _fields(message: memoryview, number: int) -> Iterator[memoryview]:
    """The content of each field of that number."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == _VARINT:
            _, at = _varint(message, at)
            continue
        size, at = _varint(message, at) if key & 7 == _SIZED else (_FIXED_BYTES[key & 7], at)
        if key >> 3 == number:
            yield message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """The number that starts there, and where it ends."""
    value = shift = 0
    while True:
        value |= (message[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if message[at - 1] < 128:
            return value, at


def _field(number: int, content: bytes) -> bytes:
    size, head = len(content), [number << 3 | _SIZED]
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content
