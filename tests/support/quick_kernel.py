"""Runs notebooks as `execute` does, in a fraction of the time, for the tests that run many.

The runs of one test share a copy of a process that has imported the libraries already, and
their algebra is worked out once. That process computes its heavy runs itself, and
saves no picture. The build and the tests of the commands use real kernels and real workers.
"""

import copy
import gc
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import cloudpickle
import sympy
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_output
from threadpoolctl import threadpool_limits
from traitlets.config import Config

from iclbook.book import figure_data, figures
from iclbook.locations import STORE_VARIABLE
from iclbook.runs import executors

CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
CONTEXT = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
CONTEXT.set_forkserver_preload(
    [
        *("iclbook.book.explorers", "iclbook.book.page", "iclbook.experiments.catalogue"),
        *("matplotlib.backends.backend_agg", "myst_nb.ext.glue", "nbformat"),
        *("iclbook.book.diagrams", "numba", "sympy.physics.units", "sympy.tensor.tensor"),
        *("torch", "torch._dynamo"),  # the second is what an optimiser imports
    ]
)


def execute(notebooks, store, draw=True):
    """With `draw`, each plot is still worked out, so that a bad one warns or raises."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, CONTEXT, _prepare, (str(store), folder, draw)) as process,
    ):
        for notebook in notebooks:
            cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
            outputs = process.submit(_run, [cell.source for cell in cells]).result()
            for cell, shown in zip(cells, outputs, strict=True):
                cell.outputs = shown


class _InThisProcess(ThreadPoolExecutor):
    """It sees a sabotaged library, and still needs work that could be sent to a worker."""

    def submit(self, *work):
        return super().submit(*cloudpickle.loads(cloudpickle.dumps(work)))


def _remember(module, name):
    """For a function whose result depends on its arguments alone."""
    function, results = getattr(module, name), {}

    def remembering(*arguments, **options):
        key = cloudpickle.dumps((arguments, options))
        if key not in results:
            results[key] = function(*arguments, **options)
        result = results[key]
        return result if isinstance(result, sympy.Expr) else copy.deepcopy(result)

    setattr(module, name, remembering)


def _prepare(store, folder, draw):
    def publish(name, figure):
        if draw and figure_data.table(figure):
            figure.set_layout_engine("none")
            figure.draw_without_rendering()

    gc.freeze()  # or each collection would walk, and so copy, all that was imported
    figures.publish, os.environ[STORE_VARIABLE] = publish, store
    executors.local_processes = lambda jobs: _InThisProcess(1)
    for name in ("factor", "integrate", "limit", "series", "simplify", "solve"):
        _remember(sympy, name)
    os.chdir(folder)
    threadpool_limits(1)


def _run(sources):
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.reset(new_session=False)
    shell.display_formatter.active_types = shell.display_formatter.format_types
    outputs = []
    for source in sources:
        with capture_output() as captured:
            result = shell.run_cell(source)
        assert result.success, f"{source}\n{captured.stdout}"
        shown = [
            new_output("display_data", output.data, metadata=output.metadata or {})
            for output in captured.outputs
        ]
        if captured.stderr:
            shown.append(new_output("stream", name="stderr", text=captured.stderr))
        outputs.append(shown)
    return outputs
