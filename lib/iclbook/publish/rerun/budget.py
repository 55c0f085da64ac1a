"""What a run will cost, from the chapter's own `plan` cells, before anything heavy starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from iclbook.cost import Cost
from iclbook.publish.chapters import BookError, tagged
from iclbook.runs.loading import unstored
from iclbook.runs.pieces import Piece, Request

_OVERHEAD = Cost(
    seconds=10, gigabytes=0.3
)  # a kernel, the algebra, the figures, the page


@dataclass(frozen=True)
class Estimate:
    cost: Cost
    pieces: list[Piece]  #: of the heavy runs that the chapter will load


def estimate(
    notebook: NotebookNode, runs: list[dict[str, Any]], folders: list[Path]
) -> Estimate:
    """A plan cell may set `seconds` and `gigabytes`, and may make requests for heavy runs."""
    seconds, gigabytes = 0.0, 0.0
    pieces: dict[str, Piece] = {}
    for values in runs:
        names = dict(values)
        try:
            exec(
                "\n".join(tagged(notebook, "plan")), names
            )  # the book's code, not the reader's
        except ValueError as error:
            raise BookError(str(error)) from None
        seconds += _OVERHEAD.seconds + names.get("seconds", 0)
        gigabytes = max(gigabytes, names.get("gigabytes", 0))
        del names["__builtins__"]
        for request in requests_in(names):
            pieces |= {piece.file_name: piece for piece in request.pieces()}
    for piece in unstored(list(pieces.values()), folders):
        seconds, gigabytes = (
            seconds + piece.cost.seconds,
            max(gigabytes, piece.cost.gigabytes),
        )
    return Estimate(Cost(seconds, gigabytes + _OVERHEAD.gigabytes), list(pieces.values()))


def requests_in(value: Any) -> list[Request[Any]]:
    """Those that a name holds, by themselves or in lists and dictionaries."""
    if isinstance(value, list | dict):
        entries = value.values() if isinstance(value, dict) else value
        return [request for entry in entries for request in requests_in(entry)]
    return [value] if isinstance(value, Request) and not isinstance(value, type) else []


def enforce(cost: Cost, max_minutes: float, max_gb: float) -> None:
    raises = []
    if not cost.seconds <= 60 * max_minutes:
        raises.append(f"--max-minutes (now {max_minutes:g})")
    if not cost.gigabytes <= max_gb:
        raises.append(f"--max-gb (now {max_gb:g})")
    if raises:
        raise BookError(
            f"this run is estimated at {describe(cost)}, which is past the limit. "
            f"Ask for less, or raise {' and '.join(raises)}"
        )


def describe(cost: Cost) -> str:
    time = (
        f"{cost.seconds:.0f} seconds"
        if cost.seconds < 120
        else f"{cost.seconds / 60:.3g} minutes"
    )
    return f"{time} of one core and {cost.gigabytes:.2g} GB"
