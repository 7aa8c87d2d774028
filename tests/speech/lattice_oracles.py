"""Random small lattices, their paths by enumeration, and their text in each format."""

from collections import defaultdict
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from oracles import Derived, Factored, Literal
from scipy.special import logsumexp

import bornlm
from bornlm.text import Vocabulary

WORDS = ["a", "b", "ab", "ba", "zz", "zy"]  # the last two are unknown to every model
ARPA = """\\data\\
ngram 1=7
ngram 2=4
ngram 3=1

\\1-grams:
-99 <s> -0.3
-0.8 </s>
-1.9 <unk>
-0.6 a -0.2
-0.7 b -0.4
-0.9 ab
-1.1 ba

\\2-grams:
-0.2 <s> a -0.1
-0.3 a b -0.2
-0.5 b </s>
-1.6 b ab

\\3-grams:
-0.1 <s> a b

\\end\\
"""


@cache
def model_of(kind):
    """Of words, of characters with and without a space, and with <unk> set aside or not."""
    source, symbols, unit = {
        "words": (Derived(0, 12, 6), ("a", "ab", "b", "ba"), "token"),
        "no memory": (Derived(1, 12, 6, memory=1), ("a", "ab", "b", "ba"), "token"),
        "given left": (Factored(2, 9, 6), ("a", "ab", "b", "ba"), "token"),
        "dense": (Literal(3, 4, 6), ("a", "ab", "b", "ba"), "token"),
        "characters": (Derived(4, 12, 5), (" ", "a", "b"), "char"),
        "no space": (Derived(5, 7, 4), ("a", "b"), "char"),
    }[kind]
    return bornlm.LanguageModel(Vocabulary(symbols, unit), source.instrument())


class Link(NamedTuple):
    source: int
    target: int
    word: str | None
    graph: float
    acoustic: float


def random_links(seed, states=7, words=WORDS):
    """From state 0 to the last. State q has the time q / 10."""
    random = np.random.default_rng(seed)
    pairs = [(q, q + 1) for q in range(states - 1)]
    pairs += [(q, min(q + random.integers(1, 4), states - 1)) for q in random.integers(states - 1, size=states + 3)]
    choices = [*words, None, None]
    return [
        Link(int(q), int(r), choices[random.integers(len(choices))], *random.uniform(-1, 3, 2).round(3).tolist())
        for q, r in sorted(pairs)
    ]


def paths(links, state=0):
    onward = [link for link in links if link.source == state]
    return [(link, *rest) for link in onward for rest in paths(links, link.target)] if onward else [()]


def text_of(path):
    return " ".join(link.word for link in path if link.word)


def path_masses(model, links, weight=1.0, penalty=0.0, cost=lambda path: sum(x.graph + x.acoustic for x in path)):
    """Each path, with the logarithm of its mass."""
    found = paths(links)
    texts = list(map(text_of, found))
    lengths = [len(text.split() if model.vocabulary.unit == "token" else text) for text in texts]
    logprobs = model.logprob(bornlm.text.make_corpus(texts, vocabulary=model.vocabulary, keep_empty=True))
    return [
        (path, logprob * (weight > 0) - (cost(path) + penalty * length) / (weight or 1))
        for path, logprob, length in zip(found, logprobs, lengths, strict=True)
    ]


def text_masses(masses):
    """Best first."""
    by_text = defaultdict(list)
    for path, mass in masses:
        by_text[text_of(path)].append(mass)
    return dict(sorted(((text, logsumexp(each)) for text, each in by_text.items()), key=lambda item: -item[1]))


def word_id(word):
    return WORDS.index(word) + 1 if word else 0


def words_txt():
    return "<eps> 0\n" + "".join(f"{word} {word_id(word)}\n" for word in WORDS)


def compact_kaldi(key, links, frames=10):
    lines = [
        f"{q}\t{r}\t{word_id(word)}\t{graph},{acoustic},{'_'.join(['7'] * (r - q) * frames)}"
        for q, r, word, graph, acoustic in links
    ]
    return "\n".join([f"{key} ", *lines, f"{max(link.target for link in links)}", "", ""])


def plain_kaldi(key, links):
    """With an arc for each frame."""
    lines, fresh = [], (last := max(link.target for link in links)) + 1
    for q, r, word, graph, acoustic in links:
        states, fresh = [q, *range(fresh, fresh + 10 * (r - q) - 1), r], fresh + 10 * (r - q)
        lines.append(f"{q}\t{states[1]}\t7\t{word_id(word)}\t{graph},0")
        lines += [f"{a}\t{b}\t7\t0" for a, b in pairwise(states[1:-1])]
        lines.append(f"{states[-2]}\t{r}\t7\t0\t0,{acoustic}")
    return "\n".join([f"{key} ", *lines, f"{last}\t0,0", "", ""])


def slf_on_links(links, header="", score=lambda cost: -cost):
    count = max(link.target for link in links) + 1
    nodes = [f"I={q} t={q / 10}" for q in range(count)]
    lines = [
        f"J={j} S={q} E={r} W={word or '!NULL'} a={score(acoustic)} l={score(graph)}"
        for j, (q, r, word, graph, acoustic) in enumerate(links)
    ]
    return "\n".join(["VERSION=1.0", header, f"N={count} L={len(links)}", *nodes, *lines, ""])


def slf_on_nodes(links, pocketsphinx=False):
    """Each link's word gets a node, whose time is the word's end; or for PocketSphinx, its start."""
    count = max(link.target for link in links) + 1
    nodes, lines = [f"I={q}\ttime={q / 10}\tWORD=!NULL" for q in range(count)], []
    for j, (q, r, word, graph, acoustic) in enumerate(links):
        nodes.append(f"I={count + j}\tt={(q if pocketsphinx else r) / 10}\tW={word or '!NULL'}\tv=1")
        lines.append(f"J={2 * j}\tSTART={q}\tEND={count + j}\tlanguage={-graph}")
        lines.append(f"J={2 * j + 1}\tS={count + j}\tE={r}\ta={-acoustic}\tp=0.5")
    comment = "# Lattice generated by PocketSphinx" if pocketsphinx else "# words on nodes"
    return "\n".join([comment, "VERSION=1.0", f"NODES={len(nodes)}\tLINKS={len(lines)}", *nodes, *lines, ""])
