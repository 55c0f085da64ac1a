import pytest
from nbformat.v4 import new_code_cell

from iclbook.claims import ledger
from iclbook.locations import BOOK_ROOT
from iclbook.publish.execution import warnings_in
from iclbook.publish.rerun import budget, parameters
from iclbook.publish.rerun.given_values import from_options
from iclbook.publish.rerun.run import with_parameters
from iclbook.runs import loading
from quick_kernel import execute


@pytest.fixture
def rerun(reader_store):
    """Run a real chapter with new parameters, a sabotaged library or an edited cell.

    With `exercises`, the solutions run too, and each check must reject its wrong answers.
    """

    def run(name, values=None, *, sabotage="", edit=None, exercises=False):
        _, notebook = parameters.find_chapter(BOOK_ROOT, name)
        typed = from_options((key, str(value)) for key, value in (values or {}).items())
        declared = parameters.declared(notebook)
        (changes,) = parameters.resolve(declared, typed)
        if changes and not sabotage:  # as the command does, in one pool of workers
            folders = loading.search_path(reader_store)
            every = parameters.with_defaults(declared, changes)
            pieces = budget.estimate(notebook, [every], folders).pieces
            loading.complete(pieces, folders, 1, None)
        notebook = with_parameters(notebook, changes)
        if not exercises:
            end = next(
                i for i, c in enumerate(notebook.cells) if "## Exercises" in c.source
            )
            del notebook.cells[end:]
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        code[0].source += "\n" + sabotage
        if edit:
            (cell,) = [cell for cell in code if edit[0] in cell.source]
            cell.source = cell.source.replace(*edit)
        if exercises:  # in this same run, while the checks and the solutions are at hand
            sources = [cell.source for cell in code]
            trial = (
                f"__import__('wrong_answers').try_all({name!r}, {sources!r}, globals());"
            )
            notebook.cells.append(new_code_cell(trial))
        execute(notebook, reader_store, draw=not (sabotage or edit))
        assert not warnings_in(notebook), warnings_in(notebook)
        verdicts = {
            entry.id.partition(".")[2]: entry.status
            for entry in ledger.gather(name, notebook)
        }
        return verdicts, notebook

    return run
