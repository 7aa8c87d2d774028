"""What a token adds to a hypothesis's text, and what that does to its score."""

from typing import Any, NamedTuple

import numpy as np

from bornlm.compute.jit import helper
from bornlm.inference.beam import mix
from bornlm.inference.beam_histories import FULL, BeamHistories, extend
from bornlm.speech.decoding.alphabet import BREAK, GAP, JOINT, LAST, NO_SYMBOL, Spellings
from bornlm.speech.decoding.grammar import BY_LETTER, BY_WORD, NEVER, Grammar
from bornlm.speech.decoding.hotwords import AFTER_BREAK, HotwordArrays, follow
from bornlm.speech.decoding.letter_trie import OUTSIDE, ROOT, descend
from bornlm.speech.decoding.lexicon import LexiconArrays

NO_ENTRY = -1  # an entry below this is a hotword's state, negated
_RECENT_SHIFT = np.uint64(3)  # so that a letter is gone from a 64-bit key after about twenty more

# A text, and all the alignments so far that write it and whose last token is the same.
HYPOTHESIS = np.dtype(
    [
        ("key", np.uint64),  # of the whole text
        ("recent", np.uint64),  # of its last few words
        ("after_blank", np.float64),  # the log-probability of the alignments that end in a blank
        ("after_token", np.float64),  # and of the others
        ("acoustic", np.float64),  # and of both
        ("logprob", np.float64),  # the model's, of the text; a word model's is of its finished words
        ("bonuses", np.float64),
        ("outlook", np.float64),  # the text's part of the score, with what the unfinished word promises
        ("spelled", np.float32),  # the log-probability of that word's letters, if it turns out to be unknown
        ("spelling_context", np.int32),
        ("history", np.int32),
        ("node", np.int32),  # in the lexicon
        ("hotword_state", np.int32),
        ("grammar_state", np.int32),
        ("distance", np.int32),  # from a text that may end here
        ("token", np.int32),  # the last one
        ("spelling", np.int32),  # of that token
        ("entry", np.int32),  # that the token finished in this frame
        ("blank_path", np.int32),  # the best alignment that ends in a blank
        ("token_path", np.int32),  # and the best other one
        ("in_word", np.bool_),
        ("started", np.bool_),
        ("kept_for_distance", np.bool_),
    ],
    align=True,
)


class Weights(NamedTuple):
    model: float
    word: float
    letter: float
    hotword: float


class WritingRules(NamedTuple):
    spellings: Spellings
    lexicon: LexiconArrays
    hotwords: HotwordArrays
    grammar: Grammar
    weights: Weights


@helper
def write(rules: WritingRules, histories: BeamHistories, text: Any, spelling: int, choice: int) -> tuple[int, bool]:
    """Add a spelling to the hypothesis `text`. If that finishes a word, take entry number `choice` of those it may be.

    Returns the number of such choices, or FULL; and whether the text is allowed.
    """
    spellings, grammar, choices = rules.spellings, rules.grammar, 1
    text.spelling, text.entry = spelling, NO_ENTRY
    for step in range(spellings.starts[spelling], spellings.starts[spelling + 1]):
        letter, symbol = spellings.letters[step], spellings.symbols[step]
        if letter > LAST:
            _add_letter(rules, text, letter, step)
            if text.node == OUTSIDE and not rules.lexicon.unknown.allowed and text.hotword_state == ROOT:
                return choices, False
        elif letter == LAST:
            if grammar.distances[text.grammar_state] > 0:
                return choices, False
            if histories.tree.labels[text.history] == spellings.space:
                text.logprob -= histories.logprobs[text.history]
                text.history = histories.tree.parents[text.history]
        elif text.in_word or letter == JOINT:
            word_symbol, count, allowed = _finish_word(rules, text, letter, choice * (choices == 1))
            symbol, choices = max(symbol, word_symbol), max(choices, count)
            if not allowed:
                return choices, False
        elif letter == GAP:
            return choices, False
        elif symbol == spellings.space:
            continue
        if symbol != NO_SYMBOL:
            text.history = extend(histories, text.history, symbol)
            if text.history == FULL:
                return FULL, False
            text.logprob += histories.logprobs[text.history]
            if symbol != spellings.space:
                text.key = mix(text.key, symbol)
    text.distance = _distance(rules, text)
    promise = rules.weights.hotword * rules.hotwords.promises[text.hotword_state] * (letter != LAST)
    text.outlook = rules.weights.model * (text.logprob + _look_ahead(rules, text)) + text.bonuses + promise
    return choices, text.distance < NEVER


