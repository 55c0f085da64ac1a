"""One piece, one file: an .npz archive that also holds a metadata.json."""

import io
import json
import logging
import os
import uuid
import zipfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from iclbook.runs.pieces import Piece, Record

FORMAT_VERSION = 1
_METADATA = "metadata.json"
_log = logging.getLogger(__name__)


class StoreError(Exception):
    """A result cannot be read, written or computed. The message says what to do.

    Examples
    --------
    >>> from iclbook import runs
    >>> try:
    ...     runs.load_or_compute(runs.Grid(lambda x: {"y": 1 / x}, x=[0]))
    ... except runs.StoreError as error:
    ...     print(str(error).partition(",")[0])
    the cell <lambda>(x=0) failed
    """


class _Damaged(StoreError):
    pass


def read(path: str | PathLike[str]) -> Record:
    """Any stored piece, whole, even if no request of today's library names it.

    Parameters
    ----------
    path
        Its file, such as ``store/risk-2/0123456789abcdef.npz``.

    Examples
    --------
    >>> from iclbook import locations, runs
    >>> path = min(locations.BOOK_RESULTS.glob("peak-1/*.npz"))
    >>> runs.read(path).parameters["pools"], list(runs.read(path).arrays)
    (400, ['errors', 'xi'])
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise StoreError(f"cannot read {path}: {error.strerror}") from error
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            about = json.loads(archive.read(_METADATA))  # read() verifies the checksum
            if about["format_version"] <= FORMAT_VERSION:
                arrays = {
                    name: np.load(io.BytesIO(archive.read(f"{name}.npy")))
                    for name in about["arrays"]
                }
                return Record(
                    arrays, about["provenance"], about["experiment"], about["parameters"]
                )
    except Exception as error:  # a flipped bit can surface as almost any type
        raise _Damaged(f"{path} is damaged, or is no stored piece ({error})") from error
    raise StoreError(
        f"{path} has format {about['format_version']}, and this iclbook reads up "
        f"to {FORMAT_VERSION}: update iclbook, or use another store"
    )


def find(piece: Piece, folders: Iterable[Path]) -> Record | None:
    """The first sound copy. A damaged one is named, and passed over."""
    for path in filter(Path.is_file, (folder / piece.file_name for folder in folders)):
        try:
            if (record := read(path)).parameters == piece.parameters:
                return record
            raise _Damaged(
                f"{path} is damaged (it holds the result for other parameters)"
            )
        except _Damaged as error:
            _log.warning("%s, and will not be used", error)
    return None


def save(piece: Piece, record: Record, folder: Path) -> None:
    """A reader of the folder sees the whole file or none, whatever happens meanwhile."""
    path = folder / piece.file_name
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(_encode(piece, record))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(
            f"cannot write {path}: {error.strerror}. Finished pieces are kept; mend that "
            "and run the same command to resume"
        ) from error


def _encode(piece: Piece, record: Record) -> bytes:
    metadata = {
        "format_version": FORMAT_VERSION,
        "experiment": piece.experiment,
        "parameters": piece.parameters,
        "arrays": list(record.arrays),
        "provenance": record.provenance,
    }
    buffer = io.BytesIO()
    # np.savez would take an array named "file" for its own argument.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in record.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        archive.writestr(_METADATA, json.dumps(metadata))
    return buffer.getvalue()
