"""Each figure's data and vector copy: written as files, and linked under the figure."""

import base64
import copy
import re
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from iclbook.book import spreadsheets
from iclbook.book.figures import MIME_TYPE
from iclbook.publish.chapters import BookError

#: A figure's directive, with its name, its options and its caption.
DIRECTIVE = re.compile(
    r"^(?P<fence>`{3,}|:{3,})\{glue:figure\} *(?P<name>.+?) *\n(?P<options>(?::\w.*\n)*)"
    r"(?P<caption>(?s:.*?))^(?P=fence)$",
    re.M,
)
_KINDS = {"csv": "data (CSV)", "pdf": "vector copy (PDF)"}


def published(notebook: NotebookNode) -> dict[str, NotebookNode]:
    """What `figures.publish` left in the outputs, by the figure's name."""
    return {
        output.data[MIME_TYPE]["name"]: output.data[MIME_TYPE]
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if MIME_TYPE in output.get("data", {})
    }


def plots(notebook: NotebookNode) -> set[str]:
    """The names of the figures that have data, which diagrams do not."""
    return {name for name, files in published(notebook).items() if files["csv"]}


def expected(notebook: NotebookNode) -> list[str]:
    """The files that a chapter may make, from its source alone."""
    names = [found["name"] for found in directives(notebook)]
    return [file_name(name, kind) for name in names for kind in _KINDS]


def directives(notebook: NotebookNode) -> list[re.Match[str]]:
    prose = "\n".join(c.source for c in notebook.cells if c.cell_type == "markdown")
    return list(DIRECTIVE.finditer(prose))


def write(notebook: NotebookNode, folder: Path) -> None:
    for name, files in published(notebook).items():
        folder.mkdir(parents=True, exist_ok=True)
        if (pdf := folder / file_name(name, "pdf")).exists():
            raise BookError(f"two figures would both be saved as {pdf.name}: rename one")
        pdf.write_bytes(base64.b64decode(files["pdf"]))
        if files["csv"]:
            spreadsheets.save(files["csv"], folder / file_name(name, "csv"))


def linked(notebook: NotebookNode, folder: str) -> NotebookNode:
    """A copy for typesetting, with links into `folder` in place of the files themselves."""
    figures, edited = published(notebook), copy.deepcopy(notebook)

    def with_links(found: re.Match[str]) -> str:
        if not (files := figures.get(found["name"])) or not found["caption"].strip():
            return found[0]
        links = ", ".join(
            f'<a href="{quote(folder + file_name(found["name"], kind))}" download>{words}</a>'
            for kind, words in _KINDS.items()
            if files[kind]
        )
        opening = found[0].removesuffix(found["fence"])
        return (
            f'{opening}\n<p class="figure-files">Download: {links}</p>\n{found["fence"]}'
        )

    for cell in edited.cells:
        if cell.cell_type == "markdown":
            cell.source = DIRECTIVE.sub(with_links, cell.source)
        elif cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if MIME_TYPE not in o.get("data", {})]
    return edited


def file_name(figure: str, kind: str) -> str:
    return re.sub(r"[^\w-]", "_", figure) + f".{kind}"
