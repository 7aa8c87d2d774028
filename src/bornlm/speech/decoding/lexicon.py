"""The words that a decoder can write, in a trie that says how probable the best word below each node is."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, BornlmWarning, check_type, quote
from bornlm.speech.decoding.alphabet import JOINT_MARK, NO_SYMBOL, Alphabet, Kind, mismatch
from bornlm.speech.decoding.language import Language
from bornlm.speech.decoding.letter_trie import Branches, LetterTrie
from bornlm.speech.decoding.tokens import is_marker, piece_texts
from bornlm.speech.decoding.unknown_words import UnknownWords, free_words, spelled_words
from bornlm.text import TOKEN, split_lines

# In a lexicon of N words, each counts as having a unigram probability of at least LISTED_SHARE / N.
LISTED_SHARE = 0.1
# A model that gives a lexicon's words less of its probability than this was trained on other kinds of text. It would
# charge so much for each word that the search drops some, so its weight is scaled down in proportion.
TRUSTED_COVERAGE = 0.5
HOTWORD_UNIGRAM = 1e-5  # the probability, before its bonus, of a hotword that the model lacks

# A word, and the text that tokens write for it.
Entry = tuple[str, str]


class LexiconArrays(NamedTuple):
    branches: Branches
    look_aheads: Array  # for each node, the unigram log-probability of the best word below it
    firsts: Array  # the entries that end at node n are those from firsts[n] to firsts[n + 1]
    symbols: Array  # of each entry
    raises: Array  # what each entry's log-probability is above that of its symbol
    unknown: UnknownWords


@dataclass(frozen=True, eq=False)
class Lexicon:
    entries: list[Entry]  # in the order of their nodes
    trie: LetterTrie
    order: Array  # each entry's place among the trie's words
    arrays: LexiconArrays
    trust: float = 1.0  # a factor on the model's weight


def model_lexicon(alphabet: Alphabet, language: Language, words: Iterable[str] | None = None) -> Lexicon:
    """The model's own words or word pieces, or those of them in `words`. Any other word may be spelled."""
    names = list(alphabet.ids if words is None else filter(alphabet.ids.__contains__, dict.fromkeys(words)))
    if alphabet.kind == Kind.OTHER_PIECES:
        texts = [text[1:] if text[0] == " " else JOINT_MARK + text for text in piece_texts(names) or ()]
    elif alphabet.kind == Kind.WORDS:
        texts = names
    else:
        return make_lexicon([], alphabet, language, closed=False)
    lexicon = make_lexicon(list(zip(names, texts, strict=True)), alphabet, language, closed=False)
    masses = np.exp(language.unigrams)
    if masses[lexicon.arrays.symbols].sum() < masses[[alphabet.ids[name] for name in names]].sum() / 4:
        raise BornlmError(mismatch(sorted(set(names) - {word for word, _ in lexicon.entries}), alphabet.tokens))
    return lexicon


def given_lexicon(words: Iterable[str | Sequence[str]], alphabet: Alphabet, language: Language) -> Lexicon:
    """Only these words. Each is a str, or a list of the word and then the tokens that spell it."""
    if alphabet.kind in (Kind.OTHER_PIECES, Kind.PHONES):
        raise BornlmError(f"`lexicon` needs a word model or a character model; this one has {alphabet.kind.value}")
    if not alphabet.has_words:
        raise BornlmError("`lexicon` needs a word model, or tokens that mark the breaks between words")
    if isinstance(words, Mapping):
        raise BornlmError("`lexicon` is a list; to spell a word, give a list of the word and then its tokens")
    texts = dict(zip(map(str.lower, alphabet.tokens.names), alphabet.token_texts, strict=True))
    texts |= dict(zip(alphabet.tokens.names, alphabet.token_texts, strict=True))
    entries = list(dict.fromkeys(filter(None, (_entry(word, texts, alphabet) for word in words))))
    lexicon = make_lexicon(entries, alphabet, language, closed=True)
    lost = sorted({word for word, _ in entries} - {word for word, _ in lexicon.entries})
    if not entries:
        raise BornlmError("`lexicon` holds no words")
    if len(lost) > len(lexicon.entries):
        raise BornlmError(f"`tokens` cannot spell most words of `lexicon`, such as {quote(lost[0])}")
    warn_of_unspelled(lost, "`lexicon`")
    if alphabet.kind != Kind.WORDS:
        return lexicon
    masses = np.exp(language.unigrams)
    known = np.setdiff1d(lexicon.arrays.symbols, language.vocabulary.unknown)
    return replace(lexicon, trust=min(1.0, float(masses[known].sum() / masses[1:-1].sum()) / TRUSTED_COVERAGE))


