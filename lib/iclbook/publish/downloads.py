"""A chapter as a notebook for plain Jupyter, which knows none of MyST's markup."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import nbformat
import pybtex
from myst_nb.core.variables import format_plain_text
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from iclbook.publish import myst
from iclbook.publish.chapters import has_tag, mathjax_settings, quoted, under_title
from iclbook.publish.editions import Edition, command_in_edition
from iclbook.publish.names import Name, describe_target

#: Under this key a notebook names its chapter, so that it can be marked under any file name.
METADATA_KEY = "iclbook"
_NOTE = (
    "*This notebook runs wherever `iclbook` is installed. Its prose and captions stay as "
    "they are when you change a value here; `iclbook run {chapter}` updates those too.*"
)
_LABEL_OR_ON_SCREEN = re.compile(
    r'(?ms)^\([\w-]+\)=$\n?|<span class="on-screen">.*?</span>'
)
_FOR_WORDS = "**{}.** *Double-click here to write it.*"
#: A figure's picture is the output of the cell above it.
_HEADS = {
    "glue:figure": "**Figure.** ",
    "solution-start": "**Solution.**",
    "solution-end": "",
}


def write(
    root: Path,
    names: dict[str, Name],
    chapter: str,
    notebook: NotebookNode,
    edition: Edition,
    path: Path,
) -> None:
    """The `notebook` is in this edition already."""
    numbers, macros = quoted(notebook), mathjax_settings(root)["tex"]["macros"]
    cited: dict[str, int] = {}

    def role(match: re.Match[str]) -> str:
        kind, target = match.groups()
        if kind == "glue:text":
            name, _, form = target.partition(":")
            # A run that stopped has not quoted its later numbers.
            return format_plain_text(numbers[name], form) if name in numbers else "?"
        if kind.startswith("cite"):
            keys = map(str.strip, target.split(","))
            return str([cited.setdefault(key, len(cited) + 1) for key in keys])
        if kind == "eq":
            return f"({target})"
        words, explicit, _ = target.partition(" <")
        return words if explicit else describe_target(target, names)

    note = command_in_edition(_NOTE.format(chapter=chapter), edition)
    plain = under_title(notebook, note)
    plain.metadata[METADATA_KEY] = {"chapter": chapter}
    if edition == "student":
        plain.cells = list(with_answer_cells(plain.cells, names))
    for cell in plain.cells:
        if cell.cell_type == "markdown":
            text = myst.ROLE.sub(role, _as_prose(cell, names))
            text = _LABEL_OR_ON_SCREEN.sub("", text)
            cell.source = re.sub(r"\\([A-Za-z]+)", lambda m: macros.get(m[1], m[0]), text)
        else:
            cell.outputs = [
                o for o in cell.outputs if "data" not in o or "text/plain" in o.data
            ]
    plain.cells = [cell for cell in plain.cells if cell.source]
    if cited:
        entries = pybtex.format_from_file(
            str(root / "references.bib"), "unsrt", list(cited), output_backend="markdown"
        )
        plain.cells.append(new_markdown_cell(f"## References\n\n{entries}"))
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(plain, path)


def _as_prose(cell: NotebookNode, names: dict[str, Name]) -> str:
    if not (found := myst.directive(cell)).name:
        return cell.source
    if found.name == "exercise":
        return f"### {names[found.label].number}: {found.argument}\n\n{found.body}"
    head = _HEADS.get(found.name, f"**{found.argument or found.name.title()}**\n\n")
    return head + found.body


def with_answer_cells(
    cells: list[NotebookNode], names: dict[str, Name]
) -> Iterator[NotebookNode]:
    """Every exercise gets a cell for words. One that has a check first gets one for code."""
    unanswered = None
    for cell, following in itertools.zip_longest(cells, cells[1:]):
        yield cell
        if (found := myst.directive(cell)).name == "exercise":
            unanswered = names[found.label].number
        if not unanswered or (following and has_tag(following, "check")):
            continue
        if has_tag(cell, "check"):
            yield new_code_cell(f"# Your answer to {unanswered}, then its check.\n")
            yield new_markdown_cell(_FOR_WORDS.format(f"Your reasoning for {unanswered}"))
        else:
            yield new_markdown_cell(_FOR_WORDS.format(f"Your answer to {unanswered}"))
        unanswered = None
