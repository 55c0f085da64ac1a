"""Who handed in what: a copy of the folder with its zip files opened, sorted by student."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from nbformat import NotebookNode

from iclbook.publish.chapters import BookError
from iclbook.publish.marking import submissions
from iclbook.publish.marking.submissions import Submission

MAX_MEGABYTES, MAX_FILES, _NESTING = 1000, 10_000, 2  # of a zip file
# Browsers and mail programs add the last two.
_ENDINGS = (".ipynb", ".ipynb.json", ".ipynb.txt")
_ASSIGNMENT = re.compile(r"(?i)(week|homework|hw|assignment|lab|problem.?set)[\W_]*\d+")


@dataclass
class Student:
    name: str  #: a folder's ends in a slash, so that a spreadsheet does not read 007 as seven
    notebooks: dict[str, Submission] = field(default_factory=dict)  #: by their paths
    others: list[str] = field(default_factory=list)

    def chapters(self) -> list[str]:
        return sorted({work.chapter for work in self.notebooks.values()} - {""})

    def repeats(self) -> Iterator[str]:
        for chapter in self.chapters():
            same = [path for path, w in self.notebooks.items() if w.chapter == chapter]
            if len(same) > 1:
                yield f"{len(same)} notebooks answer {chapter}: {', '.join(same)}"


def gather(
    folder: Path, copy: Path, out: Path, chapters: Mapping[str, NotebookNode]
) -> list[Student]:
    """A student is the first folder or file on a path that does not merely hold students."""
    _copy(folder, copy, out, _NESTING)
    students: dict[str, Student] = {}
    for entry in _entries(copy):
        name = f"{entry.name}/" if entry.is_dir() else entry.name
        student = students.setdefault(name, Student(name))
        for path in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
            shown = path.relative_to(copy).as_posix()
            if _is_notebook(path):
                home = entry if entry.is_dir() else _folder_to_itself(path)
                student.notebooks[shown] = submissions.read(path, home, chapters)
            elif path.is_file():
                student.others.append(shown)
    found = [s for s in students.values() if s.notebooks or s.name.endswith("/")]
    if not any(student.notebooks for student in found):
        raise BookError(f"there is no notebook (.ipynb) in {folder} or its subfolders")
    versions = {tuple(w.cells) for w in found[0].notebooks.values() if w.chapter}
    if len(found) == 1 and len(versions) > len(found[0].chapters()):
        raise BookError(
            f"{found[0].name!r} could be one student or a class, since its notebooks give "
            "different answers to one chapter. For a row for each, unzip it if need be and "
            "mark that folder itself. If they are one student's, leave only the last."
        )
    return [students[name] for name in sorted(students)]


def _entries(folder: Path) -> Iterator[Path]:
    inside = sorted(folder.iterdir())
    is_alone = sum(entry.is_dir() or _is_notebook(entry) for entry in inside) == 1
    for entry in inside:
        is_assignment = _ASSIGNMENT.fullmatch(entry.name.removesuffix(".zip"))
        may_wrap = is_alone or _ASSIGNMENT.match(entry.name)  # hw1_ann may be a student's
        if entry.is_dir() and (is_assignment or (may_wrap and _wraps(entry))):
            yield from _entries(entry)
        else:
            yield entry


def _wraps(folder: Path) -> bool:
    """Whether it branches into several folders, or zip files, before any notebook is met."""
    if any(map(_is_notebook, folder.iterdir())):
        return False
    folders = list(filter(Path.is_dir, folder.iterdir()))
    return len(folders) > 1 or any(map(_wraps, folders))


def _folder_to_itself(notebook: Path) -> Path | None:
    """The files beside a loose notebook are its own only if nobody else's notebook is there."""
    count = sum(map(_is_notebook, notebook.parent.rglob("*")))
    return notebook.parent if count == 1 else None


def _is_notebook(path: Path) -> bool:
    return path.name.lower().endswith(_ENDINGS) and path.is_file()


def _copy(folder: Path, to: Path, out: Path, depth: int) -> None:
    """Each zip file becomes a folder of its name. One that is damaged or huge stays shut."""

    def unwanted(path: Path) -> bool:
        """A link could lead to the marker's own files, and `out` is the table of marks."""
        if path.name.startswith(".") or path.name == "__MACOSX" or path.is_symlink():
            return True
        return not (path.is_file() or path.is_dir()) or path.resolve() == out.resolve()

    shutil.copytree(
        folder, to, ignore=lambda at, names: [n for n in names if unwanted(Path(at, n))]
    )
    for path in list(to.rglob("*.[zZ][iI][pP]")) if depth else []:
        # Damage can surface as almost any type.
        with suppress(Exception), TemporaryDirectory() as opened:
            with zipfile.ZipFile(path) as archive:
                sizes = [member.file_size for member in archive.infolist()]
                if sum(sizes) > 1e6 * MAX_MEGABYTES or len(sizes) > MAX_FILES:
                    continue
                archive.extractall(opened)
            path.unlink()
            _copy(Path(opened), path, out, depth - 1)
