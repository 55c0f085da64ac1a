"""A chapter as a notebook for plain Jupyter, which knows none of MyST's markup."""

import re
from pathlib import Path
from typing import Any

import nbformat
import pybtex
import yaml
from myst_nb.core.variables import format_plain_text
from nbformat import NotebookNode

from iclbook.publish.answer_cells import with_room_to_answer
from iclbook.publish.chapters import under_title
from iclbook.publish.editions import (
    SOLUTION_END,
    SOLUTION_START,
    Edition,
    command_in_edition,
)
from iclbook.publish.names import describe_target, read_names
from iclbook.publish.quoted import texts

#: Under this key a notebook names its chapter, so that it can be marked under any file name.
METADATA_KEY = "iclbook"
_ROLE = re.compile(r"\{([a-z:]+)\}`([^`]+)`")
_DIRECTIVE = re.compile(
    r"^(`{3,}|:{3,})\{([\w:-]+)\} ?(.*)\n((?::\w.*\n)*)((?s:.*?))^\1$", re.M
)
_NOTE = (
    "*This notebook runs wherever `iclbook` is installed. Its prose and captions stay as "
    "they are when you change a value here; `iclbook run {chapter}` updates those too.*"
)


class PlainNotebooks:
    def __init__(self, root: Path, edition: Edition = "reader") -> None:
        self._edition = edition
        self._names, self._bibliography = read_names(root), root / "references.bib"
        config = yaml.safe_load((root / "_config.yml").read_bytes())
        self._macros = config["sphinx"]["config"]["mathjax3_config"]["tex"]["macros"]

    def write(self, chapter: str, notebook: NotebookNode, path: Path) -> None:
        """The `notebook` is in this edition already."""
        if self._edition == "student":
            notebook = with_room_to_answer(notebook, self._names)
        note = command_in_edition(_NOTE.format(chapter=chapter), self._edition)
        plain = under_title(notebook, note)
        plain.metadata[METADATA_KEY] = {"chapter": chapter}
        quoted = texts(plain)
        cited: list[str] = []
        for cell in plain.cells:
            if cell.cell_type == "markdown":
                cell.source = self._markdown(cell.source, quoted, cited)
            else:
                cell.outputs = [o for o in cell.get("outputs", []) if _is_shown(o)]
        if cited:
            entries = pybtex.format_from_file(
                str(self._bibliography),
                "unsrt",
                citations=cited,
                output_backend="markdown",
            )
            plain.cells.append(
                nbformat.v4.new_markdown_cell(f"## References\n\n{entries}")
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(plain, path)

    def _markdown(self, text: str, quoted: dict[str, str], cited: list[str]) -> str:
        def role(match: re.Match[str]) -> str:
            kind, target = match.groups()
            if kind == "glue:text":
                name, _, form = target.partition(":")
                # A run that stopped has not quoted its later numbers.
                return format_plain_text(quoted[name], form) if name in quoted else "?"
            if kind.startswith("cite"):
                keys = [key.strip() for key in target.split(",")]
                cited.extend(key for key in keys if key not in cited)
                return f"[{', '.join(str(cited.index(key) + 1) for key in keys)}]"
            if kind == "eq":
                return f"({target})"
            words, explicit, _ = target.partition(" <")
            return words if explicit else describe_target(target, self._names)

        text = SOLUTION_END.sub("", SOLUTION_START.sub("**Solution.**", text))
        text = _ROLE.sub(role, _DIRECTIVE.sub(self._directive, text))
        text = re.sub(r'<span class="on-screen">.*?</span>', "", text, flags=re.S)
        text = re.sub(r"^\([\w-]+\)=\n", "", text, flags=re.M)
        return re.sub(
            r"\\([A-Za-z]+)", lambda m: self._macros.get(m[1], m[0]), text
        ).strip()

    def _directive(self, match: re.Match[str]) -> str:
        _, kind, title, options, body = match.groups()
        if kind == "glue:figure":  # the picture itself is the output of the cell above
            return f"**Figure.** {body.strip()}"
        heading = f"**{title or kind.title()}**"
        if kind == "exercise":
            name = self._names.get(options.removeprefix(":label:").split("\n")[0].strip())
            heading = f"### {(name and name.number) or 'Exercise'}: {title}"
        return f"{heading}\n\n{body.strip()}"


def _is_shown(output: dict[str, Any]) -> bool:
    return "data" not in output or "text/plain" in output["data"]
