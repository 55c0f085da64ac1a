"""The HTML of a re-run: one chapter typeset by itself."""

import html
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

from iclbook.claims.verdict import anchor
from iclbook.publish import figure_files
from iclbook.publish.chapters import under_title
from iclbook.publish.rerun.outcome import Outcome, settings
from iclbook.publish.sphinx.search import PASSAGES
from iclbook.publish.typesetting import typeset_alone

VERSIONS = "versions.json"


def write_chapter(
    root: Path, chapter: str, notebook: NotebookNode, outcome: Outcome, out: Path
) -> None:
    page = under_title(
        figure_files.linked(notebook, ""),
        f"{_links(chapter, outcome)}\n\n{_notice(outcome)}",
    )
    if any("{cite" in cell.source for cell in page.cells):
        page.cells.append(
            nbformat.v4.new_markdown_cell("## References\n```{bibliography}\n```")
        )
    typeset_alone(root, page, outcome.entries, out / outcome.name)
    if outcome.name:
        _share_assets(out / outcome.name)


def notebook_name(chapter: str) -> str:
    return f"{Path(chapter).name}.ipynb"


def _share_assets(folder: Path) -> None:
    """A sweep's pages use one copy of the styles and scripts, which is beside its index."""
    (folder / "_static" / PASSAGES).rename(
        folder / PASSAGES
    )  # search needs the page's own
    shutil.copytree(folder / "_static", folder.parent / "_static", dirs_exist_ok=True)
    shutil.rmtree(folder / "_static")
    for page in folder.glob("*.html"):
        text = page.read_text("utf-8").replace(f'"_static/{PASSAGES}', f'"{PASSAGES}')
        text = re.sub(r'(<(?:link|script)\b[^>]*=")_static/', r"\1../_static/", text)
        page.write_text(text, "utf-8")


def _links(chapter: str, outcome: Outcome) -> str:
    file = notebook_name(chapter)
    back = '<a href="../index.html">Back to the sweep\'s index</a>. ' * bool(outcome.name)
    return (
        f'<div class="chapter-tools"><p>{back}This run\'s notebook is '
        f'<a href="{quote(file)}" download>{html.escape(file)}</a>.</p></div>'
    )


def _notice(outcome: Outcome) -> str:
    def listed(mark: str, title: str) -> str:
        ids = [entry.id for entry in outcome.entries if entry.mark == mark]
        links = ", ".join(f'<a href="#{anchor(name)}">{name}</a>' for name in ids)
        return f" {title}: {links}." if ids else ""

    failed = listed("fails", "Failing")
    return (
        f'<div class="admonition {"warning" if failed else "note"}">'
        '<p class="admonition-title">A re-run of this chapter</p>'
        f"<p>Computed with <code>{html.escape(settings(outcome.changes))}</code>, and "
        f'<a href="{VERSIONS}">these versions</a>. Figures, tables, quoted numbers and '
        "verdicts are this run's. A sentence that may hold only for the default values says "
        "so. Exercises, and examples that name their own values, are unchanged.</p>"
        f"<p>Claims: {outcome.tally}."
        f"{failed}{listed('undecided', 'Not told apart from a foil')}</p></div>"
    )
