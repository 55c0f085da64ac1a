"""Puts wrong answers to a chapter's checks, inside the kernel that has just run it.

The likeliest mistake for each check is in tests/chapters/mistakes/, as an edit of the
solution: `replace` becomes `by`, and the check must then give a hint that holds `hint`.
"""

import ast
import contextlib
import io
import re
from pathlib import Path

import yaml

from iclbook.book.answers import WrongAnswer

MISTAKES = {
    (chapter, check): mistake
    for path in (Path(__file__).parents[1] / "chapters/mistakes").glob("*.yml")
    for chapter, checks in yaml.safe_load(path.read_bytes()).items()
    for check, mistake in checks.items()
}


def complaint(check, answer):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            check(answer)
    except WrongAnswer as wrong:
        return str(wrong)
    return ""


def try_all(chapter, sources, names):
    """`sources` are the chapter's cells, and `names` what they defined. Gives the messages."""
    code, messages = "\n".join(sources), {}
    functions = {
        node.name: ast.get_source_segment(code, node)
        for node in ast.parse(code).body
        if isinstance(node, ast.FunctionDef)
    }
    for name, solution in dict(re.findall(r"^(check_\w+)\((\w+)\)", code, re.M)).items():
        check, results = names[name], []

        def recorded(*arguments, right=names[solution], results=results):
            results.append(right(*arguments))
            return results[-1]

        assert not complaint(check, recorded)
        for result in results:  # the best constants are the right answers to one case
            constant = complaint(check, lambda *_, result=result: result)
            assert constant, f"{name} passes the constant {result}"
        assert "returned nothing" in complaint(check, lambda *_: None), name

        mistake, source = MISTAKES[chapter, name], functions[solution]
        assert mistake["replace"] in source, f"{solution} lacks {mistake['replace']}"
        edited = dict(names)
        exec(source.replace(mistake["replace"], mistake["by"]), edited)
        messages[name] = said = complaint(check, edited[solution])
        assert mistake["hint"] in said.partition("Hint: ")[2], f"{name} said: {said}"
    return messages
