"""Formulas as Unicode, for where nothing can be typeset: a search excerpt, or a bookmark."""

import re
from functools import cache

from bs4 import Tag
from pylatexenc.latex2text import LatexNodes2Text

_CONVERTER = LatexNodes2Text()


def spell_out_maths(content: Tag) -> None:
    for formula in content.select("span.math"):
        formula.string = _as_unicode(formula.get_text())


@cache
def _as_unicode(tex: str) -> str:
    tex = re.sub(r"^\\\(|\\\)$", "", tex).replace(r"\Tr", "Tr ")
    tex = re.sub(r"\\[dt]?frac(\d)(\d)?", lambda m: rf"\frac{{{m[1]}}}{m[2] or ''}", tex)
    tex = re.sub(r"\^\{([^{}]+[-+/][^{}]+)\}", r"^{(\1)}", tex)  # braces would be lost
    tex = re.sub(r"\\(log|ln|exp) ", r"\1 ", tex)  # and so would this space
    return re.sub(r"\s+", " ", _CONVERTER.latex_to_text(tex))
