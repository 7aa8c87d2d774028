"""The mathematics of the appendix to Basile and Tamburini (2017), in its notation. See docs/paper.md."""

from bornlm.appendix.equations import C, R, T, V, gradient, probability
from bornlm.appendix.unitaries import Unitaries

__all__ = ["C", "R", "T", "Unitaries", "V", "gradient", "probability"]
