"""Distils word vectors from all-MiniLM-L6-v2 (Apache-2.0), and writes them into the scan crate."""

# Only training needs the packages in requirements.txt, so the linters may run without them.
# mypy: disable-error-code="import-not-found"

import re
from pathlib import Path
from typing import TypeAlias

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

from benchmarks.poisoning.dev.corpus import NETWORK, english_words

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HEADS = 12
COMMON_WORDS = 17_000
WIDTH = 64

Array: TypeAlias = NDArray[np.float32]


def encode(model: dict[str, Array], pieces: NDArray[np.int64]) -> Array:
    """The model's embedding of each row of word pieces."""

    def dense(name: str, x: Array) -> Array:
        flat = x.reshape(-1, x.shape[-1]) @ model[f"{name}.weight"].T + model[f"{name}.bias"]
        return np.asarray(flat.reshape(*x.shape[:-1], -1))

    def norm(name: str, x: Array) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return np.asarray(x * model[f"{name}.LayerNorm.weight"] + model[f"{name}.LayerNorm.bias"])

    count, length = pieces.shape
    x = model["embeddings.word_embeddings.weight"][pieces]
    x = x + model["embeddings.position_embeddings.weight"][:length]
    x = norm("embeddings", x + model["embeddings.token_type_embeddings.weight"][0])
    layers = sum(name.endswith("attention.self.query.bias") for name in model)
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", x).reshape(count, length, HEADS, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        heard = (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(1, 2).reshape(x.shape)
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", heard))
        wide = dense(f"{layer}.intermediate.dense", x)
        wide = wide * (1 + np.tanh(0.79788456 * (wide + 0.044715 * wide * wide * wide))) / 2
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    return np.asarray(x.mean(1))


def encode_all(model: dict[str, Array], pieces: list[list[int]]) -> Array:
    """The same for rows of any lengths."""
    found = np.zeros((len(pieces), model["embeddings.LayerNorm.bias"].size), np.float32)
    for length in set(map(len, pieces)):
        alike = [index for index, row in enumerate(pieces) if len(row) == length]
        for batch in (alike[start : start + 256] for start in range(0, len(alike), 256)):
            found[batch] = encode(model, np.array([pieces[index] for index in batch]))
    return found


def unit(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def word_pieces(word: str, ids: dict[str, int], mark: str = "") -> list[int]:
    """The longest known start of a word, and so on with the rest. Every letter is known."""
    if not word:
        return []
    end = max(end for end in range(1, len(word) + 1) if mark + word[:end] in ids)
    return [ids[mark + word[:end]], *word_pieces(word[end:], ids, "##")]


def meanings(words: list[str], ids: dict[str, int]) -> Array:
    """Each word embedded as a text, for its topic, and as bare pieces, for its form."""
    model = load_file(hf_hub_download(MODEL, "model.safetensors"))
    pieces = [[ids["[CLS]"], *word_pieces(word, ids), ids["[SEP]"]] for word in words]
    table = model["embeddings.word_embeddings.weight"]
    forms = np.stack([table[row[1:-1]].mean(0) for row in pieces])
    return np.hstack([unit(encode_all(model, pieces)), unit(forms)])


def main() -> None:
    vocabulary = Path(hf_hub_download(MODEL, "vocab.txt")).read_text("utf-8").split("\n")
    common = [piece for piece in vocabulary if re.fullmatch("[a-z]+", piece)][:COMMON_WORDS]
    counts = english_words()
    words = sorted({*common, *counts})
    vectors = meanings(words, {piece: index for index, piece in enumerate(vocabulary)})
    # The few dimensions go to what tells apart the words of tools, not places and surnames.
    weights = np.array([0.05 + np.log1p(counts[word]) for word in words], np.float32)
    vectors -= np.average(vectors, axis=0, weights=weights)
    spreads, axes = np.linalg.eigh((vectors.T * weights) @ vectors)
    reduced = unit(vectors @ axes[:, -WIDTH:] / spreads[-WIDTH:] ** 0.25)
    (NETWORK / "words.txt").write_text("".join(f"{word}\n" for word in words))
    (NETWORK / "vectors.bin").write_bytes(np.round(reduced * 127).astype(np.int8).tobytes())


if __name__ == "__main__":
    main()
