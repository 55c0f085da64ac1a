"""The public names: declared, documented, and with examples that run."""

import ast
import doctest
import importlib
import inspect
import re
import sys
from importlib.metadata import packages_distributions

import pytest
from IPython.core.interactiveshell import InteractiveShell

from iclbook.locations import BOOK_ROOT, LIBRARY
from iclbook.publish import cache, interface
from iclbook.publish.chapters import read_chapters

PUBLIC = {
    f"{module}.{entry.name}": entry
    for module, entries in interface.public_names().items()
    for entry in entries
}
CALLABLE = [name for name, entry in PUBLIC.items() if entry.signature is not None]
PROGRAMS = {
    name: "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    for name, notebook in read_chapters(BOOK_ROOT).items()
} | {
    page.name: "\n".join(
        re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    )
    for page in [BOOK_ROOT / "README.md", *BOOK_ROOT.glob("docs/*.md")]
}


def resolve(path):
    module, _, name = path.rpartition(".")
    return getattr(__import__(module, fromlist=[name]), name)


def names_used(program):
    """The full names of all that it takes from iclbook, modules apart."""
    nodes = list(ast.walk(ast.parse(program)))
    imported = {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("iclbook")
        for alias in node.names
    }
    modules = {name for name, path in imported.items() if inspect.ismodule(resolve(path))}
    return {path for name, path in imported.items() if name not in modules} | {
        f"{imported[node.value.id]}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in modules
    }


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_chapter_or_a_manual_page_uses_only_public_names(name):
    unlisted = names_used(PROGRAMS[name]) - PUBLIC.keys()
    if not name.endswith(".md"):  # an experiment is its chapter's own code
        unlisted = {
            n for n in unlisted if not re.match(r"iclbook.experiments.\w+\.[^_]", n)
        }
    assert unlisted == set()


def test_a_private_name_would_be_noticed():
    program = (
        "from iclbook.runs import store as s, grid\ns.find\nfrom iclbook.cli import main"
    )
    assert names_used(program) == {"iclbook.runs.store.find", "iclbook.cli.main"}
    assert not names_used(program) & PUBLIC.keys()


def test_the_reference_describes_every_exported_name():
    exported = {
        f"{module}.{name}"
        for module in interface.public_names()
        for name in importlib.import_module(module).__all__
    }
    assert exported == PUBLIC.keys()
    assert [name for name, entry in PUBLIC.items() if not entry.docstring] == []


@pytest.mark.parametrize("name", CALLABLE)
def test_a_docstring_explains_every_parameter(name):
    value, entry = resolve(name), PUBLIC[name]
    is_builtin = isinstance(value, type) and issubclass(value, Exception | dict)
    wanted = set() if is_builtin else set(inspect.signature(value).parameters)
    section = re.search(
        r"(?:Parameters|Attributes)\n-+\n(.*?)\n\n", entry.docstring, re.S
    )
    terms = re.findall(r"^\S.*", section[1], re.M) if section else []
    explained = set(re.findall(r"\w+", " ".join(terms)))
    if "Attributes\n" in entry.docstring:  # a result, which nobody calls
        known = {*dir(value), *wanted, *value.__annotations__}
        assert explained and explained <= known
        return
    assert explained == wanted
    shown = ast.parse(f"def f({entry.signature}): ...")
    assert {node.arg for node in ast.walk(shown) if isinstance(node, ast.arg)} == wanted


@pytest.mark.parametrize("name", CALLABLE)
@pytest.mark.slow
def test_a_docstrings_example_runs_by_itself(name):
    InteractiveShell.clear_instance()  # Sphinx leaves one, which would take the output
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].docstring, {}, name, "", 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


@pytest.mark.slow
def test_the_cache_knows_every_library_that_can_change_an_output():
    sources = [
        path.read_text("utf-8")
        for path in LIBRARY.rglob("*.py")
        if path.relative_to(LIBRARY).parts[0] not in cache.NOT_FOR_CELLS
    ]
    modules = set(
        re.findall(
            r"^ *(?:from (\w+)[\w.]* import|import (\w+))", "\n".join(sources), re.M
        )
    ) | set(
        re.findall(
            r"^(?:from (\w+)[\w.]* import|import (\w+))",
            "\n".join(PROGRAMS.values()),
            re.M,
        )
    )
    outside = {a or b for a, b in modules} - sys.stdlib_module_names - {"iclbook"}
    owners = packages_distributions()
    libraries = {owners[name][0].lower().replace("_", "-") for name in outside}
    # These carry work about, or (torch) make only results that are stored.
    neutral = {"cycler", "distributed", "joblib", "loky", "nbformat", "platformdirs"}
    neutral |= {"cloudpickle", "pyyaml", "threadpoolctl", "torch", "tqdm", "xarray"}
    assert libraries - neutral <= set(cache.PACKAGES)
