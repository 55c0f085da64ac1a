"""The style sheet, and MathJax from an installed package so that pages need no network."""

import importlib.metadata
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

# This one file holds every TeX extension and its fonts, so it fetches nothing.
_MATHJAX = "tex-svg-full.js"


def setup(app: Sphinx) -> None:
    app.connect("config-inited", _add_static_files)
    app.add_css_file("iclbook.css")


def _add_static_files(app: Sphinx, config: Config) -> None:
    mathjax = importlib.metadata.distribution("sphinx-mathjax-offline").locate_file(
        f"sphinx-mathjax-offline/static/mathjax/{_MATHJAX}"
    )
    own = Path(__file__).with_name("static")
    config.html_static_path = [*config.html_static_path, str(own), str(mathjax)]
    config.mathjax_path = _MATHJAX
