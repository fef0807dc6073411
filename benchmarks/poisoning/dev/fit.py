"""Fits one network to texts of which only some sentence, not a known one, is poison."""

# Only training needs the packages in requirements.txt, so the linters may run without them.
# mypy: disable-error-code="import-not-found"

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.poisoning.dev.layers import (
    INPUT_STEP,
    SENTENCE_WIDTH,
    VECTOR_WIDTH,
    WIDE,
    Array,
    Batch,
    Pass,
    new_layers,
)

TEXTS_A_STEP = 48
RATE, DECAY = 1e-2, 0.1
# With so few examples, these keep a network from learning any one word by heart.
DROPPED_WORDS, DROPPED_FILTERS, NOISE = 0.1, 0.1, 0.1


@dataclass
class Text:
    """The inputs of each sentence, and whether it may be the poisoned one."""

    tokens: list[NDArray[np.int8]]
    sentences: list[NDArray[np.int8]]
    suspects: list[bool]


def batch_of(texts: list[Text]) -> Batch:
    tokens = [rows for text in texts for rows in text.tokens]
    return Batch(
        np.vstack(tokens).astype(np.float32) * INPUT_STEP,
        np.vstack([row for text in texts for row in text.sentences]).astype(np.float32) * INPUT_STEP,
        np.array([len(rows) for rows in tokens]),
        np.array([index == 0 for text in texts for index in range(len(text.tokens))]),
    )


def errors(run: Pass, suspects: NDArray[np.bool_]) -> Array:
    """The slope of the loss at each sentence. A poisoned text needs only one suspect that scores."""
    odds = np.exp(np.clip(run.scores, -30, 30))
    text = np.cumsum(run.batch.opens_text) - 1
    together = np.bincount(text, odds * suspects)[text] + 1e-20
    return np.asarray(np.where(suspects, -odds / together / (1 + together), odds / (1 + odds)), np.float32)


def slopes(layers: list[Array], texts: list[Text], random: np.random.Generator) -> list[Array]:
    batch = batch_of(texts)
    suspects = np.array([suspect for text in texts for suspect in text.suspects])
    batch.tokens[random.random(len(batch.tokens)) < DROPPED_WORDS, :VECTOR_WIDTH] = 0
    batch.tokens[:, :VECTOR_WIDTH] += NOISE * random.standard_normal(
        (len(batch.tokens), VECTOR_WIDTH), np.float32
    )
    draws = random.random((len(suspects), 2 * WIDE + SENTENCE_WIDTH))
    kept = ((draws >= DROPPED_FILTERS) / (1 - DROPPED_FILTERS)).astype(np.float32)
    run = Pass(layers, batch, kept)
    return run.slopes(errors(run, suspects))


def fit(rounds: list[list[Text]], seed: int) -> list[Array]:
    """AdamW, at a rate that falls to nothing."""
    random = np.random.default_rng(seed)
    layers = new_layers(random)
    speeds, squares = [np.zeros_like(layer) for layer in layers], [np.zeros_like(layer) for layer in layers]
    shuffled = (rounds[index] for index in random.permutation(len(rounds)))
    texts = [each[index] for each in shuffled for index in random.permutation(len(each))]
    for step, start in enumerate(range(0, len(texts), TEXTS_A_STEP), 1):
        rate = RATE * (1 - start / len(texts))
        found = slopes(layers, texts[start : start + TEXTS_A_STEP], random)
        for layer, slope, speed, square in zip(layers, found, speeds, squares, strict=True):
            speed += 0.1 * (slope - speed)
            square += 0.01 * (slope * slope - square)
            layer -= rate * (speed / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + DECAY * layer)
    return layers
