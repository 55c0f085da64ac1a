"""What every chapter must have, checked on its source."""

import ast
import contextlib
import re
import subprocess
import sys

import nbformat
import pytest

from iclbook.locations import BOOK_RESULTS, BOOK_ROOT
from iclbook.publish import default_marks
from iclbook.publish.chapters import BookError, pages, read_chapters, tagged
from iclbook.publish.editions import in_edition
from iclbook.publish.rerun import budget, parameters
from wrong_answers import MISTAKES

CHAPTERS = read_chapters(BOOK_ROOT)
each_chapter = pytest.mark.parametrize("notebook", CHAPTERS.values(), ids=CHAPTERS)


def text(notebook, kind):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == kind)


def test_every_chapter_file_is_in_the_book():
    files = {
        path.relative_to(BOOK_ROOT).with_suffix("").as_posix()
        for path in BOOK_ROOT.glob("chapters/**/*.md")
    }
    assert files == {page for page in pages(BOOK_ROOT) if page.startswith("chapters/")}


@each_chapter
def test_the_first_cell_holds_one_explained_literal_a_line(notebook):
    first, *rest = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert first.metadata["tags"] == ["parameters"]
    assert not any("parameters" in cell.metadata.get("tags", []) for cell in rest)
    for line in first.source.splitlines():
        # A second equals sign would hide the parameter from papermill.
        match = re.fullmatch(r"\w+ = ([^=#]+)  # [^=]+", line)
        assert match, line
        ast.literal_eval(match[1])


@each_chapter
def test_two_to_four_exercises_are_solved_and_one_in_code(notebook):
    prose = text(notebook, "markdown")
    labels = re.findall(r"```\{exercise\} .* ★{1,3}\n:label: (\S+)", prose)
    assert 2 <= len(labels) <= 4
    assert labels == re.findall(r"\{solution-start\} (\S+)", prose)
    start = next(
        i for i, cell in enumerate(notebook.cells) if "{solution-start}" in cell.source
    )
    assert any(cell.cell_type == "code" for cell in notebook.cells[start:])


def test_the_book_has_eighty_exercises():
    assert sum(text(n, "markdown").count("{exercise}") for n in CHAPTERS.values()) >= 80


@each_chapter
def test_each_check_is_named_by_an_exercise_and_passed_by_a_solution(notebook):
    checks = re.findall(r"^def (check_\w+)", "\n".join(tagged(notebook, "check")), re.M)
    student = in_edition("", notebook, "student")
    assert checks
    for check in checks:
        assert f"`{check}(" in text(student, "markdown")
        assert re.search(rf"^{check}\(", text(notebook, "code"), re.M)
        assert not re.search(rf"^{check}\(", text(student, "code"), re.M)


def test_every_check_has_its_likeliest_mistake_on_file():
    checks = {
        (name, check)
        for name, notebook in CHAPTERS.items()
        for check in re.findall(r"^def (check_\w+)", text(notebook, "code"), re.M)
    }
    assert checks == MISTAKES.keys()
    for mistake in MISTAKES.values():
        assert mistake.keys() == {"replace", "by", "hint"} and mistake["hint"]


def test_no_lab_notebook_needs_a_name_from_a_solution(tmp_path):
    for name, notebook in CHAPTERS.items():
        lab = tmp_path / f"{name.replace('/', '-')}.ipynb"
        nbformat.write(in_edition(name, notebook, "student"), lab)
    command = [sys.executable, "-m", "ruff", "check", "--select=F821", tmp_path]
    undefined = subprocess.run(command, capture_output=True, text=True)
    assert undefined.returncode == 0, undefined.stdout


@each_chapter
def test_every_figure_is_shown_with_alt_text_and_a_caption(notebook):
    made = re.findall(r'\.publish\(\s*"([^"]+)"', text(notebook, "code"))
    pattern = r'\{glue:figure\} (\S+)\n:name: .+\n:alt: ".{40,}"\n\n[^`]'
    assert made
    assert sorted(made) == sorted(re.findall(pattern, text(notebook, "markdown")))


@each_chapter
def test_a_stored_run_shows_its_provenance(notebook):
    code = text(notebook, "code")
    assert ("load_or_compute(" in code) == ("provenance(" in code)


@each_chapter
def test_every_number_has_a_range_that_holds_its_default(notebook):
    for parameter in parameters.declared(notebook).values():
        assert parameter.interval or parameter.kind is str, parameter.name
        for default in parameter.default if parameter.is_list else [parameter.default]:
            assert parameter.check(str(default)) == default


@each_chapter
def test_the_plan_admits_the_defaults_and_refuses_a_huge_size(notebook):
    declared = parameters.declared(notebook)

    def cost(**changes):
        values = parameters.with_defaults(declared, changes)
        return budget.estimate(notebook, [values], [BOOK_RESULTS]).cost

    budget.enforce(
        cost(), max_minutes=1, max_gb=1
    )  # so a heavy run's defaults are stored
    for name in declared.keys() & {"d", "pools", "realizations", "prompts"}:
        with pytest.raises(BookError, match="past the limit"):
            budget.enforce(cost(**{name: 100_000 if name == "d" else 10**9}), 120, 8)


@each_chapter
def test_the_plan_answers_at_the_top_of_every_range(notebook):
    """With a cost or a refusal, and without first building something of that size."""
    declared = parameters.declared(notebook)
    for name, parameter in declared.items():
        if parameter.kind is not int or parameter.is_list:
            continue
        top = parameter.check(parameter.interval[:-1].split(", ")[1])
        values = parameters.with_defaults(declared, {name: top})
        with contextlib.suppress(BookError):
            assert (
                len(budget.estimate(notebook, [values], [BOOK_RESULTS]).pieces) < 50_000
            )


@each_chapter
def test_a_mark_for_the_defaults_ends_a_sentence_and_names_real_parameters(notebook):
    prose = text(notebook, "markdown")
    marks = list(default_marks.MARK.finditer(prose))
    assert len(marks) == prose.count("<!--")
    for mark in marks:
        line = prose[: mark.start()].rpartition("\n")[2]
        assert line.strip() and not line.startswith((":alt:", "#")), line
        assert set((mark["names"] or "").split()) <= parameters.declared(notebook).keys()
