"""The whole build: execute the chapters, judge their claims, and publish one edition."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from nbformat import NotebookNode

from iclbook import locations
from iclbook.claims import ledger
from iclbook.publish import cache, default_marks, figure_files
from iclbook.publish.chapters import BookError, pages, read_chapters
from iclbook.publish.downloads import PlainNotebooks
from iclbook.publish.editions import Edition, in_edition
from iclbook.publish.formats import pdf, slides
from iclbook.publish.output.destination import Destination
from iclbook.publish.sphinx.ledger_page import EQUATION_INDEX
from iclbook.publish.typesetting import (
    FIGURE_FOLDER,
    NOTEBOOK_FOLDER,
    SITE_FILES,
    list_assets,
    typeset_book,
)

Format = Literal["html", "pdf", "slides"]


def build(
    root: Path,
    out: Path,
    jobs: int,
    report: Callable[[str], None] = print,
    edition: Edition = "reader",
    form: Format = "html",
    force: bool = False,
) -> None:
    """Build the book at `root` into `out`. A build that fails leaves its pages as they were."""
    chapters = read_chapters(root)
    for name, notebook in chapters.items():
        in_edition(
            name, notebook, edition
        )  # a solution that cannot be cut is refused now
    browser = pdf.find_browser() if form == "pdf" else ""
    destination = Destination(root, out, form, force, edition)
    destination.reserve(
        _expected(root, chapters, form),
        lambda: list_assets(root) if form == "html" else [],
    )
    # A build has its own store, so that the site never depends on what a reader has run.
    store = locations.work_folder(root) / "results"
    executed = cache.fill(cache.cache_folder(root), chapters, store, jobs, report)

    entries = [
        entry for name, nb in executed.items() for entry in ledger.gather(name, nb)
    ]
    if found := ledger.problems(
        entries, ledger.EquationIndex.read(root / EQUATION_INDEX)
    ):
        raise BookError("\n".join(found))

    report(f"{len(entries)} claims checked; typesetting")
    edited = {
        name: default_marks.resolved(in_edition(name, nb, edition))
        for name, nb in executed.items()
    }
    title = "iclbook" if edition == "reader" else f"iclbook, {edition} edition"
    with tempfile.TemporaryDirectory() as scratch:
        site, made = Path(scratch, "site"), Path(scratch, "made")
        typeset_book(root, edited, entries, site, title, edition)
        if form == "pdf":
            first = pdf.write(root, site, made, title, browser)
        elif form == "slides":
            first = slides.write(root, site, made, edited, edition == "instructor")
        else:
            made, first = site, site / "index.html"
            plain = PlainNotebooks(root, edition)
            for name, notebook in edited.items():
                plain.write(name, notebook, site / NOTEBOOK_FOLDER / f"{name}.ipynb")
                figure_files.write(notebook, site / FIGURE_FOLDER / name)
        destination.deliver(made, report)
    report(f"The book is at {out / first.name}")


def _expected(root: Path, chapters: dict[str, NotebookNode], form: Format) -> list[str]:
    """The files that a build will write, but for its pictures and the site's assets."""
    if form != "html":
        return [pdf.FILE_NAME] if form == "pdf" else slides.expected(root)
    names = [*SITE_FILES, "claims.json", *(f"{page}.html" for page in pages(root))]
    for name, notebook in chapters.items():
        names.append(f"{NOTEBOOK_FOLDER}/{name}.ipynb")
        names += [
            f"{FIGURE_FOLDER}/{name}/{file}" for file in figure_files.expected(notebook)
        ]
    return names
