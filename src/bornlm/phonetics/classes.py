"""Ready classes of symbols: the vowels and consonants of IPA, ARPAbet and the Latin alphabet."""

import re
from collections.abc import Callable, Sequence
from unicodedata import category, name, normalize

_VOWEL_LETTERS = frozenset("aeiouyæøœıəɐɑɒɔɘɚɛɜɝɞɤɨɩɪɯɵɶɷʉʊʌʏᵻᵿɿʅ")
_GREEK_IN_IPA = frozenset("βθχ")
_SYLLABIC, _NONSYLLABIC = frozenset("\u0329\u030d"), frozenset("\u032f\u0311")
_IPA_ONLY = re.compile("[\u0250-\u02ff\u0361\u035cθχβ]")

# CMUdict's phones, and those that TIMIT adds.
_ARPABET_VOWEL = re.compile("(?:A[AEHOWXY]|AXR|AX-H|E[HRY]|I[HXY]|O[WY]|U[HWX])([012])?", re.IGNORECASE)
_ARPABET_CONSONANT = re.compile("[BDFGKLMNPQRSTVWYZ]|[CDHJSTWZ]H|N[GX]|DX|HV|[BDGKPT]CL|(E[LMN]|ENG)", re.IGNORECASE)


def _ipa(symbol: str) -> list[str]:
    letters, marks = _letters(symbol), set(normalize("NFD", symbol))
    if not letters:
        return []
    if _VOWEL_LETTERS.isdisjoint(letters):
        return ["C", "syllabic"] if marks & _SYLLABIC else ["C"]
    if (_VOWEL_LETTERS | {"j", "w"}).issuperset(letters):  # a diphthong may be written "aj"
        return ["V", "nonsyllabic"] if marks & _NONSYLLABIC and len(letters) == 1 else ["V"]
    return []


def _arpabet(symbol: str) -> list[str]:
    if vowel := _ARPABET_VOWEL.fullmatch(symbol):
        return ["V", f"V{vowel[1]}"] if vowel[1] else ["V"]
    if consonant := _ARPABET_CONSONANT.fullmatch(symbol):
        return ["C", "syllabic"] if consonant[1] else ["C"]
    return []


def _latin(symbol: str) -> list[str]:
    letters = _letters(symbol.lower())
    kinds = {letter in _VOWEL_LETTERS for letter in letters}
    if len(kinds) != 1 or len(letters) > 3:
        return []
    return [*("VC" if letters == "y" else "V" if True in kinds else "C"), *["capital"] * symbol[0].isupper()]


def _letters(symbol: str) -> str:
    """A symbol's letters without their marks, or nothing if one is of another script."""
    letters = "".join(char for char in normalize("NFD", symbol) if category(char) in ("Ll", "Lu", "Lt", "Lo"))
    return letters if all(char in _GREEK_IN_IPA or name(char, "").startswith("LATIN") for char in letters) else ""


# For each alphabet, the names of the classes that a symbol is in.
ALPHABETS: dict[str, Callable[[str], list[str]]] = {
    "ipa": _ipa,
    "arpabet": _arpabet,
    "latin": _latin,
    "any": lambda symbol: [] if symbol.isspace() else ["X"],
}


def ready_classes(alphabet: str, symbols: Sequence[str]) -> dict[str, list[str]]:
    """Those of an alphabet's classes that have members among the symbols."""
    classes: dict[str, list[str]] = {}
    for symbol in symbols:
        for class_name in ALPHABETS[alphabet](symbol):
            classes.setdefault(class_name, []).append(symbol)
    return classes


def recognise_alphabet(symbols: Sequence[str], are_segments: bool) -> str | None:
    """The alphabet in which most of the symbols that hold letters are vowels or consonants, if there is one."""
    if len(symbols) > 2000:  # words, or a script of thousands of characters
        return None
    lettered = [symbol for symbol in symbols if any(map(str.isalpha, symbol))]
    is_ipa = are_segments or any(map(_IPA_ONLY.search, symbols))
    for alphabet in ("arpabet", "ipa" if is_ipa else "latin"):
        kinds = [classes[0] for classes in map(ALPHABETS[alphabet], lettered) if classes]
        if "V" in kinds and len(kinds) > 0.75 * len(lettered):
            return alphabet
    return None
