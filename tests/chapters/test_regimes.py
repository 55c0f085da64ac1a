"""Every chapter, small and far from its defaults: claims hold or say they are out of range."""

import re

import pytest

from iclbook.book.chapters import read_chapters
from iclbook.book.rerun.parameters import declared
from iclbook.locations import BOOK_ROOT

CHAPTERS = read_chapters(BOOK_ROOT)
SMALL = {
    "pools": 6,
    "realizations": 2,
    "kappa_steps": 2,
    "tau_steps": 5,
    "trace_pools": 4,
}
REGIMES = {
    "many noisy tasks": SMALL
    | {
        "d": 10,
        "tau": 1.8,
        "kappa": 2,
        "alpha": 1.5,
        "gamma": 0.7,
        "sigma": 0.6,
        "ridge": 0.05,
    }
    | {"kappas": [1.5, 3], "gammas": [0.02, 0.15], "seed": 1},
    "marginal, clean and ridgeless": SMALL
    | {"d": 12, "tau": 1, "kappa": 1, "alpha": 60, "gamma": 1e-3, "sigma": 0, "ridge": 0}
    | {"kappas": [1], "gammas": [1e-4, 1e-3, 1e-2], "seed": 2},
    "the least of everything": SMALL
    | {"d": 3, "tau": 0.2, "kappa": 0.3, "alpha": 0.4, "gamma": 2, "sigma": 0, "ridge": 3}
    | {"kappas": [0.3], "gammas": [2], "pools": 2, "trace_pools": 0, "kappa_steps": 1},
}


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_chapter_stays_true(rerun, chapter, regime):
    names = declared(CHAPTERS[chapter])
    values = {name: value for name, value in REGIMES[regime].items() if name in names}
    verdicts, notebook = rerun(chapter, values)
    assert verdicts
    assert [name for name, status in verdicts.items() if status == "fails"] == []
    quoted = [
        text
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for kind, text in output.get("data", {}).items()
        if kind.endswith(("text/plain", "text/html"))
    ]
    assert not [text for text in quoted if re.search(r"\bnan\b", text)]
