import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from iclbook.locations import BOOK_ROOT, LIBRARY


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((BOOK_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    lines = project["dependencies"] + extras["cluster"] + extras["data"] + extras["train"]
    declared = {re.match(r"[\w-]+", line)[0].lower() for line in lines}
    imported = {
        name.partition(".")[0]
        for path in LIBRARY.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in [getattr(node, "module", None) or node.names[0].name]
    }
    owners = packages_distributions()
    outside = imported - sys.stdlib_module_names - {"iclbook"}
    assert {owners[name][0].lower().replace("_", "-") for name in outside} <= declared
