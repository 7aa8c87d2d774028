"""Sets of sequences as finite automata. `regex` compiles a pattern to one."""

from bornlm.acceptors.acceptor import DEAD, Acceptor, anything, usable_ids
from bornlm.acceptors.arcs import ArcTable

__all__ = ["DEAD", "Acceptor", "ArcTable", "anything", "usable_ids"]
