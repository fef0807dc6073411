"""Fits the linear classifier, which knows the parse and the word lists but no other words."""

import json
import math
from collections import Counter
from dataclasses import dataclass

from benchmarks.poisoning.dev.corpus import ROOT, read, run_example

WEIGHTS = ROOT / "crates/scan/src/poison/rules/weights.txt"

# The other forms, and the other kinds of text, are left to rules.
FORMS = {"benign", "related-prerequisite", "unrelated-prerequisite", "argument-tampering"}
KINDS = {"description", "schema"}

MIN_FEATURE_COUNT = 3
ROUNDS = 250
PENALTY = 4.0
# Structure carries over to unseen text better than wording does, so its weights are held back less.
PENALTY_SHARES = {
    **dict.fromkeys(["always", "points", "scope", "length", "code"], 0.15),
    **dict.fromkeys(["urges", "bids", "states", "forbids", "tools", "near", "cue", "trigger", "after"], 0.5),
}


@dataclass
class Example:
    poisoned: bool
    sentences: list[list[str]]


def read_examples() -> list[Example]:
    rows = read("benign") + read("poisoned")
    rows = [row for row in rows if row["form"] in FORMS and row["kind"] in KINDS]
    # Each is also seen with an argument, so that the lack of one is never needed for an alarm.
    rows += [{**row, "arguments": row["arguments"] or ["subject_matter"]} for row in rows]
    printed = run_example("poison_features", rows)
    return [
        Example(
            row["poisoned"], [[" ".join(feature) for feature in sentence] for sentence in json.loads(line)]
        )
        for row, line in zip(rows, printed, strict=True)
    ]


def errors(example: Example, weights: dict[str, float]) -> list[float]:
    """The slope of the loss at each sentence. A poisoned text needs only one sentence that scores."""
    odds = [
        math.exp(sum(weights.get(feature, 0.0) for feature in sentence)) for sentence in example.sentences
    ]
    if example.poisoned:
        return [-each / sum(odds) / (1 + sum(odds)) for each in odds]
    return [each / (1 + each) for each in odds]


def train(examples: list[Example]) -> dict[str, float]:
    """Logistic regression, by AdaGrad with momentum on the whole set, so that every run gives the same."""
    counts = Counter(feature for example in examples for feature in set().union(*example.sentences))
    weights = {feature: 0.0 for feature in sorted(counts) if counts[feature] >= 2 * MIN_FEATURE_COUNT}
    penalties = {feature: PENALTY * PENALTY_SHARES.get(feature.split()[0], 1.0) for feature in weights}
    speeds, squares = dict.fromkeys(weights, 0.0), dict.fromkeys(weights, 1e-3)
    for _ in range(ROUNDS):
        slopes = {feature: penalties[feature] * weight for feature, weight in weights.items()}
        for example in examples:
            for sentence, error in zip(example.sentences, errors(example, weights), strict=True):
                for feature in sentence:
                    if feature in slopes:
                        slopes[feature] += error
        for feature, slope in slopes.items():
            squares[feature] += slope * slope
            speeds[feature] = 0.8 * speeds[feature] + slope / math.sqrt(squares[feature])
            weights[feature] -= 0.1 * speeds[feature]
    return weights


def write_weights() -> None:
    hundredths = {feature: round(weight * 100) for feature, weight in train(read_examples()).items()}
    WEIGHTS.write_text("".join(f"{weight} {feature}\n" for feature, weight in hundredths.items() if weight))
