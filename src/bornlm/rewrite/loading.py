"""Reading a transducer's model file."""

from typing import Any

from bornlm import storage
from bornlm.rewrite.paper.model import PaperTransducer
from bornlm.rewrite.paper.preparation import Preparation
from bornlm.rewrite.routed.model import RoutedTransducer
from bornlm.rewrite.transducer import KIND, Transducer
from bornlm.text import Vocabulary


def load(path: storage.PathLike) -> Transducer:
    with storage.read(path, KIND) as (header, arrays):
        common = _vocabulary(header["source"]), _vocabulary(header["target"]), header["training"]
        if header["family"] == PaperTransducer.family:
            real, imaginary = arrays["hamiltonian"]
            return PaperTransducer(*common, real + 1j * imaginary, Preparation(**header["preparation"]))
        if header["family"] == RoutedTransducer.family:
            return RoutedTransducer(*common, arrays)
        if header["family"] == "joint":
            from bornlm.rewrite.joint.model import JointTransducer  # it needs numba, which is slow to import

            return JointTransducer.from_contents(*common, storage.Contents(header, arrays))
        raise ValueError(f"its family, {header['family']}, is not known")


def _vocabulary(fields: dict[str, Any]) -> Vocabulary:
    return Vocabulary(**{**fields, "symbols": tuple(fields["symbols"])})
