"""Writes the files that builds read."""

import os
from pathlib import Path


def replace(file: Path, text: str, mode: int = 0o644) -> None:
    """In one step, since a build may be using the file, and only if it changes."""
    if file.exists() and file.read_text() == text:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.write_text(text)
    draft.chmod(mode)
    draft.replace(file)
