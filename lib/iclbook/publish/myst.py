"""The one reader of MyST's directives, roles and headings. markdown-it finds the blocks."""

import itertools
import re
from dataclasses import dataclass, field
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.colon_fence import colon_fence_plugin
from nbformat import NotebookNode

ROLE = re.compile(r"\{(?P<name>[a-z:]+)\}`(?P<target>[^`]+)`")
_OPENING = re.compile(r"\{([\w:-]+)\} *(.*)")
_PARSER = MarkdownIt().use(colon_fence_plugin).disable("inline")


@dataclass
class Directive:
    name: str = ""
    argument: str = ""
    options: dict[str, str] = field(default_factory=dict)
    body: str = ""

    @property
    def label(self) -> str:
        return self.options.get("label") or self.options.get("name", "")

    def __str__(self) -> str:
        options = "".join(f":{key}: {value}\n" for key, value in self.options.items())
        return f"`````{{{self.name}}} {self.argument}\n{options}\n{self.body}\n`````"


def split(text: str) -> list[str]:
    """The text in pieces: each directive, and the prose between them."""
    lines = text.split("\n")
    cuts = [n for t in _blocks(text) if t.map and _OPENING.match(t.info) for n in t.map]
    spans = itertools.pairwise([0, *cuts, len(lines)])
    pieces = ("\n".join(lines[start:end]).strip("\n") for start, end in spans)
    return [piece for piece in pieces if piece.strip()]


def directive(piece: str | NotebookNode) -> Directive:
    """What a piece, or a cell that holds one, says. Prose and code have an empty name."""
    if not isinstance(piece, str):
        piece = piece.source if piece.cell_type == "markdown" else ""
    if not (blocks := _blocks(piece)) or not (opening := _OPENING.match(blocks[0].info)):
        return Directive()
    lines, options = blocks[0].content.split("\n"), {}
    while lines and (option := re.match(r":([\w-]+): *(.*)", lines[0])):
        options[option[1]] = option[2].strip()
        del lines[0]
    return Directive(opening[1], opening[2].strip(), options, "\n".join(lines).strip())


def sections(text: str, level: int) -> dict[str, str]:
    """The text under each heading of this level, by its title."""
    lines = text.split("\n")
    starts = [t.map[0] for t in _blocks(text) if t.map and t.markup == "#" * level]
    return {
        lines[start].strip("# "): "\n".join(lines[start + 1 : end])
        for start, end in itertools.pairwise([*starts, len(lines)])
    }


@cache
def _blocks(text: str) -> list[Token]:
    return [token for token in _PARSER.parse(text) if token.level == 0]
