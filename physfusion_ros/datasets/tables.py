"""Text files of numbers, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array

LARGEST_FILE_BYTES = 64 * 2**20
HEADER_WITHIN_LINES = 20


def read_lines(path: Path, largest_bytes: int = LARGEST_FILE_BYTES) -> list[str]:
    """The lines of a UTF-8 file."""
    if path.stat().st_size > largest_bytes:
        raise InputError(f"{path} is larger than the limit of {largest_bytes >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number, separator and lower-case names of the first line that names every required column."""
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        separator = max(",;\t|", key=line.count)
        names = [name.strip(' "').lower() for name in line.split(separator)]
        if set(required) <= set(names):
            return number, separator, names
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}")


def read_words(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a CSV file of text, by lower-case name."""
    lines = read_lines(path)
    number, separator, names = _header(path, lines, required)
    return list(csv.DictReader(lines[number:], names, restval="", delimiter=separator, skipinitialspace=True))


def read_columns(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), rows: int | None = None
) -> dict[str, Array]:
    """Numeric columns of a CSV file by lower-case name; an empty cell is NaN.

    The header is the first line that names every required column, and gives the separator. An
    empty file has no rows.
    """
    lines = read_lines(path)
    if not any(map(str.strip, lines)):
        return {name: np.zeros(0) for name in required}
    number, separator, names = _header(path, lines, required)
    wanted = [name for name in (*required, *optional) if name in names]
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{path}, line {number}: two columns are named '{twice[0]}'")
    columns = [names.index(name) for name in wanted]
    body = {
        n: text
        for n, text in enumerate(lines[number:][: rows and rows + HEADER_WITHIN_LINES], number + 1)
        if text.strip(' \t,;|"') and not text.startswith("# ")
    }
    if not body:
        return {name: np.zeros(0) for name in wanted}
    texts = list(body.values())[:rows]
    if separator != ",":
        texts = [text.replace(",", ".") for text in texts]
    widths = [text.count(separator) for text in texts]
    if max(widths) > len(names) - 1 and any(
        text.rstrip(f" {separator}").count(separator) >= len(names) for text in texts
    ):
        raise InputError(
            f"{path}, line {list(body)[int(np.argmax(widths))]}: more cells than the header has names"
        )
    try:
        table = np.loadtxt(texts, delimiter=separator, usecols=columns, quotechar='"', comments=None, ndmin=2)
    except ValueError:
        table = np.array(
            [_cells(path, n, text.split(separator), columns) for n, text in zip(body, texts, strict=False)]
        )
    return dict(zip(wanted, table.T, strict=True))


def _cells(path: Path, line: int, cells: list[str], columns: list[int]) -> list[float]:
    if len(cells) <= max(columns):
        raise InputError(f"{path}, line {line}: fewer cells than the header has names")
    return [_number(path, line, cells[column].strip(' "') or "nan") for column in columns]


def _number(path: Path, line: int, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{path}, line {line}: '{text[:40]}' is not a number") from None


def read_rows(path: Path) -> dict[int, list[float]]:
    """The numbers on each line of a headerless file, by line number.

    Words before a line's first number are its name, and lines with no number are passed over.
    """
    rows = {}
    for number, line in enumerate(read_lines(path), 1):
        text = line.partition("#")[0].rpartition(":")[2]
        # Between digits a comma is a decimal mark, unless nothing else separates the numbers.
        if re.search(r"\d[;\s]+[-+\d]", text):
            text = re.sub(r"(?<=\d),(?=\d)", ".", text)
        words = re.findall(r'[^\s,;"\[\]]+', text)
        start = next((i for i, word in enumerate(words) if re.match(r"[-+.]?\d", word)), len(words))
        if words[start:]:
            rows[number] = [_number(path, number, word) for word in words[start:]]
    return rows
