"""The book's Sphinx extension: equation numbers, the ledger, links, search, offline maths."""

from sphinx.application import Sphinx

from iclbook.publish.sphinx import (
    assets,
    equation_numbers,
    exercise_numbers,
    generated,
    glossary_links,
    ledger_page,
    page_links,
    search,
    verdict_links,
)


def setup(app: Sphinx) -> None:
    pages = (assets, equation_numbers, generated, ledger_page, search)
    for part in (*pages, exercise_numbers, glossary_links, page_links, verdict_links):
        part.setup(app)
