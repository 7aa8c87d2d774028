"""The shapes of a routed transducer's arrays. They are checked before a kernel indexes them."""

import numpy as np

from bornlm.errors import BornlmError, check_type


def place_count(longest_source: int, steps: int) -> int:
    """The places at which the feedback network tells words apart."""
    return 2 * longest_source + 2 * steps + 1


def check_arrays(arrays: dict[str, np.ndarray], source_words: int, target_words: int) -> None:
    """The counts of words include id 0, which is a source's padding and a target's end."""
    check_type("`arrays`", arrays, dict, "a dict of arrays")

    def shape_of(name: str, axes: int) -> tuple[int, ...]:
        array = arrays.get(name)
        if not (isinstance(array, np.ndarray) and array.dtype.char in "fd" and array.ndim == axes and array.size):
            raise BornlmError(f"the array {name} is missing, or is not one of real numbers with {axes} axes")
        return array.shape

    routes, steps, channels, longest = shape_of("position", 4)
    cue_width = shape_of("cue", 2)[1]
    is_committee = getattr(arrays.get("control"), "ndim", 2) == 3
    members = shape_of("control", 3)[1] if is_committee else 1
    expected: dict[str, tuple[float, ...]] = {
        "constant": (routes, steps, target_words),
        "lexicon": (source_words, channels, target_words),
        "cue": (source_words, cue_width),
        "control": (longest * cue_width, members, routes / members) if is_committee else (longest * cue_width, routes),
    }
    if "gate" in arrays:
        width, units = shape_of("hidden", 2)
        expected |= {
            "embedding": (source_words + target_words + steps, width),
            "gate": (place_count(longest, steps), width),
            "hidden_bias": (units,),
            "second": (units, units),
            "output": (units, target_words),
            "output_bias": (target_words,),
        }
    if "familiarity" in arrays:
        expected |= {"familiarity": (source_words, longest), "least_length": (source_words,)}
    for name, shape in expected.items():
        if shape_of(name, len(shape)) != shape:
            raise BornlmError(f"the array {name} does not fit the vocabularies and the other arrays")
