"""ARPA files, in and out. A back-off n-gram is an instrument with a memory of 1."""
