"""Outputs that appear whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from physfusion_ros.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it onto `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        draft = scratch / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(scratch)


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse to write over an input, or over an existing file inside one."""
    for source in inputs:
        if (
            source is not None
            and source.exists()
            and path.exists()
            and (path.samefile(source) or source.resolve() in path.resolve().parents)
        ):
            raise InputError(f"{path} is part of the input; choose another output")


def unused(path: Path) -> Path:
    """The path, or the first with a number after its stem that does not exist."""
    return next(x for n in count(1) if not (x := path.with_stem(path.stem + f"-{n}" * (n > 1))).exists())


def natural_order(path: Path) -> str:
    """A sort key that puts 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)
