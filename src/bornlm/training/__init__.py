"""From sequences to a trained model."""

from bornlm.training.api import train

__all__ = ["train"]
