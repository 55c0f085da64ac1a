"""The whole book as one long page, printed by a headless browser."""

import logging
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from bs4 import Tag
from pypdf import PdfReader, PdfWriter

from iclbook.publish.chapters import BookError, pages
from iclbook.publish.formats import contents
from iclbook.publish.formats.site import article, render, resolve

BROWSER_VARIABLE = "ICLBOOK_BROWSER"
FILE_NAME = "iclbook.pdf"
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
_ON_MACOS = ("Google Chrome", "Chromium", "Microsoft Edge")
_ON_WINDOWS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
#: They keep a fresh profile from calling its maker.
QUIET_FLAGS = (
    "--no-first-run",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_browser() -> str:
    chosen = os.environ.get(BROWSER_VARIABLE)
    names = [chosen] if chosen else [*_BROWSERS, *_usual_places()]
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    missing = (
        f"there is no {chosen}" if chosen else "none is on PATH or in its usual place"
    )
    raise BookError(
        f"the PDF is printed by Chromium, Chrome or Edge, and {missing}: install one, or "
        f"set {BROWSER_VARIABLE} to its path"
    )


def _usual_places() -> list[str]:
    """Neither macOS nor Windows puts a browser on PATH."""
    applications = ["/Applications", os.path.expanduser("~/Applications")]
    programs = map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"))
    return [
        *(
            f"{f}/{name}.app/Contents/MacOS/{name}"
            for name in _ON_MACOS
            for f in applications
        ),
        *(str(Path(f, path)) for f in filter(None, programs) for path in _ON_WINDOWS),
    ]


def write(root: Path, site: Path, out: Path, title: str, browser: str) -> Path:
    articles = {page: _linked_within(page, article(site, page)) for page in pages(root)}
    parts = contents.read(root, articles)

    def printed(template: str, **values: object) -> PdfReader:
        page = site / f"print-{template}"
        render(template, root, page, title=title, parts=parts, **values)
        return PdfReader(_print(page, browser))

    whole = printed("book.html", articles=articles)
    places = contents.Places(whole)
    # Copying the real book adds a few objects, which pypdf reports although it does no harm.
    logging.getLogger(PdfWriter.__module__).setLevel(logging.ERROR)
    book = PdfWriter(clone_from=whole)
    book.pdf_header = whole.pdf_header
    # A browser cannot print the page on which a link ends. So the contents go through
    # the press again with only their numbers showing, which is quicker than the book.
    numbers = printed("page_numbers.html", numbers=places.page_numbers)
    for sheet, overlay in zip(book.pages, numbers.pages, strict=False):
        sheet.merge_page(overlay)
    places.bookmark(book, parts)
    out.mkdir()
    book.write(out / FILE_NAME)
    return out / FILE_NAME


def _print(page: Path, browser: str) -> Path:
    pdf = page.with_suffix(".pdf")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # it then refuses its sandbox
    printed = subprocess.run(
        [
            browser,
            "--headless",
            "--disable-gpu",
            *QUIET_FLAGS,
            *["--no-sandbox"] * as_root,
            f"--user-data-dir={page.with_name('profile')}",
            "--no-pdf-header-footer",
            f"--print-to-pdf={pdf}",
            page.as_uri(),
        ],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not pdf.is_file():
        raise BookError(f"{browser} printed no PDF:\n{printed.stderr[-2000:]}")
    return pdf


def _linked_within(page: str, content: Tag) -> Tag:
    """Every anchor takes its page's name, since all now share one document."""
    for element in content.select("[id]"):
        element["id"] = f"{page}:{element['id']}"
    content["id"] = f"{page}:"
    for link in content.select("a[href]"):
        address = urlsplit(str(link["href"]))
        if address.scheme:
            continue
        target = resolve(page, address.path) if address.path else f"{page}.html"
        if target.endswith(".html"):
            link["href"] = f"#{target.removesuffix('.html')}:{address.fragment}"
        else:
            link.unwrap()
    return content
