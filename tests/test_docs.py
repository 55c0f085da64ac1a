import pytest

import manual
from iclbook.locations import BOOK_ROOT

EXAMPLES = manual.examples(BOOK_ROOT)


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.slow
def test_an_example_in_the_manual_runs_without_nan_or_failure(name, capsys):
    manual.run_example(EXAMPLES[name], capsys)


@pytest.mark.parametrize("words", sorted(manual.commands(BOOK_ROOT)), ids=" ".join)
def test_a_printed_command_is_accepted_within_the_default_limits(words):
    manual.check_command(words)
