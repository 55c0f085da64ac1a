import re
import shlex
from pathlib import Path

import pytest

from iclbook.publish.rerun import budget, parameters
from iclbook.publish.rerun.given_values import from_options

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.name}-{index}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for index, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    )
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
@pytest.mark.slow
def test_an_example_in_the_manual_runs_without_nan_or_failure(code, capsys):
    exec(code, {})
    assert not re.search(r"\bnan\b|fails", capsys.readouterr().out)


COMMANDS = [
    shlex.split(command.replace("\\\n", " "), comments=True)
    for page in [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("chapters/*/*.md"),
        *ROOT.glob("lectures/*.md"),
    ]
    for command in re.findall(
        r"iclbook run (\w+/\w+ (?:\\\n|[^`\n])+)", page.read_text("utf-8")
    )
]


@pytest.mark.parametrize("words", sorted(COMMANDS), ids=" ".join)
def test_a_printed_command_is_accepted_within_the_default_limits(words):
    _, notebook = parameters.find_chapter(ROOT, words[0])
    declared = parameters.declared(notebook)
    given = [(words[i + 1], words[i + 2]) for i, word in enumerate(words) if word == "-p"]
    runs = parameters.resolve(declared, from_options(given))
    values = [parameters.with_defaults(declared, changes) for changes in runs]
    budget.enforce(budget.estimate(notebook, values, [ROOT / "results"]).cost, 120, 8)
