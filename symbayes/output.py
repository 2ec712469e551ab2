"""Writing a file whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from symbayes.errors import InputError


def check_destination(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse early what ``write_whole`` would refuse after the work."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder: name a file to write")
    if not os.path.isdir(Path(path).parent):
        raise InputError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if os.path.exists(path) and any(
        os.path.exists(each) and os.path.samefile(path, each) for each in inputs
    ):
        raise InputError(f"{path} is an input, and is never overwritten: choose another name")


def write_whole(path: str | Path, data: str | bytes, inputs: Iterable[str | Path] = ()) -> None:
    check_destination(path, inputs)
    content = data.encode() if isinstance(data, str) else data
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device must be written to, not replaced.
            Path(path).write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
