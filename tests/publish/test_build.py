"""The real command, configuration and extension, on a book of two short chapters."""

import json
import re

import pytest

from iclbook.publish import cache
from iclbook.publish.chapters import quoted, read_chapters

pytestmark = pytest.mark.slow


def test_the_site_has_numbers_links_claims_and_needs_no_network(book, tmp_path):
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
    assert "THEBE" not in first and 'rel="preload" as="font"' not in first

    claims = json.loads((site / "claims.json").read_bytes())
    assert [(c["id"], c["chapter"], c["status"]) for c in claims] == [
        ("test.first", "landau/first", "holds"),
        ("test.second", "landau/second", "holds"),
    ]


def test_only_code_and_the_library_cause_execution(book):
    def executed():
        book.executed = []
        first = cache.fill(book.root, read_chapters(book.root), 1)["landau/first"]
        return book.executed, "words, with" in str(first), quoted(first)["answer"]

    assert executed() == (["first", "second"], False, "42.0")
    book.edit("chapters/landau/first.md", "Some prose", "New\n\n+++\n\nwords")
    assert executed() == ([], True, "42.0")

    book.edit("chapters/landau/first.md", "6 * 7", "6 * 8")
    assert executed() == (["first"], True, "48.0")

    path = book.root / "chapters/landau/first.md"  # as Windows saves it
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    book.write("lib/cli.py", "# changed")
    book.write("lib/publish/build.py", "# changed")
    assert executed() == ([], True, "48.0")

    book.write("lib/module.py", "# changed")
    assert executed() == (["first", "second"], True, "48.0")


FALSE_CLAIMS = """claim("test.a", "A.", close(1, 2).rejects("three", 3))
claim("test.b", "B.", close(1, 1).rejects("one", 1))
claim("test.c", "C.", close(1, 1))
claim("test.first", "D.", check)
#"""


@pytest.mark.parametrize(
    ("old", "new", "messages"),
    [
        ("seed = 0", "1 / 0", ["ZeroDivisionError"]),
        ("6 * 7", "__import__('numpy').log(0)", ["divide by zero"]),
        ("seed = 0", "__import__('os')._exit(1)", ["Kernel died"]),
        (
            'claim("test.first"',
            FALSE_CLAIMS,
            ["test.a fails", "its foil passes", "test.c has no foil", "equations: [2]"],
        ),
        (
            "Some prose",
            "{eq}`7`, {glue:text}`absent:.1f`\n\n$$\ny \\tag{1}\n$$\n\n",
            ["equation not found: 7", "absent", "duplicate label of equation 1"],
        ),
        ("kernelspec: {", "kernelspec: {{", ["cannot read"]),
    ],
)
def test_a_fault_fails_the_build_every_time(book, old, new, messages):
    book.edit("chapters/landau/first.md", old, new)
    for _ in range(2):
        result, _ = book.build()
        assert result.exit_code == 1
        assert [message for message in messages if message not in result.output] == []
        assert not (book.site / "index.html").exists()


@pytest.mark.parametrize("out", [".", "chapters/site", "index.md", "index.md/site"])
def test_an_unusable_destination_is_refused_before_anything_runs(book, out):
    result, executed = book.build("--out", str(book.root / out))
    assert result.exit_code != 0 and "Error:" in result.output
    assert executed == []
