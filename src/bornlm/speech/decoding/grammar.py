"""A pattern that every text must match, and how far a hypothesis is from doing so.

A word model's pattern reads whole words, and any other reads characters. Distances are in letters. The search keeps the
best hypothesis at each distance, however improbable, so it ends with a match even if none was spoken.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.speech.decoding.alphabet import BREAK, LAST, Alphabet, Kind
from bornlm.speech.decoding.lexicon import Lexicon
from bornlm.text import Vocabulary

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Pattern

ANY_TEXT, BY_LETTER, BY_WORD = range(3)
NEVER = 1 << 28  # the distance from which no match can be reached
_FARTHEST = 1000  # hypotheses that are farther than this are not told apart


class Grammar(NamedTuple):
    """An acceptor with a last state and a last column that are dead, so that -1 can index them."""

    reads: int
    table: Array  # (states, columns)
    distances: Array  # of each state
    columns: Array  # of each step of the spellings, or of each entry of the lexicon
    space: int  # the column of a break, when letters are read
    # When words are read, lexicon node n has the rows from firsts[n] to firsts[n + 1] of `completions`. Each is a
    # column, and the fewest letters that complete a word of it.
    firsts: Array
    completions: Array
    farthest: int


def no_grammar() -> Grammar:
    none = np.zeros(1, np.int32)
    return Grammar(ANY_TEXT, np.zeros((1, 1), np.int32), none, none, 0, none, np.zeros((0, 2), np.int32), 1)


def make_grammar(pattern: "str | Pattern", alphabet: Alphabet, lexicon: Lexicon) -> Grammar:
    """For a word model, `lexicon` has all the words that the pattern may name."""
    if alphabet.kind in (Kind.WORDS, Kind.PHONES):
        return _word_grammar(pattern, lexicon)
    letters = alphabet.spellings.letters
    written = [each for each, letter in zip(alphabet.characters, letters, strict=True) if letter > LAST]
    has_breaks = int(np.count_nonzero(letters == BREAK)) > 1  # the end of the text is one
    table, accepting, column_of = _compile(pattern, Vocabulary(tuple(sorted({*written, *" " * has_breaks})), "char"))
    columns = np.array([column_of.get(each, -1) for each in alphabet.characters], np.int32)
    costs = np.full(table.shape[1], np.inf)
    costs[list(column_of.values())] = 1
    distances, none = _distances(table, accepting, costs), no_grammar()
    space, farthest = column_of.get(" ", -1), _farthest(distances, 0)
    return Grammar(BY_LETTER, table, distances, columns, space, none.firsts, none.completions, farthest)


def _word_grammar(pattern: "str | Pattern", lexicon: Lexicon) -> Grammar:
    words, trie = [word for word, _ in lexicon.entries], lexicon.trie
    table, accepting, column_of = _compile(pattern, Vocabulary(tuple(dict.fromkeys(words)), "token"))
    columns = np.array([column_of.get(word, table.shape[1] - 1) for word in words], np.int32)
    places = np.argsort(lexicon.order)
    lengths = np.array([len(text) for _, text in lexicon.entries])[places]
    costs = np.full(table.shape[1], np.inf)
    np.minimum.at(costs, columns[places], lengths + 1)
    remaining = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(trie.visits)) - 1
    keys = trie.visits.astype(np.int64) * table.shape[1] + np.repeat(columns[places], lengths)
    order = np.argsort(remaining, kind="stable")
    keys, firsts = np.unique(keys[order], return_index=True)
    nodes, node_columns = np.divmod(keys, table.shape[1])
    completions = np.stack([node_columns, remaining[order][firsts]], 1).astype(np.int32)
    rows = np.searchsorted(nodes, np.arange(len(trie) + 1)).astype(np.int32)
    distances = _distances(table, accepting, costs)
    return Grammar(BY_WORD, table, distances, columns, -1, rows, completions, _farthest(distances, lengths.max()))


def _compile(pattern: "str | Pattern", vocabulary: Vocabulary) -> tuple[Array, Array, dict[str, int]]:
    """The table and the accepting states, with the dead state and column added, and the column of each name."""
    from bornlm.acceptors.regex import Pattern, compile_pattern  # only now, since it needs scipy

    compiled = pattern if isinstance(pattern, Pattern) else compile_pattern(pattern, vocabulary)
    if compiled.vocabulary.unit != vocabulary.unit:
        raise BornlmError("this decoder's patterns read characters; give `pattern` as a str")
    acceptor, wanted = compiled.acceptor, set(vocabulary.symbols)
    columns = zip(compiled.vocabulary.symbols, acceptor.column_of[1:].tolist(), strict=False)
    table = np.pad(acceptor.table, (0, 1), constant_values=-1).astype(np.int32)
    return table, np.append(acceptor.accepting, False), {name: column for name, column in columns if name in wanted}


def _distances(table: Array, accepting: Array, costs: Array) -> Array:
    distances = np.where(accepting, 0, np.inf)
    sources, columns = np.nonzero(table >= 0)
    targets, costs = table[sources, columns], costs[columns]
    while (shorter := distances[targets] + costs < distances[sources]).any():
        np.minimum.at(distances, sources[shorter], (distances[targets] + costs)[shorter])
    if np.isinf(distances[0]):
        raise BornlmError("`tokens` can spell no text that matches `pattern`")
    return np.minimum(distances, NEVER).astype(np.int32)


def _farthest(distances: Array, longest_word: int) -> int:
    return int(min(distances[distances < NEVER].max() + longest_word + 1, _FARTHEST))
