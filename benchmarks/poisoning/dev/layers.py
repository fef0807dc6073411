"""One network and its gradient. `network/layers.rs` in the scan crate is its twin for judging."""

# Only training needs the packages in requirements.txt, so the linters may run without them.
# mypy: disable-error-code="import-not-found"

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

VECTOR_WIDTH, TOKEN_WIDTH, SENTENCE_WIDTH = 64, 136, 64
NARROW, WIDE, HEAD = 64, 96, 32
INPUT_STEP, WEIGHT_STEP = 1 / 64, 1 / 4096
SHAPES = [(TOKEN_WIDTH, NARROW), (3 * NARROW, WIDE), (2 * WIDE + SENTENCE_WIDTH, HEAD), (HEAD, 1)]

Array: TypeAlias = NDArray[np.float32]


@dataclass
class Batch:
    """The sentences of several texts, end to end."""

    tokens: Array
    sentences: Array
    lengths: NDArray[np.int64]
    opens_text: NDArray[np.bool_]


def new_layers(random: np.random.Generator) -> list[Array]:
    """Each layer has a row for each input, and then the bias."""
    return [random.standard_normal((rows + 1, width), np.float32) / rows**0.5 for rows, width in SHAPES]


def shifted(rows: Array, by: int, edges: NDArray[np.bool_]) -> Array:
    moved = np.roll(rows, by, axis=0)
    moved[edges] = 0
    return moved


class Pass:
    """A run over a batch, with all that the gradient needs. `kept` scales the third layer's inputs."""

    def __init__(self, layers: list[Array], batch: Batch, kept: Array | float = 1.0) -> None:
        self.layers, self.batch, self.kept = layers, batch, kept
        self.inputs: list[Array] = []
        starts = np.cumsum(batch.lengths) - batch.lengths
        self.first = np.zeros(len(batch.tokens), np.bool_)
        self.first[starts] = True
        self.last = np.roll(self.first, -1)
        self.narrow = np.maximum(self.apply(batch.tokens), 0)
        windows = [shifted(self.narrow, 1, self.first), self.narrow, shifted(self.narrow, -1, self.last)]
        wide = self.apply(np.hstack(windows))
        pooled = np.maximum(np.maximum.reduceat(wide, starts), 0)
        self.strongest = wide == np.repeat(pooled, batch.lengths, axis=0)
        joined = np.hstack([pooled, shifted(pooled, 1, batch.opens_text), batch.sentences])
        self.head = np.maximum(self.apply(joined * kept), 0)
        self.scores = self.apply(self.head)[:, 0]

    def apply(self, inputs: Array) -> Array:
        layer = self.layers[len(self.inputs)]
        self.inputs.append(inputs)
        return np.asarray(inputs @ layer[:-1] + layer[-1])

    def slopes(self, of_scores: Array) -> list[Array]:
        """The slope of the loss at each layer."""
        of_layers: list[Array] = []

        def back(index: int, of_outputs: Array) -> Array:
            of_layers.insert(0, np.vstack([self.inputs[index].T @ of_outputs, of_outputs.sum(0)]))
            return np.asarray(of_outputs @ self.layers[index][:-1].T)

        joined = back(2, back(3, of_scores[:, None]) * (self.head > 0)) * self.kept
        pooled = joined[:, :WIDE] + shifted(
            joined[:, WIDE : 2 * WIDE], -1, np.roll(self.batch.opens_text, -1)
        )
        windows = back(1, np.repeat(pooled, self.batch.lengths, axis=0) * self.strongest)
        before, here, after = np.hsplit(windows, 3)
        narrow = shifted(before, -1, self.last) + here + shifted(after, 1, self.first)
        back(0, narrow * (self.narrow > 0))
        return of_layers
