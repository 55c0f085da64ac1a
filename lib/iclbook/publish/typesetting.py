"""From executed notebooks to web pages, by way of Sphinx."""

import html
import json
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import yaml
from jupyter_book.sphinx import build_sphinx
from nbformat import NotebookNode

from iclbook.book.explorers import MIME_TYPE
from iclbook.claims import ledger
from iclbook.claims.verdict import typeset_maths
from iclbook.publish import figure_files
from iclbook.publish.chapters import BookError, pages, under_title
from iclbook.publish.editions import Edition, command_in_edition
from iclbook.publish.names import read_names
from iclbook.publish.rerun.parameters import declared
from iclbook.publish.sphinx.ledger_page import EQUATION_INDEX

NOTEBOOK_FOLDER, FIGURE_FOLDER = "notebooks", "figures"
#: What Sphinx writes at the root of any site, besides _images and _static.
SITE_FILES = (
    ".buildinfo",
    "genindex.html",
    "index.html",
    "objects.inv",
    "search.html",
    "searchindex.js",
)
_SETTINGS = ("_config.yml", "references.bib")


def typeset_book(
    root: Path,
    chapters: Mapping[str, NotebookNode],
    entries: list[ledger.Entry],
    site: Path,
    title: str,
    edition: Edition = "reader",
) -> None:
    notebooks = {
        f"chapters/{name}": under_title(
            figure_files.linked(notebook, f"{_to_site(name)}{FIGURE_FOLDER}/{name}/"),
            command_in_edition(_tools(root, name, notebook), edition),
        )
        for name, notebook in chapters.items()
    }
    files = [
        *_SETTINGS,
        "_toc.yml",
        EQUATION_INDEX,
        *(f"{page}.md" for page in pages(root) if page not in notebooks),
        *(str(picture.relative_to(root)) for picture in root.glob("docs/*.png")),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        _stage(root, files, notebooks, Path(scratch))
        for page in Path(scratch).rglob("*.md"):
            text = page.read_text("utf-8-sig")
            page.write_text(command_in_edition(text, edition), "utf-8")
        overrides = {"html_title": title, "iclbook_names": read_names(root)}
        _run_sphinx(Path(scratch), site, entries, overrides)


def typeset_alone(
    root: Path, page: NotebookNode, entries: list[ledger.Entry], out: Path
) -> None:
    """One page, whose references to the rest of the book become plain text."""
    with tempfile.TemporaryDirectory() as scratch:
        source, site = Path(scratch, "source"), Path(scratch, "site")
        _stage(root, list(_SETTINGS), {"index": page}, source)
        (source / "_toc.yml").write_text("format: jb-book\nroot: index\n", "utf-8")
        overrides = {
            "nb_output_stderr": "show",
            "iclbook_names": read_names(root),
            "iclbook_alone": True,
        }
        _run_sphinx(source, site, entries, overrides)
        shutil.copytree(site, out, dirs_exist_ok=True)


def list_assets(root: Path) -> list[str]:
    """The styles and scripts of any site. The theme chooses them, so this makes a blank one."""
    blank = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("# Blank")])
    with tempfile.TemporaryDirectory() as scratch:
        typeset_alone(root, blank, [], Path(scratch))
        files = filter(Path.is_file, Path(scratch).glob("_static/**/*"))
        return [file.relative_to(scratch).as_posix() for file in files]


def _to_site(chapter: str) -> str:
    return "../" * (chapter.count("/") + 1)


def _tools(root: Path, name: str, notebook: NotebookNode) -> str:
    """The strip under a title: the download, the command, and what the letters mean."""
    to_site = _to_site(name)
    example = [
        word
        for parameter in declared(notebook).values()
        if not parameter.is_list
        for word in ("-p", parameter.name, str(parameter.default))
    ]
    command = shlex.join(["iclbook", "run", name, *example[:3], "--out", "run"])
    lines = [
        f'<a href="{to_site}{NOTEBOOK_FOLDER}/{html.escape(name)}.ipynb" download>Download '
        f'the notebook</a>, or <a href="{to_site}docs/rerunning.html">run this page</a> with '
        f"your own numbers: <code>{html.escape(command)}</code>"
    ]
    if part := notebook.metadata.get("letters"):
        keys = yaml.safe_load((root / "chapters/letters.yml").read_bytes())
        if part not in keys:
            raise BookError(f"{name}: letters must be {' or '.join(keys)}, got {part!r}")
        lines.append(
            f'<a href="{to_site}notation.html#two-papers">Letters</a> on this page: '
            + typeset_maths(keys[part].strip())
        )
    return f'<div class="chapter-tools"><p>{"</p><p>".join(lines)}</p></div>'


def _stage(
    root: Path, files: list[str], notebooks: Mapping[str, NotebookNode], source: Path
) -> None:
    """Sphinx sees only this copy, so what an edition leaves out cannot reach its site."""
    for file in files:
        (source / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / file, source / file)
    for page, notebook in notebooks.items():
        (source / page).parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(_with_explorers(notebook), source / f"{page}.ipynb")


def _with_explorers(notebook: NotebookNode) -> NotebookNode:
    """Their data go at the foot of the page, where explorers.js looks for them."""
    scripts = [
        '<script type="application/json" class="explorer-data">'
        + json.dumps(output.data[MIME_TYPE], separators=(",", ":")).replace(
            "<", r"\u003c"
        )
        + "</script>"
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if MIME_TYPE in output.get("data", {})
    ]
    cells = [*notebook.cells, *map(nbformat.v4.new_markdown_cell, scripts)]
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def _run_sphinx(
    source: Path, site: Path, entries: list[ledger.Entry], overrides: dict[str, Any]
) -> None:
    """Always from nothing, so that a warning is repeated until it is mended."""
    site.mkdir(parents=True)
    ledger.write(entries, site / "claims.json")
    status = build_sphinx(
        source,
        site,
        doctreedir=source / "_build/doctrees",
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
