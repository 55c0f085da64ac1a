"""Running chapters in parallel, into the notebook cache that Sphinx reads."""

import hashlib
import importlib
import importlib.metadata
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from iclbook.book.chapters import BookError

_NUMERICAL_PACKAGES = ("numpy", "scipy", "sympy", "matplotlib")
# Chapters run side by side, one to a core.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


def execute(notebook: NotebookNode) -> NotebookNode:
    """Run a notebook in place, in this very interpreter's environment.

    A cell that raises is a BookError. So is one that warns, or writes anything to stderr.
    """
    try:
        with tempfile.TemporaryDirectory() as folder:
            # Timings would enter the cache's key through the cells' metadata.
            client = NotebookClient(
                notebook, km=_kernel_manager(folder), timeout=None, record_timing=False
            )
            client.execute(cwd=folder, env=os.environ | _ONE_THREAD, cleanup_kc=True)
    except (CellExecutionError, DeadKernelError) as error:
        raise BookError(re.sub(r"\x1b\[[0-9;]*m", "", str(error))) from error
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise BookError(f"this cell warned:\n{cell.source}\n{output.text}")
    return notebook


def _kernel_manager(folder: str) -> AsyncKernelManager:
    # With no folders to search, only the running environment's own kernel can be found.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # a socket file opens no port, so kernels cannot race for one
        manager.transport, manager.ip = "ipc", f"{folder}/kernel"
    return manager


def cache_folder(root: Path) -> Path:
    """A folder named after all that a chapter's outputs depend on, besides its own cells."""
    digest = hashlib.sha256(sys.version.encode())
    for package in _NUMERICAL_PACKAGES:
        digest.update(importlib.metadata.version(package).encode())
    for path in sorted([*root.glob("lib/**/*.py"), *root.glob("results/**/*.*")]):
        digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return root / "_build" / "cache" / digest.hexdigest()[:16]


def execute_all(
    chapters: dict[str, NotebookNode],
    folder: Path,
    jobs: int,
    report: Callable[[str], None],
) -> dict[str, NotebookNode]:
    """Every chapter with its outputs. Only those whose code has changed are run."""
    for stale in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(stale)
    cache = get_cache(folder)
    done = {}
    for name, notebook in chapters.items():
        try:
            done[name] = cache.merge_match_into_notebook(notebook)[1]
        except KeyError:
            continue
    pending = [name for name in chapters if name not in done]
    report(f"{len(done)} chapters unchanged, {len(pending)} to execute, {jobs} at a time")

    def timed(name: str) -> tuple[NotebookNode, float]:
        report(f"        started {name}")
        start = time.perf_counter()
        return execute(chapters[name]), time.perf_counter() - start

    # A kernel that had to build matplotlib's font list would say so on stderr.
    importlib.import_module("matplotlib.font_manager")
    failures = []
    pool = ThreadPoolExecutor(jobs)  # the work happens in the kernels' own processes
    try:
        running = {pool.submit(timed, name): name for name in pending}
        for count, future in enumerate(as_completed(running), start=1):
            name, progress = running[future], f"[{count:2}/{len(pending)}]"
            try:
                done[name], seconds = future.result()
            except BookError as error:
                failures.append(f"{name}: {error}")
                report(f"{progress} FAILED {name}")
                continue
            bundle = CacheBundleIn(done[name], name)
            cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)
            report(f"{progress} executed {name} in {seconds:.0f} s")
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not start the chapters that wait
    if failures:
        raise BookError("\n\n".join(failures))
    return {name: done[name] for name in chapters}