def make_lexicon(entries: list[Entry], alphabet: Alphabet, language: Language, closed: bool) -> Lexicon:
    """Leaves out the entries that tokens cannot spell."""
    letters, starts, kept = alphabet.encode([text for _, text in entries])
    trie = LetterTrie.of(letters, starts)
    order = np.argsort(trie.ends, kind="stable")
    entries = [entries[index] for index in kept.tolist()]
    symbols, unigrams, raises = np.full(len(kept), NO_SYMBOL), np.zeros(len(kept)), np.zeros(len(kept))
    unknown = free_words(len(alphabet.letters), allowed=not closed)
    if alphabet.kind in (Kind.WORDS, Kind.OTHER_PIECES):
        symbols = np.array([alphabet.symbol_of(word) for word, _ in entries], np.int64)
        unigrams, symbol = language.unigrams[symbols], language.vocabulary.unknown
        if closed:
            least = np.log(LISTED_SHARE / max(1, len(kept)))
            raises = np.where(symbols == symbol, least - unigrams, np.maximum(0, least - unigrams))
        else:
            raises = np.where(symbols == symbol, np.log(HOTWORD_UNIGRAM) - unigrams, 0.0)
            unknown = spelled_words(letters, starts, len(alphabet.letters), symbol, float(language.unigrams[symbol]))
    arrays = LexiconArrays(
        branches=trie.branches,
        look_aheads=trie.gather(unigrams + raises, np.maximum, -np.inf).astype(np.float32),
        firsts=np.searchsorted(trie.ends[order], np.arange(len(trie) + 1)).astype(np.int32),
        symbols=symbols[order].astype(np.int32),
        raises=raises[order],
        unknown=unknown,
    )
    return Lexicon([entries[index] for index in order.tolist()], trie, order, arrays)


def words_in(text: object, name: str) -> list[str]:
    """As a file's line would give them."""
    check_type(name, text, str, "a str")
    return TOKEN.findall(split_lines(str(text).replace("\n", " ") + "\n")[0])


def warn_of_unspelled(words: list[str], name: str) -> None:
    if words:
        others = f" and {len(words) - 1:,} more" * (len(words) > 1)
        warnings.warn(f"`tokens` cannot spell {quote(words[0])}{others} of {name}", BornlmWarning, stacklevel=2)


def _entry(given: str | Sequence[str], token_texts: dict[str, str], alphabet: Alphabet) -> Entry | None:
    check_type("each of `lexicon`", given, str | list | tuple, "a word, or a list of a word and its tokens")
    parts = [given] if isinstance(given, str) else given
    fields = [field for part in parts for field in words_in(part, "each word of `lexicon`")]
    if not fields or is_marker(fields[0]):
        return None
    word, *tokens = fields
    texts = [token_texts.get(token, token_texts.get(token.lower(), " " if token == "|" else None)) for token in tokens]
    spelled = "".join(filter(None, texts)).strip()
    if None in texts or " " in spelled:
        found = quote(" ".join(fields))
        raise BornlmError(f"`lexicon` has {found}; give one word a line, and after it at most the tokens that spell it")
    return alphabet.in_model_case(word), spelled or alphabet.in_model_case(word)
