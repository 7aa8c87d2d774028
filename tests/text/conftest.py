import pytest

from bornlm.text import END, Layout, read_corpus


@pytest.fixture
def write(tmp_path):
    def write(content, name="train.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def spell():
    """A corpus as lists of symbol names."""

    def spell(corpus):
        spans = [corpus.symbols[a:b] for a, b in zip(corpus.offsets, corpus.offsets[1:], strict=False)]
        assert all(span[-1] == END for span in spans)
        assert corpus.offsets[-1] == len(corpus.symbols)
        return [[corpus.vocabulary.names[index] for index in span[:-1]] for span in spans]

    return spell


@pytest.fixture
def read(write, spell):
    def read(content, name="train.txt", unit=None, **flags):
        return spell(read_corpus(write(content, name), Layout(**flags), unit=unit))

    return read
