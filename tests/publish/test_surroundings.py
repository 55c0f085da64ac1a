"""A reader's own machine: its settings, its long paths and its full disks."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_notebook

from iclbook import cli
from iclbook.publish.execution import execute

pytestmark = pytest.mark.slow


def test_a_kernel_ignores_the_readers_settings_and_a_long_tmpdir(tmp_path, monkeypatch):
    (startup := tmp_path / "profile_default/startup").mkdir(parents=True)
    (startup / "mine.py").write_text("mine = 1")
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 9")
    (decoy := tmp_path / "kernels/python3").mkdir(parents=True)
    (decoy / "kernel.json").write_text('{"argv": ["false"], "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (long := tmp_path / ("x" * 110)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path))
    monkeypatch.setenv("PYTHONSTARTUP", str(startup / "mine.py"))
    code = "import matplotlib as m; print('mine' in dir(), m.rcParams['lines.linewidth'])"
    notebook = execute(new_notebook(cells=[new_code_cell(code)]), tmp_path)
    assert notebook.cells[0].outputs[0].text == "False 1.5\n"


def test_a_full_output_folder_loses_no_run(book, tmp_path, monkeypatch):
    def copy(source, target, *rest, **options):
        if Path(target).is_relative_to(out):
            raise shutil.Error([(source, target, "No space left on device")] * 3)
        return honest(source, target, *rest, **options)

    honest, out = shutil.copytree, tmp_path / "out"
    monkeypatch.setattr(shutil, "copytree", copy)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = CliRunner().invoke(cli.main, ["run", "landau/first", "--out", str(out)])
    assert result.exit_code == 1 and result.output.count("No space") == 1
    assert Path(re.search("runs are in (.*)", result.output)[1], "index.html").is_file()
