"""From sequences to a trained model."""

from bornlm.training.trainer import train

__all__ = ["train"]
