"""`iclbook run`: check the parameters, weigh the cost, execute, and deliver the files."""

import copy
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from papermill.parameterize import parameterize_notebook

from iclbook.claims import ledger
from iclbook.publish import quoted
from iclbook.publish.chapters import BookError
from iclbook.publish.editions import Edition, in_edition
from iclbook.publish.execution import CellError, execute, in_parallel
from iclbook.publish.output.destination import Destination
from iclbook.publish.rerun import budget, files, parameters, pictures, sweep_index
from iclbook.publish.rerun.given_values import GivenTexts
from iclbook.publish.rerun.outcome import Outcome, settings
from iclbook.publish.typesetting import list_assets
from iclbook.runs.loading import complete, search_path


@dataclass(frozen=True)
class Resources:
    jobs: int
    scheduler: str | None
    store: Path | None
    max_minutes: float
    max_gb: float


def run(
    root: Path,
    chapter: str,
    given: dict[str, GivenTexts],
    out: Path,
    resources: Resources,
    report: Callable[[str], None] = print,
    force: bool = False,
    edition: Edition = "reader",
) -> None:
    chapter, notebook = parameters.find_chapter(root, chapter)
    # Cut first, so that no solution runs, and nothing that one computes can be written.
    notebook = in_edition(chapter, notebook, edition)
    declared = parameters.declared(notebook)
    runs = parameters.resolve(declared, given)
    values = [parameters.with_defaults(declared, changes) for changes in runs]
    folders = search_path(resources.store)
    estimate = budget.estimate(notebook, values, folders)
    budget.enforce(estimate.cost, resources.max_minutes, resources.max_gb)
    names = [_folder_name(index, runs) for index in range(len(runs))]
    destination = Destination(root, out, "run", force, edition)
    destination.reserve(
        files.expected(chapter, notebook, names), lambda: list_assets(root)
    )

    report(f"{chapter}: about {budget.describe(estimate.cost)}")
    jobs = int(min(resources.jobs, resources.max_gb / estimate.cost.gigabytes))
    # Heavy runs go first and from here, where progress shows. The kernels then load them.
    complete(estimate.pieces, folders, jobs, resources.scheduler)

    def attempt(index: int, stop: threading.Event) -> tuple[NotebookNode, str | None]:
        edited = with_parameters(notebook, runs[index])
        try:
            return execute(edited, folders[0], stop), None
        except CellError as error:
            return edited, error.summary

    outcomes = []
    with _staged(destination, report) as made:
        with in_parallel(attempt, range(len(runs)), jobs) as finished:
            for index, (executed, error) in finished:
                outcome = Outcome(
                    names[index],
                    runs[index],
                    values[index],
                    quoted.numbers(executed),
                    ledger.gather(chapter, executed),
                    error,
                    pictures.shown(executed),
                )
                files.write(root, chapter, executed, outcome, made, edition)
                outcomes.append(outcome)
                _report(outcome, report)
        if len(runs) > 1:
            sweep_index.write(root, chapter, sorted(outcomes, key=lambda o: o.name), made)
        if stopped := [settings(o.changes) for o in outcomes if o.error]:
            raise BookError(f"a cell stopped the run with {'; '.join(stopped)}")
    report(f"The page is at {out / 'index.html'}")


def with_parameters(notebook: NotebookNode, changes: dict[str, Any]) -> NotebookNode:
    """A copy, with papermill's cell of new values after the parameters cell."""
    edited = copy.deepcopy(notebook)
    edited.metadata["papermill"] = {}  # what papermill adds to a notebook that it loads
    for cell in edited.cells:
        cell.metadata.setdefault("tags", [])
    return parameterize_notebook(edited, changes, comment="This run's values")


@contextmanager
def _staged(destination: Destination, report: Callable[[str], None]) -> Iterator[Path]:
    """A folder to fill. What a run that stops has made is kept, but replaces nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        (made := Path(scratch, "made")).mkdir(0o700)
        try:
            yield made
        except BaseException:
            if any(made.iterdir()):
                with _rescuing(made, destination):
                    if destination.has_output():
                        place = destination.set_aside(made, "stopped")
                    else:
                        place = destination.out
                        destination.deliver(made, report)
                report(f"The work so far, with its notebooks, is in {place}")
            raise
        with _rescuing(made, destination):
            destination.deliver(made, report)


@contextmanager
def _rescuing(made: Path, destination: Destination) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Renaming takes no room, so it works even if this disk is the full one.
        kept = made.rename(made.parent.with_name(f"iclbook-{made.parent.name}"))
        raise BookError(
            f"cannot write to {destination.out}: {error}\nThe finished runs are in {kept}"
        ) from error


def _report(outcome: Outcome, report: Callable[[str], None]) -> None:
    report(f"{settings(outcome.changes)}: {outcome.error or outcome.tally}")
    for entry in outcome.entries:
        if entry.mark in ledger.FAULTS:
            report(f"  {ledger.describe_failure(entry)}")


def _folder_name(index: int, runs: list[dict[str, Any]]) -> str:
    if len(runs) == 1:
        return ""
    varied = [name for name in runs[0] if any(r[name] != runs[0][name] for r in runs)]
    label = "_".join(f"{name}-{runs[index][name]}" for name in varied)
    return f"{index + 1:03}_" + re.sub(r"[^\w.-]", "", label, flags=re.ASCII)[:80]
