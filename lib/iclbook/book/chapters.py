"""Where the book's source lives, and which of its pages are notebooks."""

from pathlib import Path

import jupytext
from nbformat import NotebookNode
from sphinx_external_toc.parsing import parse_toc_yaml

BOOK_ROOT = Path(__file__).resolve().parents[3]


class BookError(Exception):
    """Something that the user can mend. The message says what."""


def read_chapters(root: Path) -> dict[str, NotebookNode]:
    """The pages with code cells, in reading order, by names such as landau/crossover."""
    if not (root / "_toc.yml").is_file():
        raise BookError(
            f"there is no _toc.yml in {root}: the book builds from a checkout of its "
            "repository, installed with `make book` or `pip install --editable .`"
        )
    site_map = parse_toc_yaml(root / "_toc.yml")
    notebooks = {
        page.removeprefix("chapters/"): _read_page(root / f"{page}.md")
        for page in site_map
        if page.startswith("chapters/")
    }
    return {
        name: notebook
        for name, notebook in notebooks.items()
        if any(cell.cell_type == "code" for cell in notebook.cells)
    }


def _read_page(path: Path) -> NotebookNode:
    try:
        page: NotebookNode = jupytext.reads(
            path.read_text(encoding="utf-8-sig"), "md:myst"
        )
    except Exception as error:  # jupytext's errors share no narrower base class
        raise BookError(f"cannot read {path}: {error}") from error
    return page
