"""The HTML of a re-run: one chapter typeset by itself, and the index of a sweep."""

import copy
import html
import json
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from iclbook.book.build import typeset
from iclbook.book.chapters import page_titles
from iclbook.claims.ledger import Entry
from iclbook.claims.verdict import MARKS, anchor


@dataclass(frozen=True)
class Outcome:
    changes: dict[str, Any]
    folder: Path
    entries: list[Entry]
    error: str | None = None

    @property
    def tally(self) -> str:
        counts = Counter(entry.status for entry in self.entries)
        return ", ".join(f"{counts[s]} {mark}" for s, mark in MARKS.items() if counts[s])


def write_chapter(root: Path, notebook: NotebookNode, outcome: Outcome) -> None:
    page = copy.deepcopy(notebook)
    title, _, rest = page.cells[0].source.strip().partition("\n")
    page.cells[0].source = f"{title}\n\n{_notice(outcome)}\n{rest}"
    if any("{cite" in cell.source for cell in page.cells):
        page.cells.append(
            nbformat.v4.new_markdown_cell("## References\n```{bibliography}\n```")
        )
    _typeset_alone(root, page, outcome.folder, outcome.entries)


def write_index(root: Path, chapter: str, outcomes: list[Outcome], out: Path) -> None:
    sections = [f"# A sweep of {chapter}"]
    for outcome in outcomes:
        link, label = (
            html.escape(outcome.folder.name),
            html.escape(settings(outcome.changes)),
        )
        if outcome.error:
            sections.append(
                f"<h2>{label}</h2><p>Stopped: {html.escape(outcome.error)}</p>"
            )
            continue
        picture = (outcome.folder / "figure.png").is_file()
        sections.append(
            f'<h2><a href="{link}/index.html">{label}</a></h2><p>Claims: {outcome.tally}</p>'
            + picture
            * f'<img src="{link}/figure.png" alt="The first figure for {label}">'
        )
    cell = nbformat.v4.new_markdown_cell("\n\n".join(sections))
    _typeset_alone(root, nbformat.v4.new_notebook(cells=[cell]), out, [])
    (out / "claims.json").unlink()  # each run has its own


def settings(changes: dict[str, Any]) -> str:
    pairs = [f"{name} = {json.dumps(value)}" for name, value in changes.items()]
    return ", ".join(pairs) or "the book's own values"


def _notice(outcome: Outcome) -> str:
    failed = [
        f'<a href="#{anchor(entry.id)}">{entry.id}</a>'
        for entry in outcome.entries
        if entry.status == "fails"
    ]
    return (
        f'<div class="admonition {"warning" if failed else "note"}">'
        '<p class="admonition-title">A re-run of this chapter</p>'
        f"<p>Computed with <code>{html.escape(settings(outcome.changes))}</code>. Figures, "
        "quoted numbers and verdicts are this run's. Exercises, and examples that name their "
        f"own values, are unchanged.</p><p>Claims: {outcome.tally}."
        f"{' Failing: ' * bool(failed)}{', '.join(failed)}</p></div>\n"
    )


def _typeset_alone(
    root: Path, page: NotebookNode, out: Path, entries: list[Entry]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        for name in ("_config.yml", "references.bib"):
            shutil.copy(root / name, source)
        (source / "_toc.yml").write_text("format: jb-book\nroot: index\n")
        nbformat.write(page, source / "index.ipynb")
        overrides = {
            "nb_execution_mode": "off",
            "nb_output_stderr": "show",
            "iclbook_outside_pages": page_titles(root),
        }
        typeset(source, out, entries, overrides)
