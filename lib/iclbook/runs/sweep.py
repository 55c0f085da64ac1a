"""Load what is stored, compute the rest, and store each piece as it arrives."""

import importlib.util
import logging
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, as_completed
from os import PathLike
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from iclbook import locations, validation
from iclbook.linear.simulation.planning import MEMORY_LIMIT_GB
from iclbook.runs import executors
from iclbook.runs.pieces import Piece, Record, Request
from iclbook.runs.store import StoreError, find, save

CHECKPOINTS = "checkpoints"
Result = TypeVar("Result")
_log = logging.getLogger(__name__)


def load_or_compute(
    request: Request[Result],
    *,
    store: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """The result of a request, computing only the pieces that are not stored yet.

    Pieces are looked for in `store` (by default the reader's own folder) and among the
    book's results, and are written to `store` alone. They are computed by `jobs` local
    processes, or by the Dask cluster at the address `scheduler`, with the same numbers.
    """
    folders = search_path(store)
    return request.assemble(complete(request.pieces(), folders, jobs, scheduler))


def search_path(store: str | PathLike[str] | None) -> list[Path]:
    return [
        locations.reader_store() if store is None else Path(store),
        locations.BOOK_RESULTS,
    ]


def unstored(pieces: Sequence[Piece], folders: Sequence[Path]) -> list[Piece]:
    """The pieces that have no file. It opens none, so it is quick."""
    return [p for p in pieces if not any((f / p.file_name).is_file() for f in folders)]


def complete(
    pieces: Sequence[Piece],
    folders: Sequence[Path],
    jobs: int | None,
    scheduler: str | None,
) -> list[Record]:
    """A record for every piece. New ones are saved in the first of the folders."""
    if jobs is not None:
        jobs = validation.whole("jobs", jobs, minimum=1)
    distinct = {piece.file_name: piece for piece in pieces}
    found = {name: find(piece, folders) for name, piece in distinct.items()}
    records = {name: record for name, record in found.items() if record}
    if missing := [piece for name, piece in distinct.items() if name not in records]:
        _log.info(
            "%d of %d pieces to compute, about %.0f core-minutes, into %s",
            *(
                len(missing),
                len(distinct),
                sum(p.cost.seconds for p in missing) / 60,
                folders[0],
            ),
        )
        records |= _compute(missing, folders[0], jobs, scheduler)
    return [records[piece.file_name] for piece in pieces]


def _compute(
    pieces: list[Piece], folder: Path, jobs: int | None, scheduler: str | None
) -> dict[str, Record]:
    for package, advice in {k: v for p in pieces for k, v in p.extras.items()}.items():
        if not (scheduler or importlib.util.find_spec(package)):
            raise StoreError(advice)
    folder.mkdir(parents=True, exist_ok=True)  # fail before the work, not after it
    fit_in_memory = max(int(MEMORY_LIMIT_GB / max(p.cost.gigabytes for p in pieces)), 1)
    workers = min(jobs or min(executors.usable_cores(), fit_in_memory), len(pieces))
    pool = (
        executors.dask_cluster(scheduler)
        if scheduler
        else executors.local_processes(workers)
    )
    records, drafts = {}, folder.resolve() / CHECKPOINTS
    with pool as executor:
        running = {executor.submit(_work, piece, drafts): piece for piece in pieces}
        # disable=None shows the bar in a terminal only.
        for future in tqdm(
            as_completed(running), total=len(pieces), unit="piece", disable=None
        ):
            piece = running[future]
            try:
                records[piece.file_name] = future.result()
            except BrokenExecutor as error:
                raise StoreError(
                    "a worker was killed, perhaps for lack of memory. Finished pieces are "
                    "kept; run the same command to resume, with fewer jobs if need be"
                ) from error
            except Exception as error:  # from the solver, the worker or the scheduler
                raise StoreError(
                    f"a piece failed, and finished ones are kept: {type(error).__name__}: {error}"
                ) from error
            save(piece, records[piece.file_name], folder)
            (drafts / piece.file_name).unlink(missing_ok=True)
    return records


def _work(piece: Piece, drafts: Path) -> Record:
    return piece.compute(find(piece, [drafts]), lambda state: save(piece, state, drafts))
