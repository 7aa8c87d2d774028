"""The named choices of training, apart from it so that the command line can list them without importing it."""

from typing import Literal

Family = Literal["free", "paper"]
Size = Literal["small", "default", "large"]
Backend = Literal["numba", "torch"]
Start = Literal["learned", "paper"]
Optimiser = Literal["adam", "cayley"]
