"""Bringing the contents of an older language model's file up to the current format version."""

from bornlm.model.stored_automaton import INDICES
from bornlm.model.stored_numbers import take
from bornlm.storage import Contents


def migrate(contents: Contents) -> None:
    """In place. Version 1 always held `left` and the automaton's own arrays, and did not pack the start state."""
    header, arrays = contents
    if header["format_version"] == 1:
        for name in (*INDICES, "weights", "backoffs"):
            arrays[name] = arrays.pop(f"routes.{name}")
        real, imaginary = take(arrays, "start_state", ("float64",), (2, None, None))
        arrays["start"] = (real + imaginary).astype("float32")
        header["left"] = "given" if len(arrays["left"]) else "identity"
