"""Writes a Whisper model from Hugging Face in whisper.cpp's format: whisper_to_ggml.py FOLDER OUTPUT."""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC = 0x67676D6C
SIZES = [
    "vocab_size",
    "max_source_positions",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "max_target_positions",
    "d_model",
    "decoder_attention_heads",
    "decoder_layers",
    "num_mel_bins",
]
# From Hugging Face's names to whisper.cpp's. They are applied in order.
RENAMES = [
    ("model.", ""),
    (".layers.", ".blocks."),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
]


def integers(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def tokens(vocabulary: dict[str, int]) -> list[bytes]:
    """The bytes of each token. The vocabulary writes a byte that is not printable as a character from 256 up."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}
    return [bytes(byte_of[letter] for letter in token) for token in sorted(vocabulary, key=vocabulary.__getitem__)]


def tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Reads a safetensors file of 32-bit floats."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name.startswith("model."):
            first, end = entry["data_offsets"]
            yield name, np.frombuffer(data[start + first : start + end], np.float32).reshape(entry["shape"])


def encoded(name: str, tensor: NDArray[np.float32]) -> bytes:
    for old, new in RENAMES:
        name = name.replace(old, new)
    is_half = tensor.ndim > 1 and "positional" not in name
    shape = (*tensor.shape, 1) if ".conv" in name and tensor.ndim == 1 else tensor.shape
    header = integers(len(shape), len(name), is_half, *reversed(shape)) + name.encode()
    return header + tensor.astype(np.float16 if is_half else np.float32).tobytes()


def convert(folder: Path) -> Iterator[bytes]:
    config = read_json(folder / "config.json")
    has_halves = 1
    yield integers(MAGIC, *(config[size] for size in SIZES), has_halves)
    filters = np.array(read_json(folder / "preprocessor_config.json")["mel_filters"], np.float32)
    yield integers(*filters.shape) + filters.tobytes()
    vocabulary = tokens(read_json(folder / "vocab.json"))
    yield integers(len(vocabulary)) + b"".join(integers(len(token)) + token for token in vocabulary)
    yield from (encoded(name, tensor) for name, tensor in tensors(folder / "model.safetensors"))


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(b"".join(convert(Path(sys.argv[1]))))
