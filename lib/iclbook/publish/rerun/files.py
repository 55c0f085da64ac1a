"""The files of one run: which they will be, and the writing of them."""

import importlib.metadata
import json
import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from iclbook.publish import cache, default_marks, figure_files
from iclbook.publish.downloads import PlainNotebooks
from iclbook.publish.editions import Edition
from iclbook.publish.rerun import pages, parameters, pictures, summary
from iclbook.publish.rerun.outcome import Outcome
from iclbook.publish.sphinx.search import PASSAGES
from iclbook.publish.typesetting import SITE_FILES

_PARAMETERS = "parameters.json"


def expected(chapter: str, notebook: NotebookNode, folders: list[str]) -> list[str]:
    own = [
        *(*SITE_FILES, "claims.json", pages.notebook_name(chapter), _PARAMETERS),
        *(pages.VERSIONS, *pictures.expected(notebook), *figure_files.expected(notebook)),
    ]
    if len(folders) == 1:
        return own
    index = [*SITE_FILES, summary.TABLE, summary.PICTURE]
    return [
        *index,
        *(f"{folder}/{name}" for folder in folders for name in [*own, PASSAGES]),
    ]


def write(
    root: Path,
    chapter: str,
    notebook: NotebookNode,
    outcome: Outcome,
    out: Path,
    edition: Edition,
) -> None:
    folder = out / outcome.name
    folder.mkdir(exist_ok=True)
    declared = parameters.declared(notebook)
    changed = [k for k, value in outcome.changes.items() if value != declared[k].default]
    notebook = default_marks.resolved(notebook, changed)
    PlainNotebooks(root, edition).write(
        chapter, notebook, folder / pages.notebook_name(chapter)
    )
    for name, content in [
        (_PARAMETERS, outcome.values),
        (pages.VERSIONS, _versions(root)),
    ]:
        (folder / name).write_text(json.dumps(content, indent=1) + "\n", "utf-8")
    figure_files.write(notebook, folder)
    if outcome.error:
        return
    pictures.write(notebook, folder)
    pages.write_chapter(root, chapter, notebook, outcome, out)


def _versions(root: Path) -> dict[str, Any]:
    packages = ("iclbook", *cache.PACKAGES, "papermill")
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": platform.platform(),
        "python": platform.python_version(),
        **{package: importlib.metadata.version(package) for package in packages},
        # Between releases, the version number does not tell one state of the code from another.
        "library_digest": cache.library_digest(root),
    }
