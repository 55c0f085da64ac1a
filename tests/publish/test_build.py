"""The real command, configuration and extension, on a book of two short chapters."""

import json
import re

import pytest

pytestmark = pytest.mark.slow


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

    book.write("lib/cli.py", "# changed")
    book.write("lib/publish/build.py", "# changed")
    assert book.build()[1] == []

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
        ("close(1, 1)", "close(1, 1).rejects('one', 1)", "its foil passes"),
        ('.rejects("three", 3)', "", "claim test.first has no foil"),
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
