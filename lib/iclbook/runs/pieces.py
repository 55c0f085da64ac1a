"""A heavy run is a list of independent pieces, each known by its resolved parameters."""

import hashlib
import importlib.metadata
import json
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol, TypeVar, runtime_checkable

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from iclbook.linear.problem import Cost

Arrays = dict[str, NDArray[Any]]
Result_co = TypeVar("Result_co", covariant=True)


@dataclass(frozen=True)
class Record:
    """A finished piece."""

    arrays: Arrays
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Piece:
    #: Names the folder. Give it a new number whenever the same parameters would yield
    #: other arrays, so that old results are never mistaken for new ones.
    experiment: str
    function: Callable[..., Arrays]
    parameters: dict[str, Any]  #: plain JSON values, the seed among them
    cost: Cost

    @property
    def file_name(self) -> str:
        text = json.dumps(self.parameters, sort_keys=True, allow_nan=False)
        return f"{self.experiment}/{hashlib.sha256(text.encode()).hexdigest()[:16]}.npz"

    def compute(self) -> Record:
        """Meant for a worker process, which it leaves limited to one BLAS thread.

        That avoids oversubscription, and makes the rounding the same on every executor.
        """
        threadpool_limits(1)
        start = time.process_time()
        arrays = self.function(**self.parameters)
        provenance = {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "cpu_seconds": round(time.process_time() - start, 2),
            "machine": platform.machine(),
            "python": platform.python_version(),
        }
        versions = {
            name: importlib.metadata.version(name)
            for name in ("iclbook", "numpy", "scipy")
        }
        return Record(arrays, provenance | versions)


@runtime_checkable
class Request(Protocol[Result_co]):
    def pieces(self) -> list[Piece]: ...

    def assemble(self, records: list[Record]) -> Result_co:
        """The result, from one record for each piece, in their order."""
        ...
