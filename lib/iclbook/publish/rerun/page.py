"""One run of a chapter, and the page and files that it leaves."""

import base64
import html
import importlib.metadata
import json
import platform
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from iclbook.claims import ledger
from iclbook.claims.verdict import MARKS, anchor
from iclbook.publish import cache, default_marks, downloads, figure_files
from iclbook.publish.chapters import under_title
from iclbook.publish.editions import Edition
from iclbook.publish.names import read_names
from iclbook.publish.rerun.parameters import declared, with_defaults
from iclbook.publish.sphinx.search import PASSAGES
from iclbook.publish.typesetting import typeset_alone

PARAMETERS = "parameters.json"


@dataclass
class Run:
    chapter: str
    folder: str  #: its subfolder in a sweep, and empty for a run by itself
    changes: dict[str, Any]
    notebook: NotebookNode
    error: str | None = None

    @property
    def values(self) -> dict[str, Any]:
        return with_defaults(declared(self.notebook), self.changes)

    @property
    def file(self) -> str:
        return f"{Path(self.chapter).name}.ipynb"

    @property
    def claims(self) -> list[ledger.Entry]:
        return ledger.gather(self.chapter, self.notebook)

    @property
    def tally(self) -> str:
        counts = Counter(entry.mark for entry in self.claims)
        return ", ".join(f"{counts[s]} {mark}" for s, mark in MARKS.items() if counts[s])


def settings(changes: dict[str, Any]) -> str:
    pairs = [f"{name} = {json.dumps(value)}" for name, value in changes.items()]
    return ", ".join(pairs) or "the book's own values"


def write(root: Path, run: Run, edition: Edition, out: Path) -> None:
    folder, usual = out / run.folder, declared(run.notebook)
    changed = [name for name in usual if run.values[name] != usual[name].default]
    notebook, names = default_marks.resolved(run.notebook, changed), read_names(root)
    downloads.write(root, names, run.chapter, notebook, edition, folder / run.file)
    versions = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": platform.platform(),
        **{name: importlib.metadata.version(name) for name in ("iclbook", "papermill")},
        **cache.versions(root),
    }
    for name, content in [(PARAMETERS, run.values), ("versions.json", versions)]:
        (folder / name).write_text(json.dumps(content, indent=1) + "\n", "utf-8")
    figure_files.write(notebook, folder, with_pictures=True)
    if run.error:
        return
    if figures := figure_files.published(notebook).values():
        # A plot if there is one, since a diagram is the same in every run.
        first = min(figures, key=lambda files: not files["csv"])
        (folder / "figure.png").write_bytes(base64.b64decode(first["png"]))
    page = under_title(figure_files.linked(notebook, ""), _notice(run))
    if any("{cite" in cell.source for cell in page.cells):
        page.cells.append(new_markdown_cell("## References\n```{bibliography}\n```"))
    typeset_alone(root, page, folder)
    ledger.write(run.claims, folder / "claims.json")
    if run.folder:
        _share_assets(folder)


def _notice(run: Run) -> str:
    def listed(mark: str, title: str) -> str:
        ids = [entry.id for entry in run.claims if entry.mark == mark]
        links = ", ".join(f'<a href="#{anchor(name)}">{name}</a>' for name in ids)
        return f" {title}: {links}." if ids else ""

    back, failed = "", listed("fails", "Failing")
    if run.folder:
        back = '<a href="../index.html">Back to the sweep\'s index</a>. '
    return (
        f'<div class="chapter-tools"><p>{back}This run\'s notebook is '
        f'<a href="{quote(run.file)}" download>{html.escape(run.file)}</a>.</p></div>\n\n'
        f'<div class="admonition {"warning" if failed else "note"}">'
        '<p class="admonition-title">A re-run of this chapter</p>'
        f"<p>Computed with <code>{html.escape(settings(run.changes))}</code>, and "
        '<a href="versions.json">these versions</a>. Figures, tables, quoted numbers and '
        "verdicts are this run's. A sentence that may hold only for the default values says "
        "so. Exercises, and examples that name their own values, are unchanged.</p>"
        f"<p>Claims: {run.tally}."
        f"{failed}{listed('undecided', 'Not told apart from a foil')}</p></div>"
    )


def _share_assets(folder: Path) -> None:
    """A sweep's pages use one copy of the styles and scripts. Each keeps its own for search."""
    (folder / "_static" / PASSAGES).rename(folder / PASSAGES)
    shutil.copytree(folder / "_static", folder.parent / "_static", dirs_exist_ok=True)
    shutil.rmtree(folder / "_static")
    for page in folder.glob("*.html"):
        text = page.read_text("utf-8").replace(f'"_static/{PASSAGES}', f'"{PASSAGES}')
        text = re.sub(r'(<(?:link|script)\b[^>]*=")_static/', r"\1../_static/", text)
        page.write_text(text, "utf-8")
