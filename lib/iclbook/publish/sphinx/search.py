"""What search.js needs: the site's prose as plain text, and where each thing is taught."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from pylatexenc.latex2text import LatexNodes2Text
from sphinx.application import Sphinx

PASSAGES = "passages.js"  # a script, since a page that is opened from disk cannot fetch
_NOT_PROSE = (
    "script, pre, summary, div.math, "
    ".headerlink, .chapter-tools, .figure-files, .provenance"
)
_BLOCKS = "p, dt, td"
_CONVERTER = LatexNodes2Text()


class Index:
    def __init__(self) -> None:
        self.found: dict[str, Any] = {"sections": [], "taught": {}}

    def add_page(self, app: Sphinx, page: str, _: str, context: Any, __: object) -> None:
        if page == "search":
            for script in (PASSAGES, "search.js"):
                app.add_js_file(script, loading_method="defer")
        elif "body" in context:
            # Highlighted code is most of a page's tags, and so of the time to parse it.
            body = re.sub(r"<pre>.*?</pre>", "", context["body"], flags=re.S)
            soup = BeautifulSoup(body, "html.parser")
            # A term is taught on the last page that its definition links to.
            for link in soup.select('dl.glossary > dd a[href^="chapters/"]'):
                term = link.find_all_previous("dt", limit=1)[0].text.rstrip("#").strip()
                chapter = str(link["href"]).removesuffix(".html")
                self.found["taught"][term.lower()] = chapter
            self.found["sections"] += _sections(page, soup)

    def write(self, app: Sphinx, error: Exception | None) -> None:
        if not error:
            equations = app.env.domains["math"].equations.items()
            self.found["equations"] = {number: page for number, (page, _) in equations}
            text = f"const PASSAGES = {json.dumps(self.found, ensure_ascii=False)};"
            Path(app.outdir, "_static", PASSAGES).write_text(text, "utf-8")


def _sections(page: str, soup: BeautifulSoup) -> list[dict[str, Any]]:
    for unwanted in soup.select(_NOT_PROSE):
        unwanted.decompose()
    spell_out_maths(soup)
    title, found = soup.find("h1"), []
    # Inner sections go first and are taken out, so that no paragraph is listed twice.
    for section in reversed(soup.select("section")):
        heading = section.find(re.compile("^h[1-6]$"))
        if not heading:  # the body of an exercise
            continue
        blocks = [b for b in section.select(_BLOCKS) if not b.select_one(_BLOCKS)]
        found.append(
            {
                "page": page,
                "title": title.get_text() if title else page,
                "anchor": section.get("id", ""),
                "heading": heading.get_text(),
                "paragraphs": [" ".join(block.get_text().split()) for block in blocks],
            }
        )
        section.extract()
    return found[::-1]


def spell_out_maths(content: Tag) -> None:
    """As Unicode, for where nothing can be typeset: a search excerpt, or a bookmark."""
    for formula in content.select("span.math"):
        formula.string = _as_unicode(formula.get_text())


@cache
def _as_unicode(tex: str) -> str:
    tex = re.sub(r"^\\\(|\\\)$", "", tex).replace(r"\Tr", "Tr ")
    tex = re.sub(r"\\[dt]?frac(\d)(\d)?", lambda m: rf"\frac{{{m[1]}}}{m[2] or ''}", tex)
    tex = re.sub(r"\^\{([^{}]+[-+/][^{}]+)\}", r"^{(\1)}", tex)  # braces would be lost
    tex = re.sub(r"\\(log|ln|exp) ", r"\1 ", tex)  # and so would this space
    return re.sub(r"\s+", " ", _CONVERTER.latex_to_text(tex))
