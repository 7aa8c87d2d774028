"""Sets of sequences as finite automata. `regex` compiles a pattern to one."""

from bornlm.acceptors.acceptor import DEAD, Acceptor, Component, anything, usable_ids

__all__ = ["DEAD", "Acceptor", "Component", "anything", "usable_ids"]
