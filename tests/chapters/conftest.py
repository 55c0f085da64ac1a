import pytest

from iclbook.book.chapters import BOOK_ROOT, read_chapters
from iclbook.book.execution import execute
from iclbook.claims import ledger


@pytest.fixture
def statuses():
    """Run a real chapter with new parameters, a sabotaged library or an edited cell."""

    def run(name, parameters=None, *, sabotage="", edit=None):
        notebook = read_chapters(BOOK_ROOT)[f"landau/{name}"]
        if sabotage or edit:  # the solutions' own assertions would stop the run
            end = next(
                i for i, c in enumerate(notebook.cells) if "## Exercises" in c.source
            )
            del notebook.cells[end:]
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for key, value in (parameters or {}).items():
            assert f"\n{key} = " in "\n" + code[0].source
            code[0].source += f"\n{key} = {value!r}"
        code[0].source += "\n" + sabotage
        if edit:
            (cell,) = [cell for cell in code if edit[0] in cell.source]
            cell.source = cell.source.replace(*edit)
        entries = ledger.gather(name, execute(notebook))
        return {entry.id.removeprefix("landau."): entry.status for entry in entries}

    return run
