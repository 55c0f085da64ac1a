"""Where pieces are computed: in local processes, or on a Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import loky

from iclbook.runs.store import StoreError

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
_log = logging.getLogger(__name__)


def usable_cores() -> int:
    """Respects a container's or a batch job's share of the machine."""
    return int(loky.cpu_count())


@contextmanager
def local_processes(jobs: int) -> Iterator[Executor]:
    # Idle workers exit by themselves, so none outlives a parent that was killed.
    executor = loky.ProcessPoolExecutor(jobs, timeout=10, env=ONE_THREAD)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise StoreError(
            "a scheduler needs the cluster extra: pip install 'iclbook[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StoreError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        _log.info("%d workers are connected to %s", len(client.nthreads()), address)
        yield client.get_executor(pure=False)
