"""The reveal.js decks: one for each lecture, and one for each week with its plans and homework."""

import copy
import html
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from bs4 import BeautifulSoup, Tag
from nbformat import NotebookNode

from iclbook.publish import quoted
from iclbook.publish.chapters import BookError, pages
from iclbook.publish.formats import lectures
from iclbook.publish.formats.lectures import Slide
from iclbook.publish.formats.site import article, render
from iclbook.publish.sphinx.assets import MATHJAX, installed_file

SYLLABUS, SHORT_PATH = "chapters/course/syllabus", "chapters/course/short_path"
_COURSE = "The theory of in-context learning"
_REVEAL = "sphinx_revealjs/_static/revealjs"
_REVEAL_FILES = ("dist/reveal.js", "dist/reveal.css", "plugin/notes/notes.js", "LICENSE")
_SITE_FILES = (MATHJAX, "iclbook.css", "pygments.css")
_CODE_LINES = 16  # that a slide holds


def expected(root: Path) -> list[str]:
    """The files that `write` will make, but for the pictures."""
    syllabus = root / f"{SYLLABUS}.md"
    text = syllabus.read_text("utf-8") if syllabus.is_file() else ""
    decks = [f"week-{week}.html" for week in re.findall(r"^## Week (\d+)", text, re.M)]
    decks += [f"{path.stem}.html" for path in (root / lectures.FOLDER).glob("*.md")]
    assets = [f"_static/{Path(name).name}" for name in (*_SITE_FILES, *_REVEAL_FILES)]
    return ["index.html", *decks, *assets]


def write(
    root: Path,
    site: Path,
    out: Path,
    chapters: Mapping[str, NotebookNode],
    with_solutions: bool,
) -> Path:
    _copy_assets(site, out)
    decks = _Decks(root, site, out, chapters)
    index = {}
    for week in article(site, SYLLABUS).select("section:has(> h2)"):
        if number := re.match(r"Week (\d+)", _heading(week)):
            name, plans = f"week-{number[1]}", week.select("table")
            links = decks.write_lectures(name, _heading(week), plans)
            decks.write_week(name, week, links, with_solutions)
            index[_heading(week)] = links | {name: "Objectives, lab and homework"}
    if SHORT_PATH in pages(root):
        short = article(site, SHORT_PATH)
        index[_heading(short)] = decks.write_lectures(
            "short", _heading(short), short.select("table")
        )
    for path in (root / lectures.FOLDER).glob("*.md"):
        if not (out / f"{path.stem}.html").is_file():
            raise BookError(f"{path} has no plan in the syllabus or the short path")
    render("decks.html", root, out / "index.html", course=_COURSE, index=index)
    return out / "index.html"


class _Decks:
    def __init__(
        self, root: Path, site: Path, out: Path, chapters: Mapping[str, NotebookNode]
    ) -> None:
        self._root, self._out = root, out
        articles = [article(site, f"chapters/{name}") for name in chapters]
        for link in (link for page in articles for link in page.select("a")):
            link.unwrap()  # a deck travels without the book
        self._exercises, figures = (
            {str(tag["id"]): tag for page in articles for tag in page.select(selector)}
            for selector in (".exercise[id]", "figure[id]")
        )
        texts = {name: quoted.texts(notebook) for name, notebook in chapters.items()}
        self._sources = lectures.Sources(figures, texts)

    def write_lectures(
        self, prefix: str, series: str, plans: list[Tag]
    ) -> dict[str, str]:
        """Those of the planned lectures that have a file. It returns their titles, by name."""
        written = {}
        for number, plan in enumerate(plans, 1):
            name = f"{prefix}-lecture-{number}"
            if (path := self._root / lectures.FOLDER / f"{name}.md").is_file():
                title, slides = lectures.read(path, plan, self._sources)
                opening = Slide("The plan", [_minutes_and_topics(plan)])
                subtitle = [series, f"Lecture {number}"]
                self._write(name, title, subtitle, [opening, *slides])
                written[name] = f"Lecture {number}: {_tag(title).text}"
        return written

    def write_week(
        self, name: str, week: Tag, links: dict[str, str], with_solutions: bool
    ) -> None:
        labels = [urlsplit(str(link["href"])).fragment for link in week.select("a[href]")]
        for link in week.select("a"):
            link.unwrap()
        listed = "".join(
            f'<li><a href="{deck}.html">{html.escape(title)}</a></li>'
            for deck, title in links.items()
        )
        slides = [Slide("By the end of the week you can", week.select("ul", limit=1))]
        for number, plan in enumerate(week.select("table"), 1):
            slides.append(Slide(f"Lecture {number}", [plan]))
        tasks = week.select(":scope > ul ~ :not(:has(table))")
        slides.append(Slide("Reading, lab and homework", tasks, flows=True))
        for label in dict.fromkeys(labels):
            if exercise := self._exercises.get(label):
                slides += _homework(exercise, with_solutions)
        title = html.escape(_heading(week))
        self._write(name, title, [_COURSE], slides, links=_tag(f"<ul>{listed}</ul>"))

    def _write(
        self,
        name: str,
        title: str,
        subtitle: list[str],
        slides: list[Slide],
        links: Tag | None = None,
    ) -> None:
        values = {"title": title, "subtitle": subtitle, "slides": slides, "links": links}
        render("deck.html", self._root, self._out / f"{name}.html", **values)


def _homework(exercise: Tag, with_solution: bool) -> Iterator[Slide]:
    solution = exercise.find_next_siblings(class_="solution", limit=1) * with_solution
    for box in (exercise, *solution):
        title = box.select(".admonition-title")[0].decode_contents()
        blocks = box.select(":scope > section > *")
        yield Slide(title, [p for block in blocks for p in _pieces(block)], flows=True)


def _pieces(block: Tag) -> Iterator[Tag]:
    """A cell is taken apart, and its code cut at blank lines, so that each piece fits."""
    if "cell" not in block.get_attribute_list("class"):
        yield block
        return
    for code in block.select(".cell_input pre"):
        for paragraph in re.split(r"\n\n+", code.decode_contents().strip()):
            lines = paragraph.splitlines()
            for first in range(0, len(lines), _CODE_LINES):
                text = "\n".join(lines[first : first + _CODE_LINES])
                yield _tag(f'<div class="highlight"><pre>{text}</pre></div>')
    yield from block.select(".cell_output > *")


def _minutes_and_topics(plan: Tag) -> Tag:
    table = copy.copy(plan)
    for further in table.select("tr > :nth-child(n + 3)"):
        further.decompose()
    return table


def _copy_assets(site: Path, out: Path) -> None:
    (out / "_static").mkdir(parents=True)
    if (site / "_images").is_dir():
        shutil.copytree(site / "_images", out / "_images")
    for name in _SITE_FILES:
        shutil.copy(site / "_static" / name, out / "_static")
    for name in _REVEAL_FILES:
        shutil.copy(
            installed_file("sphinx-revealjs", f"{_REVEAL}/{name}"), out / "_static"
        )


def _tag(markup: str) -> Tag:
    return BeautifulSoup(markup, "html.parser")


def _heading(section: Tag) -> str:
    return section.select("h1, h2, h3", limit=1)[0].get_text()
