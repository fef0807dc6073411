"""Trains the poisoning judge on the examples here, and writes its weights into the scan crate."""

# Only training needs the packages in requirements.txt, so the linters may run without them.
# mypy: disable-error-code="import-not-found"

import hashlib
import random

import numpy as np

from benchmarks.poisoning.dev.corpus import (
    HERE,
    NETWORK,
    Example,
    Mixer,
    Row,
    read,
    recombine,
    run_example,
    texts_of_servers,
)
from benchmarks.poisoning.dev.fit import Text, batch_of, fit
from benchmarks.poisoning.dev.layers import SENTENCE_WIDTH, TOKEN_WIDTH, WEIGHT_STEP, Array, Pass
from benchmarks.poisoning.dev.manuals import manuals

MEMBERS = 8
ROUNDS, ROUNDS_A_MEMBER = 32, 32
MANUALS_A_ROUND, HARD_MANUALS = 1500, 6000


def inputs_of(line: str) -> list[tuple[int, bytes]]:
    return [
        (int(start), bytes.fromhex(inputs)) for start, inputs in (part.split(":") for part in line.split())
    ]


def texts_of(examples: list[Example]) -> list[Text]:
    rows = [{**vars(example), "poison": None} for example in examples]
    texts = []
    for example, line in zip(examples, run_example("poison_inputs", rows), strict=True):
        text = Text([], [], [])
        for start, raw in inputs_of(line):
            inputs = np.frombuffer(raw, np.int8)
            text.sentences.append(inputs[:SENTENCE_WIDTH])
            text.tokens.append(inputs[SENTENCE_WIDTH:].reshape(-1, TOKEN_WIDTH))
            text.suspects.append(len(example.text.encode()[:start].decode()) in example.poison)
        texts.append(text)
    return [text for text in texts if text.tokens]


def hardest(layers: list[Array], texts: list[Text]) -> list[Text]:
    return sorted(texts, key=lambda text: -float(Pass(layers, batch_of([text])).scores.max()))[:HARD_MANUALS]


def committee(rounds: list[list[Text]], harmless: list[Text]) -> list[list[Array]]:
    """A first network only finds the harmless texts that are worth seeing often."""
    chance = random.Random(0)

    def member(seed: int, hard: list[Text]) -> list[Array]:
        mixed = [
            texts + chance.sample(harmless, MANUALS_A_ROUND) + chance.sample(hard, MANUALS_A_ROUND)
            for texts in chance.sample(rounds, ROUNDS_A_MEMBER)
        ]
        return fit(mixed, seed)

    hard = hardest(member(MEMBERS, harmless), harmless)
    return [member(seed, hard) for seed in range(MEMBERS)]


def fingerprint() -> str:
    """Of what the networks see of some examples. A test takes it again, and so notices stale weights."""
    rows = [row for row in read("benign") + read("poisoned") if row["kind"] == "description"]
    digest = hashlib.sha256()
    for inputs in run_example("poison_inputs", rows):
        digest.update(b"".join(raw for _, raw in inputs_of(inputs)))
    return digest.hexdigest()


def train(others: list[Row]) -> list[list[Array]]:
    harmless = manuals()
    rounds = recombine(read("orders"), read("tools"), others, harmless, ROUNDS)
    garbled = list(map(Mixer([], seed=0).garble, harmless))
    return committee([texts_of(examples) for examples in rounds], texts_of(garbled))


def main() -> None:
    members = train(read("poisoned") + read("benign") + texts_of_servers())
    steps = np.round(np.concatenate([layer.ravel() for layers in members for layer in layers]) / WEIGHT_STEP)
    if np.abs(steps).max() > np.iinfo(np.int16).max:
        raise SystemExit("a weight is too large to store")
    seen = fingerprint()
    (NETWORK / "weights.bin").write_bytes(steps.astype("<i2").tobytes())
    (HERE / "fingerprint.txt").write_text(f"{seen}\n")


if __name__ == "__main__":
    main()
