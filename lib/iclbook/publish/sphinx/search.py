"""What search.js needs: the site's prose as plain text, and where each thing is taught."""

import json
import re
from pathlib import Path
from typing import Any, cast

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx
from sphinx.domains.math import MathDomain

from iclbook.publish.sphinx.plain_maths import spell_out_maths

PASSAGES = "passages.js"  # a script, since a page that is opened from disk cannot fetch
_NOT_PROSE = (
    "script, pre, summary, div.math, "
    ".headerlink, .chapter-tools, .figure-files, .provenance"
)
_BLOCKS = "p, dt, td"


def setup(app: Sphinx) -> None:
    index: dict[str, Any] = {"sections": [], "taught": {}}

    def read(
        _: Sphinx, page: str, template: str, context: dict[str, Any], __: object
    ) -> None:
        if page == "search":
            for script in (PASSAGES, "search.js"):
                app.add_js_file(script, loading_method="defer")
        elif "body" in context:
            # Highlighted code is most of a page's tags, and so of the time to parse it.
            body = re.sub(r"<pre>.*?</pre>", "", context["body"], flags=re.S)
            soup = BeautifulSoup(body, "html.parser")
            index["taught"] |= _teaching_pages(soup)
            index["sections"] += _sections(page, soup)

    def write(_: Sphinx, error: Exception | None) -> None:
        if error:
            return
        equations = cast(MathDomain, app.env.get_domain("math")).equations
        index["equations"] = {number: page for number, (page, _) in equations.items()}
        text = f"const PASSAGES = {json.dumps(index, ensure_ascii=False)};"
        (Path(app.outdir) / "_static" / PASSAGES).write_text(text, encoding="utf-8")

    app.connect("html-page-context", read)
    app.connect("build-finished", write)


def _teaching_pages(soup: BeautifulSoup) -> dict[str, str]:
    """For each term of the glossary, the last page that its definition links to."""
    return {
        term.get_text().rstrip("#").strip().lower(): str(links[-1]["href"]).removesuffix(
            ".html"
        )
        for term in soup.select("dl.glossary > dt")
        if (
            links := cast(Tag, term.find_next_sibling("dd")).select(
                'a[href^="chapters/"]'
            )
        )
    }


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
