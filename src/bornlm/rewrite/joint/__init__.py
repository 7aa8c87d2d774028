"""The `joint` family: language models over sequences of links, each a source symbol and its chunk of the target."""
