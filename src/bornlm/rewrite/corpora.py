"""Miniature corpora, generated whole from their grammars.

`simple` and `conjugated` follow Chen (2002); the second's grammar is our reading of his examples and his count.
`syllogisms` and `english-german` are our own designs, after tasks that he names.
"""

from collections.abc import Callable, Iterator
from itertools import permutations, product

import numpy as np

from bornlm.errors import BornlmError, as_list, whole_number

Pairs = list[tuple[str, str]]


def _simple(repeats: bool = True) -> Iterator[tuple[str, str]]:
    names, verbs = ["john", "michael", "helen", "diane", "chris"], ["love", "hit", "betray", "kill", "hug"]
    for agent, verb, patient in product(names, verbs, names):
        if repeats or agent != patient:
            yield f"{agent} {verb} {patient}", f"{patient} is {verb} by {agent}"


def _conjugated() -> Iterator[tuple[str, str]]:
    names = ["john", "michael", "helen", "diane"]
    for verb, participle in {"kill": "killed", "love": "loved", "betray": "betrayed", "hit": "hit"}.items():
        for a, b in permutations(names, 2):
            yield f"{a} {verb}s {b}", f"{b} is {participle} by {a}"
        for a, b, c in permutations(names, 3):
            yield f"{a} {verb}s {b} and {c}", f"{b} and {c} are {participle} by {a}"
            yield f"{a} and {b} {verb} {c}", f"{c} is {participle} by {a} and {b}"


def _syllogisms() -> Iterator[tuple[str, str]]:
    """Barbara. Whether the premises are true does not matter."""
    for minor, middle, major in permutations(["greeks", "poets", "sailors", "farmers", "mortals", "thinkers"], 3):
        yield f"all {middle} are {major} and all {minor} are {middle}", f"all {minor} are {major}"


def _english_german() -> Iterator[tuple[str, str]]:
    """The verb agrees with its subject, the article shows gender and case, and a separable prefix goes last."""
    nouns = [("man", "mann", "der", "den"), ("woman", "frau", "die", "die"), ("child", "kind", "das", "das")]
    # With the index of the German verb's form.
    subjects = [("i", "ich", 0), ("you", "du", 1), ("we", "wir", 3)]
    subjects += [(f"the {english}", f"{article} {german}", 2) for english, german, article, _ in nouns]
    objects = [(f"the {english}", f"{article} {german}") for english, german, _, article in nouns]
    objects += [("the dog", "den hund"), ("the cat", "die katze"), ("the horse", "das pferd")]
    verbs = [
        ("see", "sehe siehst sieht sehen", ""),
        ("love", "liebe liebst liebt lieben", ""),
        ("seek", "suche suchst sucht suchen", ""),
        ("call", "rufe rufst ruft rufen", " an"),
        ("invite", "lade lädst lädt laden", " ein"),
        ("collect", "hole holst holt holen", " ab"),
    ]
    for (subject, subjekt, person), (verb, forms, prefix), (thing, objekt) in product(subjects, verbs, objects):
        yield f"{subject} {verb}{'s' * (person == 2)} {thing}", f"{subjekt} {forms.split()[person]} {objekt}{prefix}"


GRAMMARS: dict[str, Callable[[], Iterator[tuple[str, str]]]] = {
    "simple": _simple,
    "simple-distinct": lambda: _simple(repeats=False),
    "conjugated": _conjugated,
    "syllogisms": _syllogisms,
    "english-german": _english_german,
}


def generate(name: str) -> Pairs:
    """Every pair of a grammar, in a fixed order."""
    if not isinstance(name, str) or name not in GRAMMARS:
        raise BornlmError(f"the corpus is one of {', '.join(GRAMMARS)}, not {name!r}")
    return list(GRAMMARS[name]())


def split(pairs: Pairs, size: int, seed: int = 0) -> tuple[Pairs, Pairs]:
    """`size` pairs drawn at random to train on, and the rest."""
    pairs = as_list("`pairs`", pairs, "a list of pairs")
    whole_number("the number of training pairs", size, 1, len(pairs))
    order = np.random.default_rng(whole_number("`seed`", seed, 0)).permutation(len(pairs))
    return [pairs[index] for index in order[:size]], [pairs[index] for index in order[size:]]
