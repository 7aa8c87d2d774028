"""From the text of a pattern to a syntax tree, and from that to a minimal acceptor."""

from bornlm.acceptors.regex.classes import Classes
from bornlm.acceptors.regex.pattern import Pattern, compile_pattern

__all__ = ["Classes", "Pattern", "compile_pattern"]
