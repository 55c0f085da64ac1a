"""The whole build: execute the chapters, judge their claims, typeset the site."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jupyter_book.sphinx import build_sphinx

from iclbook.book import cache
from iclbook.book.chapters import BookError, read_chapters
from iclbook.book.sphinx.ledger_page import EQUATION_INDEX
from iclbook.claims import ledger

_SOURCE_FOLDERS = ("chapters", "docs", "lib", "results", "tests", "_build/cache")


def build(
    root: Path, out: Path, jobs: int, report: Callable[[str], None] = print
) -> None:
    """Build the book at `root` into `out`. A build that fails leaves `out` as it was."""
    chapters = read_chapters(root)
    check_destination(root, out)
    folder = cache.cache_folder(root)
    # A build has its own store, so that the site never depends on what a reader has run.
    executed = cache.fill(folder, chapters, root / "_build" / "results", jobs, report)

    entries = [
        entry for name, nb in executed.items() for entry in ledger.gather(name, nb)
    ]
    if found := ledger.problems(
        entries, ledger.EquationIndex.read(root / EQUATION_INDEX)
    ):
        raise BookError("\n".join(found))

    report(f"{len(entries)} claims checked; typesetting")
    typeset(root, out, entries, {"nb_execution_cache_path": str(folder)})
    report(f"The book is at {out / 'index.html'}")


def typeset(
    source: Path, out: Path, entries: list[ledger.Entry], overrides: dict[str, Any]
) -> None:
    """Run Sphinx from nothing, so that a warning is repeated until it is mended."""
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch) / "html"
        site.mkdir()
        ledger.write(entries, site / "claims.json")
        status = build_sphinx(
            source,
            site,
            noconfig=True,
            path_config=str(source / "_config.yml"),
            confoverrides={
                "external_toc_path": str(source / "_toc.yml"),
                "latex_individualpages": False,  # Jupyter Book demands a value
                **overrides,
            },
            quiet=True,
            warningiserror=True,
            keep_going=True,
        )
        if status != 0:
            raise BookError("Sphinx reported the warnings or errors above")
        shutil.copytree(site, out, dirs_exist_ok=True)


def check_destination(root: Path, out: Path) -> None:
    """Make the folder, unless writing there could alter the book's source."""
    root, target = root.resolve(), out.resolve()
    if target == root or any(
        target.is_relative_to(root / part) for part in _SOURCE_FOLDERS
    ):
        raise BookError(f"--out {out} would mix the output with the book's source")
    out.mkdir(parents=True, exist_ok=True)
