import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="lm.arpa"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
