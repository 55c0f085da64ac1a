"""What a student is told about an answer."""

import nbformat
import numpy as np
import pytest

from iclbook.book.answers import PASSED, Case, WrongAnswer, examine
from iclbook.publish.execution import CellError, execute

CUBES = [Case([3], 27, {"Cube it, and do not square it.": 9}), Case([-1], -1)]


def complaint(answer, cases=CUBES, **options):
    with pytest.raises(WrongAnswer) as wrong:
        examine(answer, cases, **options)
    return str(wrong.value)


def test_a_right_answer_gets_a_tick_and_a_wrong_one_none(capsys):
    complaint(lambda x: 27)
    examine(lambda x: x**3, CUBES)
    assert capsys.readouterr().out == f"{PASSED}\n"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (
            lambda x: 30,
            "answer(3) returned 30, and it should be 27. That is too high by 3.",
        ),
        (lambda x: 27, "answer(-1) returned 27, and it should be -1."),
        (lambda x: x**2, "too low by 18. Hint: Cube it, and do not square it."),
        (lambda x: -(x**3), "Hint: Check the sign."),
        (lambda x: 2 * x**3, "Hint: Look for a factor of 2 too many."),
        (lambda x: x**3 / 2, "Hint: Look for a missing factor of 2."),
        (lambda x: None, "returned nothing. Does it end with a return statement?"),
        (lambda x: [x**3], "an array of shape (1,), and it should be a single number."),
        (lambda x: np.nan, "returned nan, and it should be 27."),
        (lambda x: x**3 + 1j, "the result should be real"),
        (lambda x: "cube", "returned 'cube', which the check cannot use"),
        (lambda: 27, "answer(3) stopped with TypeError"),
        (27, "was given 27, and needs a function"),
    ],
)
def test_a_wrong_answer_is_told_what_was_tried_and_how_it_is_off(answer, words):
    said = complaint(answer)
    assert words in said and ("Hint" in said) == ("Hint" in words)


def test_an_error_names_the_students_own_line():
    def cube(x):
        return np.linalg.inv(x)

    said = complaint(cube)
    assert "cube(3) stopped with LinAlgError" in said
    assert said.endswith("at the line: return np.linalg.inv(x)")


def test_an_array_is_told_its_first_wrong_entry_and_the_tolerance():
    cases = [Case([np.arange(10.0)], np.arange(10.0))]
    examine(lambda x: x + 0.09, cases, atol=0.1)
    said = complaint(lambda x: x + (x > 6), cases, atol=0.1)
    assert "answer(<array of shape (10,)>)" in said
    assert "3 of its 10 entries are off. Entry [7] is 8" in said and "allows 0.1." in said


def test_an_answer_that_changes_its_argument_spoils_no_other_case():
    def total(x):
        x += 1
        return x.sum()

    shared = np.zeros(2)
    examine(total, [Case([shared], 2), Case([shared], 2)])
    assert not shared.any()


def test_a_check_may_measure_the_result_or_call_the_answer_its_own_way():
    measured = [Case([2], 2, then=len)]
    assert "the length is 3" in complaint(lambda n: "abc", measured, of="the length")
    twice = complaint(lambda x: x + 1, [Case([5], 20)], using=lambda f, x: f(f(x)))
    assert "answer, tried on 5, returned 7" in twice


def test_a_check_with_no_case_cannot_pass():
    with pytest.raises(ValueError, match="empty"):
        examine(abs, [])


@pytest.mark.slow
def test_a_notebook_shows_the_message_with_no_traceback(tmp_path):
    cell = nbformat.v4.new_code_cell(
        "from iclbook.book.answers import Case, examine\n"
        "examine(lambda x: 1 / x, [Case([0], 0)])"
    )
    with pytest.raises(CellError):
        execute(nbformat.v4.new_notebook(cells=[cell]), tmp_path)
    (shown,) = cell.outputs
    (line,) = shown.traceback
    assert line.startswith("✗ Not yet. answer(0) stopped with ZeroDivisionError")
