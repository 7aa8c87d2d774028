"""Writing a picture or a program."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from bornlm import storage
from bornlm.errors import BornlmError


def write_file(path: storage.PathLike, data: bytes) -> None:
    """A failure leaves the old file as it was."""
    target = storage.check_writable(path)
    try:
        with TemporaryDirectory(prefix=".bornlm-", dir=target.parent) as folder:
            (draft := Path(folder, "draft")).write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise BornlmError(f"cannot write {path}: {error.strerror}") from None
