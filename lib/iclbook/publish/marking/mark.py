"""`iclbook mark`: find the notebooks, mark several at a time, and deliver the table."""

import itertools
import os
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from iclbook.book import spreadsheets
from iclbook.publish.chapters import BookError, read_chapters
from iclbook.publish.execution import CellError, in_parallel
from iclbook.publish.marking import submissions, table, trial
from iclbook.publish.marking.exercises import choose, read_exercises
from iclbook.publish.marking.trial import Marks


def mark(
    root: Path,
    folder: Path,
    out: Path,
    *,
    weeks: Collection[int] = (),
    exercises: Collection[str] = (),
    seconds: int = 60,
    jobs: int = 1,
    force: bool = False,
    report: Callable[[str], None] = print,
) -> None:
    _refuse_a_wrong_place(out, force)
    chapters = read_chapters(root)
    chosen = choose(root, read_exercises(root, chapters), weeks, exercises)
    if not (paths := submissions.find(folder)):
        raise BookError(f"there is no notebook (.ipynb) in {folder} or its subfolders")
    out.parent.mkdir(parents=True, exist_ok=True)

    def attempt(path: Path, stop: threading.Event) -> Marks:
        try:
            handed_in = submissions.read(path, chapters)
            name = handed_in.chapter
            if checked := [e for e in chosen if e.chapter == name and e.check]:
                return trial.mark(handed_in, chapters[name], checked, seconds, stop)
            return Marks(name, remarks=[f"No chosen exercise of {name} has a check."])
        except CellError as error:
            return Marks(remarks=[f"Not marked: the chapter failed ({error.summary})."])
        except BookError as error:
            return Marks(remarks=[str(error)])

    files: dict[str, Marks] = {}
    try:
        with in_parallel(attempt, paths, jobs) as finished:
            for count, (path, marks) in enumerate(finished, 1):
                files[name := path.relative_to(folder).as_posix()] = marks
                report(f"[{count}/{len(paths)}] {table.printable(name)}")
    finally:
        if files := dict(sorted(files.items())):
            report(f"\n{table.for_terminal(files)}\n")
            # Part of a table replaces nothing, and a file may have appeared meanwhile.
            place = out if force and len(files) == len(paths) else _unused(out)
            spreadsheets.save(table.as_csv(files, chosen), place)
            report(f"The marks of {len(files)} of {len(paths)} notebooks are in {place}")

    answered = {marks.chapter for marks in files.values()}
    unchecked = [e for e in chosen if not e.check]
    if to_read := [
        e.number for e in unchecked if weeks or exercises or e.chapter in answered
    ]:
        report(f"These exercises have no check, so read them: {', '.join(to_read)}")
    left_out = [
        p for p in submissions.without_notebook(folder, paths) if not p.samefile(place)
    ]
    if left_out:
        names = ", ".join(table.printable(path.name) for path in left_out)
        report(f"No notebook was found in: {names}")


def _refuse_a_wrong_place(out: Path, force: bool) -> None:
    if out.suffix.lower() != ".csv":
        raise BookError(f"--out must name a .csv file, got {out}")
    if os.path.lexists(out) and not force:
        raise BookError(
            f"{out} would be overwritten, so nothing was marked. Give --out another file, "
            "or add --force to replace it"
        )


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{count}") for count in itertools.count(1))
    return next(p for p in itertools.chain([path], numbered) if not os.path.lexists(p))