@helper
def _add_letter(rules: WritingRules, text: Any, letter: int, step: int) -> None:
    grammar, table = rules.grammar, rules.lexicon.unknown.spelling
    if grammar.reads == BY_LETTER:
        if text.started and not text.in_word:
            text.grammar_state = grammar.table[text.grammar_state, grammar.space]
        text.grammar_state = grammar.table[text.grammar_state, grammar.columns[step]]
    text.bonuses += rules.weights.letter + (0.0 if text.in_word else rules.weights.word)
    text.in_word = text.started = True
    text.spelled += table[text.spelling_context, letter]
    text.spelling_context = np.uint32(text.spelling_context * table.shape[1] + letter) % np.uint32(len(table))
    if text.node != OUTSIDE:
        text.node = descend(rules.lexicon.branches, text.node, letter)
    _follow_hotwords(rules, text, letter)
    _add_to_keys(text, letter)


@helper
def _finish_word(rules: WritingRules, text: Any, letter: int, choice: int) -> tuple[int, int, bool]:
    """At a break, or at the joint after a word piece: its symbol, how many entries it may be, and if it is allowed."""
    lexicon, unknown, grammar = rules.lexicon, rules.lexicon.unknown, rules.grammar
    first, count, entry = 0, 0, NO_ENTRY
    if text.node != OUTSIDE:
        first = lexicon.firsts[text.node]
        count = lexicon.firsts[text.node + 1] - first
    if letter != JOINT:
        _follow_hotwords(rules, text, BREAK)
    if count > 0:
        entry = first + choice
        symbol, raised = lexicon.symbols[entry], lexicon.raises[entry]
        if grammar.reads == BY_WORD:
            text.grammar_state = grammar.table[text.grammar_state, grammar.columns[entry]]
    elif letter == JOINT or grammar.reads == BY_WORD:
        return NO_SYMBOL, 1, False
    elif text.hotword_state > AFTER_BREAK:
        entry = -text.hotword_state
        symbol, raised = rules.hotwords.symbols[text.hotword_state], rules.hotwords.raises[text.hotword_state]
    elif unknown.allowed:
        symbol, raised = unknown.symbol, unknown.logprob + text.spelled + unknown.spelling[text.spelling_context, BREAK]
    else:
        return NO_SYMBOL, 1, False
    text.logprob += raised
    text.node, text.spelled, text.spelling_context = ROOT, 0.0, 0
    if letter == JOINT:
        text.node = descend(lexicon.branches, ROOT, JOINT)
        text.bonuses += 0.0 if text.in_word else rules.weights.word
        if grammar.reads == BY_LETTER and text.started and not text.in_word:
            text.grammar_state = grammar.table[text.grammar_state, grammar.space]
    if text.entry == NO_ENTRY:
        text.entry = entry
    text.in_word = letter == JOINT
    _add_to_keys(text, JOINT if letter == JOINT else BREAK - (choice << 8))
    return symbol, count, grammar.distances[text.grammar_state] < NEVER


@helper
def _follow_hotwords(rules: WritingRules, text: Any, letter: int) -> None:
    text.hotword_state = follow(rules.hotwords, text.hotword_state, letter)
    text.bonuses += rules.weights.hotword * rules.hotwords.gains[text.hotword_state]


@helper
def _add_to_keys(text: Any, value: int) -> None:
    text.key = mix(text.key, value)
    text.recent = (text.recent << _RECENT_SHIFT) + mix(np.uint64(0), value)


@helper
def _look_ahead(rules: WritingRules, text: Any) -> float:
    """The log-probability of the best word that the unfinished one may become, if its history is not known."""
    if not text.in_word:
        return 0.0
    lexicon = rules.lexicon
    best = lexicon.unknown.unigram + text.spelled if lexicon.unknown.allowed else -np.inf
    if text.node != OUTSIDE:
        best = max(best, lexicon.look_aheads[text.node])
    return max(best, rules.hotwords.unigram) if text.hotword_state != ROOT else best


@helper
def _distance(rules: WritingRules, text: Any) -> int:
    grammar, state, node = rules.grammar, text.grammar_state, text.node
    distance = grammar.distances[state]
    if not text.in_word:
        if grammar.reads == BY_LETTER and text.started and distance > 0:
            return grammar.distances[grammar.table[state, grammar.space]]
        return distance
    if grammar.reads == BY_WORD:
        distance = NEVER
        if node != OUTSIDE:
            for row in range(grammar.firsts[node], grammar.firsts[node + 1]):
                after = grammar.distances[grammar.table[state, grammar.completions[row, 0]]]
                distance = min(distance, grammar.completions[row, 1] + after + (after > 0))
        return distance
    if rules.lexicon.unknown.allowed or (
        node != OUTSIDE and rules.lexicon.firsts[node] < rules.lexicon.firsts[node + 1]
    ):
        return distance
    return max(distance, 1)
