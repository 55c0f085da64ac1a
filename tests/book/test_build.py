"""The real command, configuration and extension, on a book of two short chapters."""

import json
import re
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
from iclbook.book.page import quote
from iclbook.claims import claim, close

with open(LOG, "a") as log:
    print("NAME", file=log)
quote(answer=6 * 7)
claim("test.NAME", "One is $|1|$, exactly.", close(1, 1), equations=[NUMBER])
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
    return book


def test_the_site_has_numbers_links_claims_and_needs_no_network(
    book, tmp_path, monkeypatch
):
    decoy = tmp_path / "kernels/python3"
    decoy.mkdir(parents=True)
    (decoy / "kernel.json").write_text('{"argv": ["false"], "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))

    site = tmp_path / "my site"
    result, executed = book.build("--out", str(site))
    assert (result.exit_code, executed) == (0, ["first", "second"]), result.output
    assert "[ 2/2] executed" in result.output

    first, second, index = (
        (site / f"{page}.html").read_text(encoding="utf-8")
        for page in ("chapters/landau/first", "chapters/landau/second", "index")
    )
    assert ">42.0<" in first and "\\tag" not in first
    assert '<span class="eqno">(2)' in first and 'id="equation-2"' in first
    assert 'href="first.html#equation-2">(2)</a>' in second
    assert 'href="chapters/landau/first.html#claim-test-first"' in index
    assert 'id="claim-test-first"' in first
    assert "\\(|1|\\)</span>, exactly." in index
    assert (site / "_static/tex-svg-full.js").is_file() and "tex-svg-full.js" in first
    assert not re.findall(r'<(?:script|link|img)[^>]*"(?:https?:)?//', first + index)

    claims = json.loads((site / "claims.json").read_bytes())
    assert [(c["id"], c["chapter"], c["status"]) for c in claims] == [
        ("test.first", "landau/first", "holds"),
        ("test.second", "landau/second", "holds"),
    ]


def test_only_code_and_the_library_cause_execution(book):
    assert book.build()[1] == ["first", "second"]

    book.edit("chapters/landau/first.md", "Some prose", "New\n\n+++\n\nwords")
    assert book.build()[1] == []
    assert "words, with" in (book.site / "chapters/landau/first.html").read_text("utf-8")

    book.edit("chapters/landau/first.md", "6 * 7", "6 * 8")
    assert book.build()[1] == ["first"]
    assert ">48.0<" in (book.site / "chapters/landau/first.html").read_text("utf-8")

    book.write("lib/module.py", "# changed")
    assert book.build()[1] == ["first", "second"]


def test_a_chapter_saved_on_windows_is_the_same_chapter(book):
    book.build()
    path = book.root / "chapters/landau/first.md"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    result, executed = book.build()
    assert (result.exit_code, executed) == (0, []), result.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6 * 7", "1 / 0", "ZeroDivisionError"),
        ("6 * 7", "__import__('numpy').log(0)", "divide by zero"),
        ("6 * 7", "__import__('os')._exit(1)", "Kernel died"),
        ("close(1, 1)", "close(1, 2)", "claim test.first fails"),
        ("equations=[2]", "equations=[]", "no claim covers these equations: [2]"),
        ("{eq}`2`", "{eq}`7`", "equation not found: 7"),
        ("`answer:.1f`", "`missing:.1f`", "missing"),
        ("Some prose", "$$\ny \\tag{1}\n$$\n\n", "duplicate label of equation 1"),
        ("kernelspec: {", "kernelspec: {{", "cannot read"),
    ],
)
def test_a_fault_fails_the_build_every_time(book, old, new, message):
    book.edit("chapters/landau/first.md", old, new)
    for _ in range(2):
        result, _ = book.build()
        assert result.exit_code == 1
        assert message in result.output
        assert not (book.site / "index.html").exists()


@pytest.mark.parametrize("out", [".", "chapters/site", "index.md", "index.md/site"])
def test_an_unusable_destination_is_refused_before_anything_runs(book, out):
    result, executed = book.build("--out", str(book.root / out))
    assert result.exit_code != 0 and "Error:" in result.output
    assert executed == []
