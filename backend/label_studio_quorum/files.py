"""Writing a file so that nobody ever reads half of it."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from label_studio_quorum.errors import QuorumError

STANDARD_OUTPUT = Path("/dev/stdout")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` if the block ends well. Missing folders are made."""
    try:
        if (piped := path == STANDARD_OUTPUT) or (path.exists() and not path.is_file()):
            # A pipe or a device must be written to and not replaced. A shell's file is not even opened anew, or its
            # next writer would start where this one did.
            with os.fdopen(os.dup(1), "wb") if piped else path.open("ab") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("xb") as file:
                replaces = target.exists()
                if replaces:
                    # A file that was kept from other users stays so.
                    shutil.copymode(target, draft)
                yield file
                if replaces:
                    # Or a power cut could leave neither the old file nor the new.
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise QuorumError(f"cannot write {path} ({error.strerror}); choose a place that can be written to") from None
