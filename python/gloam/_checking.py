"""Finding the mistakes in a project's files, and in a data set's labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gloam import _arguments, _native
from gloam._arguments import Dialect, StrPath
from gloam._evaluation import Layout, data_path
from gloam._loading import load
from gloam._model import Model
from gloam._results import Box


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong. As text, it is the line that `gloam check` prints."""

    severity: Literal["error", "warning"]
    file: Path | None
    line: int | None
    message: str
    """The cause and the fix."""

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part)
        return (
            f"{self.severity}: {place} {self.message}"
            if place
            else f"{self.severity}: {self.message}"
        )


@dataclass(frozen=True)
class Suspect:
    """A label that may be wrong or missing. A classifier's suspects have no boxes."""

    kind: str
    """One of `wrong_class`, `missing`, `misplaced` and `nothing_seen`."""
    score: float
    """From 0 to 1. It ranks the suspects, and is not the chance that the label is wrong."""
    image: Path
    label: str | None
    label_box: Box | None
    found: str | None
    """The class that the model finds."""
    found_box: Box | None
    found_score: float | None
    message: str

    def __str__(self) -> str:
        return f"{self.image}: {self.message}"


@dataclass(frozen=True)
class CheckReport:
    """What `check` has found."""

    problems: tuple[Problem, ...]
    """Errors first, and then warnings."""
    notes: tuple[str, ...]
    """Sentences on what the files were found to be, and on what could not be checked."""
    contact_sheet: Path | None
    suspects: tuple[Suspect, ...] = ()
    """Only with a model. The likeliest mistake comes first."""

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(one for one in self.problems if one.severity == "error")

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return tuple(one for one in self.problems if one.severity == "warning")

    @property
    def ok(self) -> bool:
        """Whether no problem is an error."""
        return not self.errors

    def __bool__(self) -> bool:
        """The same as `ok`, so that `assert gloam.check(...)` can fail."""
        return self.ok

    def __str__(self) -> str:
        return "\n".join([*map(str, self.problems), *self.notes, *map(str, self.suspects)])


def check(
    *files: StrPath,
    model: Model | StrPath | None = None,
    page: StrPath | None = None,
    layout: Layout | None = None,
    contact_sheet: StrPath | None = None,
    dialect: Dialect = "auto",
    threads: int | None = None,
) -> CheckReport:
    """Finds every mistake in a project, as `gloam check` does, and returns them without raising.

    Args:
        files: A project's folder, a model's name, or any of a .data file, a cfg and weights.
            With `model`, one data set in any form that `Model.val` takes.
        model: A trained model, or what `load` takes. It is run on every image, and the labels that
            it disagrees with are ranked in `suspects`. Faulty data then raises, as in `Model.val`.
        page: With `model`, an HTML file in which to show the likeliest suspects.
        layout: With `model`, which labels to read in a folder that has several kinds.
        contact_sheet: An image file in which to draw some training images with their labels.
        dialect: The fork of Darknet to follow. By default it is told from the files.
        threads: For reading the data set. By default, one for each core.

    Raises:
        ValueError: The arguments do not say what to check.
    """
    if model is not None:
        if len(files) != 1 or contact_sheet is not None:
            raise ValueError("with a model, give one data set, and no contact_sheet")
        data = data_path(files[0])
        if not isinstance(model, Model):
            model = load(model, dialect=dialect, threads=threads)
        elif dialect != "auto" or threads is not None:
            raise ValueError("a loaded model has its own dialect and threads; give them to load")
        return _check_labels(model, data, layout, page)
    if page is not None or layout is not None:
        raise ValueError("page and layout are for checking labels; give a model too")
    rows, notes, sheet = _native.check(
        [_arguments.path("each file", file) for file in files],
        "" if contact_sheet is None else _arguments.path("contact_sheet", contact_sheet),
        _arguments.choice("dialect", dialect, _native.Dialect),
        0 if threads is None else _arguments.integer("threads", threads, 0),
    )
    return CheckReport(_problems(rows), tuple(notes), sheet if sheet.parts else None)


def _check_labels(
    model: Model, data: str, layout: Layout | None, page: StrPath | None
) -> CheckReport:
    rows, notes, ranked = _native.check_labels(
        model._native,  # noqa: SLF001
        model._run,  # noqa: SLF001
        data,
        "" if layout is None else str(layout),
        "" if page is None else _arguments.path("page", page),
    )
    suspects = tuple(
        Suspect(
            kind,
            score,
            image,
            None if kind == "missing" else label,
            Box(*label_box) if label_box else None,
            None if kind == "nothing_seen" else found,
            Box(*found_box) if found_box else None,
            None if kind == "nothing_seen" else found_score,
            message,
        )
        for kind, score, image, label, label_box, found, found_box, found_score, message in ranked
    )
    return CheckReport(_problems(rows), tuple(notes), None, suspects)


def _problems(rows: list[tuple[bool, Path, int, str]]) -> tuple[Problem, ...]:
    return tuple(
        Problem(
            "error" if is_error else "warning", file if file.parts else None, line or None, text
        )
        for is_error, file, line, text in rows
    )


for _kind in (Problem, Suspect, CheckReport):
    _kind.__module__ = "gloam"
