"""Spoils good English, as a learner or a word-by-word gloss does."""

import random
import re

SMALL_WORDS = {"the", "a", "an", "is", "are", "be", "to", "of", "it", "its", "that", "do", "you"}
FILLERS = ["is", "to", "of", "the", "please", "for", "it", "one", "de", "la", "this", "that"]


def broken(text: str, chance: random.Random) -> str:
    """Small words go missing or stray in, endings are wrong, and neighbours swap."""
    words: list[str] = []
    for word in text.split(" "):
        draw = chance.random()
        if word in SMALL_WORDS and draw < 0.6:
            continue
        if re.fullmatch("[a-z]{4,}", word) and draw < 0.25:
            stem = re.sub("(ed|ing|s)$", "", word)
            word = stem if stem != word else word.removesuffix("e") + chance.choice(["ing", "ed"])
        if words and words[-1].isalpha() and word.isalpha() and draw > 0.92:
            words.insert(-1, word)
        else:
            words.append(word)
        if word.isalpha() and chance.random() < 0.06:
            words.append(chance.choice(FILLERS))
    return " ".join(words)


def verb_last(text: str, chance: random.Random) -> str:
    """Moves the start of each clause to its end, where many languages have the verb and its negation."""

    def turn(clause: re.Match[str]) -> str:
        words = clause[0].split(" ")
        count = chance.randint(1, 3)
        return " ".join(words[count:] + [word.lower() for word in reversed(words[:count])])

    return re.sub(r"[^\s,.:;](?:[^\n,.:;]|[.:](?=\S))*", turn, text)


def glossed(text: str, chance: random.Random) -> str:
    text = re.sub(r"\b([Dd]o not|[Dd]on't)\b", lambda _: chance.choice(["not", "no", "never"]), text)
    return broken(verb_last(text, chance) if chance.random() < 0.4 else text, chance)
