"""A run's figures as PNG files, and what tells one run's figure from another's."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from iclbook.book import explorers
from iclbook.publish import figure_files

FIRST = "figure.png"


@dataclass(frozen=True)
class ShownFigure:
    file: str
    anchor: str  #: on the run's page, and empty if the figure has no label
    digest: str


def expected(notebook: NotebookNode) -> list[str]:
    names = [found["name"] for found in figure_files.directives(notebook)]
    return [FIRST, *map(_file_name, names)]


def shown(notebook: NotebookNode) -> dict[str, ShownFigure]:
    """The page's figures in reading order. An explorer's digest covers all its views."""
    images = _named_images(notebook)
    views = {
        data["figure"]: data
        for output in _outputs(notebook)
        if (data := output.get("data", {}).get(explorers.MIME_TYPE))
    }
    figures = {}
    for found in figure_files.directives(notebook):
        if (name := found["name"]) in images:
            label = re.search(r"^:name: *(\S+)", found["options"], re.M)
            anchor = label[1] if label else ""
            content = json.dumps([images[name], views.get(anchor)]).encode()
            digest = hashlib.sha256(content).hexdigest()
            figures[name] = ShownFigure(_file_name(name), anchor, digest)
    return figures


def write(notebook: NotebookNode, folder: Path) -> None:
    images = _named_images(notebook)
    files = {figure.file: images[name] for name, figure in shown(notebook).items()}
    if first := _first(notebook):
        files.setdefault(FIRST, first)
    for file, image in files.items():
        (folder / file).write_bytes(base64.b64decode(image))


def _first(notebook: NotebookNode) -> str | None:
    """A plot if there is one, since a diagram is the same in every run."""
    plots = figure_files.plots(notebook)
    images = sorted(_images(notebook), key=lambda image: image[0] not in plots)
    return images[0][1] if images else None


def _named_images(notebook: NotebookNode) -> dict[str, str]:
    return {name: image for name, image in _images(notebook) if name}


def _images(notebook: NotebookNode) -> list[tuple[str | None, str]]:
    return [
        (output.metadata.get("scrapbook", {}).get("name"), output.data["image/png"])
        for output in _outputs(notebook)
        if "image/png" in output.get("data", {})
    ]


def _outputs(notebook: NotebookNode) -> list[NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def _file_name(figure: str) -> str:
    return figure_files.file_name(figure, "png")
