"""Which files are ours in a folder from the first release, which kept no record of them.

A file counts as ours if that release wrote one of its name, and it has not changed since
that command ended.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from iclbook.publish.output.record import Written, digest

#: Such files may be replaced. They are never deleted, since their owner is only a guess.
KIND = "unrecorded"
#: What that release left in the folder of a run, which always held the solutions.
RUN_MARK = ".iclbook-run"
_PAGE = (
    *("_images/*", "_static/**/*", ".buildinfo", "claims.json", "genindex.html"),
    *("index.html", "objects.inv", "search.html", "searchindex.js"),
)
_SITE = (
    *(*_PAGE, "bibliography.html", "ledger.html", "notation.html", "docs/*.html"),
    *("chapters/*/*.html", "notebooks/*/*.ipynb"),
)
_SLIDES = ("_images/*", "_static/*", "index.html", "week-*.html")
_RUN = (*_PAGE, "figure.png", "parameters.json", "*.ipynb")
_WRITING_SECONDS = 60  # at most, from the making of a site's index to its last notebook
_COPYING_SECONDS = 1


def recognise(folder: Path) -> Written:
    found: Written = {KIND: {}, "run": {}}

    def adopt(kind: str, paths: Iterator[Path]) -> None:
        found[kind] |= {p.relative_to(folder).as_posix(): digest(p) for p in paths}

    if (folder / RUN_MARK).exists():
        adopt(KIND, _of_a_run(folder))
        for run in folder.glob("[0-9][0-9][0-9]_*/parameters.json"):
            adopt("run", _of_a_run(run.parent))  # the next run clears an old sweep away
    elif (folder / "_static/iclbook.css").exists():
        adopt(KIND, _unchanged(folder, _SITE, "objects.inv"))
        adopt(KIND, _unchanged(folder, _SLIDES, "_static/reveal.js"))
    adopt(KIND, filter(_is_as_printed, folder.glob("iclbook.pdf")))
    return found


def _of_a_run(folder: Path) -> Iterator[Path]:
    # A run that stopped has no page, and wrote its parameters last.
    last = "objects.inv" if (folder / "objects.inv").exists() else "parameters.json"
    for path in _unchanged(folder, _RUN, last):
        if path.suffix != ".ipynb" or b'"papermill"' in path.read_bytes():
            yield path


def _unchanged(folder: Path, patterns: tuple[str, ...], last: str) -> Iterator[Path]:
    if not (folder / last).is_file():
        return
    made = (folder / last).stat()
    # The first is when it was put in place, unless the folder has been moved since.
    ended = min(made.st_ctime, made.st_mtime + _WRITING_SECONDS) + _COPYING_SECONDS
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        if path.is_file() and path.stat().st_mtime <= ended:
            yield path


def _is_as_printed(path: Path) -> bool:
    """A viewer that saves a note in a PDF signs it, or adds a second ending."""
    content = path.read_bytes() if path.is_file() else b""
    is_ours = re.search(rb"/Title \(iclbook(?s:.{,600}?)/Producer \(Skia/PDF", content)
    return bool(is_ours) and content.count(b"%%EOF") == 1
