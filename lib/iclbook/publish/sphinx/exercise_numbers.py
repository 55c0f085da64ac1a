"""On a page that is typeset by itself, each exercise keeps the number that it has in the book."""

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def setup(app: Sphinx) -> None:
    app.connect("env-get-updated", _renumber, priority=900)  # after Sphinx has numbered


def _renumber(app: Sphinx, env: BuildEnvironment) -> list[str]:
    if app.config.iclbook_alone:
        numbers = env.toc_fignumbers.get("index", {}).get("exercise", {})
        for label in numbers.keys() & app.config.iclbook_names.keys():
            digits = app.config.iclbook_names[label].number.removeprefix("Exercise ")
            numbers[label] = tuple(map(int, digits.split(".")))
    return []
