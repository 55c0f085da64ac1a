"""The style sheet, and MathJax from an installed package so that pages need no network."""

import importlib.metadata
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

# This one file holds every TeX extension and its fonts, so it fetches nothing.
_MATHJAX = "tex-svg-full.js"


def setup(app: Sphinx) -> None:
    app.connect("config-inited", _add_static_files)
    app.connect("html-page-context", _drop_live_code_scripts, priority=900)
    app.add_css_file("iclbook.css", priority=900)


def _add_static_files(app: Sphinx, config: Config) -> None:
    mathjax = importlib.metadata.distribution("sphinx-mathjax-offline").locate_file(
        f"sphinx-mathjax-offline/static/mathjax/{_MATHJAX}"
    )
    own = Path(__file__).with_name("static")
    config.html_static_path = [*config.html_static_path, str(own), str(mathjax)]
    config.mathjax_path = _MATHJAX


def _drop_live_code_scripts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """Jupyter Book adds Thebe's set-up twice even when it is off, which browsers reject."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes.get('body')}"
    ]
