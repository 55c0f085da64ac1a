"""The front page of a sweep: its runs, the figures that changed, and the numbers."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from urllib.parse import quote

from nbformat.v4 import new_markdown_cell, new_notebook

from iclbook.publish.rerun import summary
from iclbook.publish.rerun.outcome import Outcome, settings, swept
from iclbook.publish.rerun.pages import notebook_name
from iclbook.publish.typesetting import typeset_alone

_HOW_TO_READ = (
    "Each run chooses its own axes and colour scales, so read their numbers when you "
    "compare. The link above a figure leads to its caption."
)


def write(root: Path, chapter: str, outcomes: list[Outcome], out: Path) -> None:
    varied = swept([outcome.values for outcome in outcomes])
    labels = {
        o.name: escape(settings({k: v for k, v in o.changes.items() if k in varied}))
        for o in outcomes
    }
    fixed = {k: v for k, v in outcomes[0].changes.items() if k not in varied}
    blocks = [
        f"# A sweep of {chapter}",
        f"<p>Every run has <code>{escape(settings(fixed))}</code>.</p>" * bool(fixed),
        f"<ul>{''.join(_entry(chapter, o, labels[o.name]) for o in outcomes)}</ul>",
        *_figures([outcome for outcome in outcomes if not outcome.error], labels),
        *_numbers(outcomes, out),
    ]
    page = new_notebook(cells=[new_markdown_cell("\n\n".join(blocks))])
    typeset_alone(root, page, [], out)
    (out / "claims.json").unlink()  # each run has its own


def _entry(chapter: str, outcome: Outcome, label: str) -> str:
    file = quote(f"{outcome.name}/{notebook_name(chapter)}")
    notebook = f'<a href="{file}" download>notebook</a>'
    if outcome.error:
        return f"<li>{label} ({notebook}). Stopped: {escape(outcome.error)}</li>"
    page = f'<a href="{_page(outcome)}">{label}</a>'
    return f"<li>{page} ({notebook}). Claims: {outcome.tally or 'none'}.</li>"


def _figures(finished: list[Outcome], labels: dict[str, str]) -> Iterator[str]:
    names = dict.fromkeys(name for outcome in finished for name in outcome.figures)
    if not names:
        return
    if len(finished) == 1:
        yield "Only one run finished, so there are no figures to compare."
        return
    changed = [name for name in names if _differs(name, finished)]
    yield "## Figures that changed"
    yield _HOW_TO_READ if changed else "None did."
    for name in changed:
        yield f"### {escape(_title(name))}"
        for outcome in finished:
            yield _picture(name, outcome, labels[outcome.name])
    if same := [name for name in names if name not in changed]:
        links = [_link(name, finished[0], escape(_title(name))) for name in same]
        yield "## Figures that did not change"
        yield f"<p>These are the same in every run: {', '.join(links)}.</p>"


def _differs(name: str, outcomes: list[Outcome]) -> bool:
    return len({outcome.figures.get(name) for outcome in outcomes}) > 1


def _picture(name: str, outcome: Outcome, label: str) -> str:
    if name not in outcome.figures:
        return f"<p>{label}: this run does not draw it.</p>"
    file = quote(f"{outcome.name}/{outcome.figures[name].file}")
    return (
        f"<p>{_link(name, outcome, label)}</p>"
        f'<figure><img src="{file}" alt="{escape(_title(name))}, for {label}"></figure>'
    )


def _numbers(outcomes: list[Outcome], out: Path) -> Iterator[str]:
    summary.write_table(outcomes, out)
    yield "## Numbers"
    yield (
        f'<p><a href="{summary.TABLE}" download>{summary.TABLE}</a> has a row for each run, '
        "with its parameters, the numbers that its page quotes, and its verdicts.</p>"
    )
    if not (description := summary.draw(outcomes, out)):
        return
    picture = f'<p><img src="{summary.PICTURE}" alt="{escape(description)}"></p>'
    if summary.changing(outcomes):
        yield picture
    else:
        words = "No quoted result changed. Show the plot anyway."
        yield f"<details><summary>{words}</summary>{picture}</details>"


def _link(name: str, outcome: Outcome, words: str) -> str:
    return f'<a href="{_page(outcome)}#{quote(outcome.figures[name].anchor)}">{words}</a>'


def _page(outcome: Outcome) -> str:
    return f"{quote(outcome.name)}/index.html"


def _title(name: str) -> str:
    return name.replace("-", " ").capitalize()
