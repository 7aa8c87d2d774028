"""The paper family: the transducer of Chen (2002)."""
