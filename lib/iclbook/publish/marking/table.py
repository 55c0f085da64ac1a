"""The marks of a class, as a table for the terminal and as a CSV file."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from tabulate import tabulate

from iclbook.book import spreadsheets
from iclbook.publish.marking.exercises import Exercise
from iclbook.publish.marking.trial import PASSED, Marks


def printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def for_terminal(files: Mapping[str, Marks]) -> str:
    rows = [
        [printable(file), f"{marks.passed} of {len(marks.results)}", _results(marks)]
        for file, marks in files.items()
    ]
    return tabulate(rows, ["file", "passed", "exercises"], disable_numparse=True)


def as_csv(files: Mapping[str, Marks], exercises: list[Exercise]) -> str:
    marked = [e.title for e in exercises if any(e in m.results for m in files.values())]
    rows = [
        {
            "folder": _top_folder(printable(file)),
            "file": printable(file),
            "chapter": marks.chapter,
            "passed": marks.passed,
            "out of": len(marks.results),
            **{e.title: int(result == PASSED) for e, result in marks.results.items()},
            "results": _results(marks),
            "remarks": printable(" ".join(marks.remarks)),
        }
        for file, marks in files.items()
    ]
    opening = ["folder", "file", "chapter", "passed", "out of"]
    return spreadsheets.as_csv([*opening, *marked, "results", "remarks"], rows)


def _results(marks: Marks) -> str:
    results = ", ".join(f"{e.number} {result}" for e, result in marks.results.items())
    return results or printable(" ".join(marks.remarks))


def _top_folder(file: str) -> str:
    """With its slash, so that a spreadsheet does not read a student's 007 as seven."""
    top, *below = PurePosixPath(file).parts
    return f"{top}/" if below else ""
