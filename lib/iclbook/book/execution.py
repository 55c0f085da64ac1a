"""Running notebooks, each in its own kernel and several at a time."""

import importlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from iclbook.book.chapters import BookError
from iclbook.locations import STORE_VARIABLE
from iclbook.runs.executors import ONE_THREAD

Job = TypeVar("Job")
Done = TypeVar("Done")


class CellError(BookError):
    def __init__(self, details: str, summary: str) -> None:
        super().__init__(re.sub(r"\x1b\[[0-9;]*m", "", details))  # less its colours
        self.summary = " ".join(summary.split())


def execute(notebook: NotebookNode, store: Path) -> NotebookNode:
    """Run a notebook in place, in this interpreter's environment and on one thread."""
    environment = os.environ | ONE_THREAD | {STORE_VARIABLE: str(store.resolve())}
    with tempfile.TemporaryDirectory() as folder:
        # Timings would enter the cache's key through the cells' metadata.
        client = NotebookClient(
            notebook, km=_kernel_manager(folder), timeout=None, record_timing=False
        )
        try:
            client.execute(cwd=folder, env=environment, cleanup_kc=True)
        except CellExecutionError as error:
            raise CellError(str(error), f"{error.ename}: {error.evalue}") from error
        except DeadKernelError as error:
            raise CellError(
                str(error), "the kernel died, perhaps for lack of memory"
            ) from error
    return notebook


def warnings_in(notebook: NotebookNode) -> list[str]:
    return [
        f"this cell warned:\n{cell.source}\n{output.text}"
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if output.get("name") == "stderr"
    ]


def in_parallel(
    work: Callable[[Job], Done], jobs: Iterable[Job], at_a_time: int
) -> Iterator[tuple[Job, Done]]:
    """Results as they come. Threads suffice, since each only waits for its kernel."""
    # A kernel that had to build matplotlib's font list would say so on stderr.
    importlib.import_module("matplotlib.font_manager")
    pool = ThreadPoolExecutor(at_a_time)
    try:
        running = {pool.submit(work, job): job for job in jobs}
        for future in as_completed(running):
            yield running[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not start the jobs that wait


def _kernel_manager(folder: str) -> AsyncKernelManager:
    # With no folders to search, only the running environment's own kernel can be found.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # a socket file opens no port, so kernels cannot race for one
        manager.transport, manager.ip = "ipc", f"{folder}/kernel"
    return manager
