"""Pairs the words of other languages with their nearest English ones, for the scan crate."""

# Only training needs the packages in requirements.txt, so the linters may run without them.
# mypy: disable-error-code="import-not-found"

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from benchmarks.poisoning.dev.corpus import HERE, NETWORK, english_words, read
from benchmarks.poisoning.dev.distil import Array, encode_all, unit

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SPACED, UNSPACED = "a-zß-öø-ɏа-џ", "ぁ-ヺー一-鿿가-힣"
# Below this cosine, a piece is a fragment or a name.
MIN_LIKENESS = 0.6
# Among near-equals, the word that tools use is the likelier meaning.
USAGE_BONUS = 0.012
MIN_USES = 3
# A word that is nearest to more than this many is where the model puts what it does not know.
MOST_A_GLOSS = 400


class Encoder:
    def __init__(self) -> None:
        tokenizer = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
        self.pieces = {
            piece: (index, score) for index, (piece, score) in enumerate(tokenizer["model"]["vocab"])
        }

    def split(self, word: str) -> list[int]:
        """The likeliest row of pieces that spells a word."""
        text = f"▁{word}"
        best: list[tuple[float, list[int]]] = [(0.0, [])]
        for end in range(1, len(text) + 1):
            rows = [(best[-1][0] - 100, [*best[-1][1], self.pieces["<unk>"][0]])]
            for start, (sum_so_far, row) in enumerate(best):
                if piece := self.pieces.get(text[start:end]):
                    rows.append((sum_so_far + piece[1], [*row, piece[0]]))
            best.append(max(rows))
        return [self.pieces["<s>"][0], *best[-1][1], self.pieces["</s>"][0]]

    def meanings(self, words: list[str]) -> Array:
        model = load_file(hf_hub_download(MODEL, "model.safetensors"))
        return unit(encode_all(model, [self.split(word) for word in words]))


def foreign_words(encoder: Encoder, english: list[str]) -> list[str]:
    """The model's pieces that can be whole words, and the words of the examples."""
    shape = re.compile(f"▁([{SPACED}]{{2,}})|▁?([{UNSPACED}]+)")
    words = {found[1] or found[2] for piece in encoder.pieces if (found := shape.fullmatch(piece.lower()))}
    examples = " ".join(row["text"] for row in read("foreign")).lower()
    return sorted({*words, *re.findall(rf"\b[{SPACED}]{{2,}}\b", examples)} - set(english))


def nearest(foreign: Array, english: Array, usage: Counter[str], words: list[str]) -> list[str]:
    """A word for each row of `foreign`, or an empty string."""
    # Some words are near to everything, and so say nothing by being near.
    crowding = np.concatenate(
        [np.partition(rows @ foreign[::4].T, -10)[:, -10:].mean(1) for rows in np.array_split(english, 20)]
    )
    bonus = USAGE_BONUS * np.log1p([usage[word] for word in words]) - crowding / 2
    found = []
    for rows in np.array_split(foreign, 100):
        likeness = rows @ english.T
        for row, index in zip(likeness, (likeness + bonus).argmax(1), strict=True):
            found.append(words[index] if row[index] >= MIN_LIKENESS else "")
    counts = Counter(found)
    return [word if counts[word] <= MOST_A_GLOSS else "" for word in found]


def corrected(pairs: dict[str, str]) -> dict[str, str]:
    """The model is poor at small words and imperatives, so a glossary has the last word on those."""
    entries = (line.split(": ") for line in (HERE / "glossary.txt").read_text("utf-8").splitlines())
    glossary = {word: gloss for gloss, words in entries for word in words.split()}
    # A Cyrillic entry of some length is a stem, which a listed form must not shadow.
    stems = tuple(word for word in glossary if re.fullmatch(r"[\u0430-\u045f]{6,}", word))
    return {word: gloss for word, gloss in pairs.items() if not word.startswith(stems)} | glossary


def main() -> None:
    encoder, usage = Encoder(), english_words()
    english = (NETWORK / "words.txt").read_text().split()
    foreign = foreign_words(encoder, english)
    # The words of tools are enough to say what a tool says.
    targets = [word for word in english if usage[word] >= MIN_USES and len(word) > 2]
    glosses = nearest(encoder.meanings(foreign), encoder.meanings(targets), usage, targets)
    pairs = corrected(dict(zip(foreign, glosses, strict=True)))
    lines = [f"{word} {gloss}\n" for word, gloss in sorted(pairs.items()) if gloss]
    (NETWORK / "glosses.txt").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
