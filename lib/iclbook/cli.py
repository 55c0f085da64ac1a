"""The `iclbook` command."""

import os
from pathlib import Path

import click

from iclbook.book import chapters


@click.group()
@click.version_option(package_name="iclbook")
def main() -> None:
    """An executable book on the theory of in-context learning."""


@main.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the site.  [default: _build/html in the book's folder]",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    default=min(os.cpu_count() or 1, 8),
    help="Chapters to execute at a time.  [default: one a core, up to 8]",
)
def build(out: Path | None, jobs: int) -> None:
    """Execute the chapters that changed, check every claim and write the site."""
    from iclbook.book.build import build as build_book  # Sphinx is slow to import

    root = chapters.BOOK_ROOT
    try:
        build_book(root, out or root / "_build" / "html", jobs, click.echo)
    except (chapters.BookError, OSError) as error:
        raise click.ClickException(str(error)) from error
