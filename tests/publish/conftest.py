"""A book of two short chapters, with the real configuration."""

import shutil

import pytest
from click.testing import CliRunner

from iclbook import cli, locations

CHAPTER = """---
jupytext: {text_representation: {extension: .md, format_name: myst}}
kernelspec: {display_name: Python 3, language: python, name: python3}
---

# NAME

Some prose, with the number {glue:text}`answer:.1f` and Eq. {eq}`2`.

$$
x = 1 \\tag{NUMBER}
$$

```{code-cell} ipython3
:tags: [parameters]

seed = 0  # fixes nothing
```

```{code-cell} ipython3
from iclbook.book.page import quote
from iclbook.claims import claim, close

with open(LOG, "a") as log:
    print("NAME", file=log)
quote(answer=6 * 7)
check = close(1, 1).rejects("three", 3)
claim("test.NAME", "One is $|1|$, exactly.", check, equations=[NUMBER])
```
"""


class Book:
    def __init__(self, root):
        self.root, self.site, self.log = root, root / "_build/html", root / "executed.txt"

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def append(self, name, text):
        self.write(name, (self.root / name).read_text(encoding="utf-8") + text)

    def build(self, *options):
        """The command's result, and the chapters that really ran."""
        self.log.write_text("")
        result = CliRunner().invoke(cli.main, ["build", *options], catch_exceptions=False)
        return result, sorted(self.log.read_text().split())


@pytest.fixture
def book(tmp_path, monkeypatch):
    book = Book(tmp_path / "a bóok")
    for name, number in [("first", "2"), ("second", "1")]:
        text = CHAPTER.replace("NAME", name).replace("NUMBER", number)
        book.write(f"chapters/landau/{name}.md", text.replace("LOG", repr(str(book.log))))
    book.write("chapters/landau/equations.yml", "count: 3\ndefinitions: {3: a symbol}")
    book.write(
        "index.md", "# Book\n\n```{ledger} claims\n```\n\n```{ledger} coverage\n```\n"
    )
    files = "[{file: chapters/landau/first}, {file: chapters/landau/second}]"
    book.write("_toc.yml", f"format: jb-book\nroot: index\nchapters: {files}")
    book.write("lib/module.py", "")
    for name in ("_config.yml", "references.bib"):
        shutil.copy(locations.BOOK_ROOT / name, book.root)
    monkeypatch.setattr(locations, "BOOK_ROOT", book.root)
    monkeypatch.setattr(locations, "LIBRARY", book.root / "lib")
    return book


EXERCISE = """
## Exercises

```{exercise} Doubling ★
:label: doubling

Write `double(x)`, which is not $\\Tr x$ {cite}`landau`.
```

```{code-cell} ipython3
:tags: [check, hide-input]

from iclbook.book.answers import Case, examine


def check_double(answer):
    examine(answer, [Case([4], 8)])
```

```{solution-start} doubling
:class: dropdown
```

The marmalade comes first.

```{code-cell} ipython3
def double(damson):
    return 2 * damson


check_double(double)
print("rhu" + "barb")
```

The gooseberry comes last.

```{solution-end}
```

A closing remark.
"""
SYLLABUS = """# Syllabus

## Week 1: Beginnings

**Objectives.** By the end of the week you can:

- count to two.

**Reading.** {doc}`../landau/first`.

| Minutes | Topic |
|---|---|
| 90 | counting |
"""


@pytest.fixture
def course(book):
    """The same book with an exercise, whose solution alone speaks of fruit."""
    book.append("chapters/landau/first.md", EXERCISE)
    book.append("index.md", "\n```{bibliography}\n```\n")
    book.write("chapters/course/syllabus.md", SYLLABUS)
    book.edit("_toc.yml", "second}", "second}, {file: chapters/course/syllabus}")
    return book
