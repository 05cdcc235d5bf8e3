"""Finding and loading a model."""

from __future__ import annotations

import functools
import numbers
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gloam import _arguments, _hints, _native
from gloam._arguments import Backend, Dialect, Precision, StrPath
from gloam._errors import warn
from gloam._model import Model, ModelFiles


@_hints.for_keywords(_hints.LOAD_KEYWORDS, cfg="model")
def load(
    model: StrPath | None = None,
    weights: StrPath | None = None,
    *,
    names: StrPath | Iterable[str] | None = None,
    size: int | tuple[int, int] | None = None,
    dialect: Dialect = "auto",
    threads: int | None = None,
    backend: Backend = "auto",
    precision: Precision = "fp32",
    gpu: int | None = None,
    preprocessing: str | None = None,
    anchors: ArrayLike | None = None,
) -> Model:
    """Loads a network and its weights.

    Args:
        model: A name that `gloam models` lists, a project's folder, weights, a cfg or an ONNX file.
            A named model is downloaded at its first use. By default, a small detector of COCO's 80
            classes.
        weights: In place of the model's own, as in `load("tiny.cfg", "tiny.weights")`.
        names: The classes' names, or a file of them. By default, the model's own.
        size: The network's (width, height), or one number for a square. By default, the cfg's.
        dialect: The fork of Darknet to follow. By default it is told from the files.
        threads: For each call. By default, one for each physical core.
        gpu: Runs on this GPU, as `gloam devices` numbers them.
        preprocessing: How images are prepared, such as "imagenet", if an ONNX file does not say.
        anchors: Their widths and heights in pixels, for an ONNX file that decodes no boxes.

    Raises:
        OSError: A file is missing or unreadable, or a download failed.
        ValueError: A file is malformed, or they do not belong together.
    """
    # These come first, so that nothing is downloaded for a call that must fail.
    names_file, listed = _file_or_list(names)
    size = _arguments.size("size", (size, size) if isinstance(size, numbers.Integral) else size)
    _arguments.choice("dialect", dialect, _native.Dialect)
    _arguments.run_options(threads, backend, precision, gpu)
    if not isinstance(preprocessing, str | None):
        raise TypeError('preprocessing must be a name, such as "imagenet"')
    sides = [] if anchors is None else np.asarray(anchors, float).ravel().tolist()
    onnx = (preprocessing or "", sides)
    options = (names_file, listed, size, dialect, threads, backend, precision, gpu, onnx)
    return _load_files(_find(model, weights), *options)


def _find(model: StrPath | None, weights: StrPath | None) -> ModelFiles:
    if model is None and weights is None:
        return _fetch("")
    weights = _arguments.optional_file("weights", weights)
    if model is None:
        model, weights = weights, ""
    model = _arguments.path_without_secrets("model", model)
    if os.path.isfile(model):  # noqa: PTH113
        _arguments.readable_file("model", model)
    # Only a download is worth a note.
    note = (lambda _message: None) if os.path.exists(model) else show_note  # noqa: PTH110
    return ModelFiles(*_native.find_model(model, weights, note, warn, is_on_terminal()))


def _fetch(name: str) -> ModelFiles:
    return ModelFiles(*_native.fetch_model(name, show_note, warn, is_on_terminal()))


def is_on_terminal() -> bool:
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


def show_note(message: str) -> None:
    """A notebook is no terminal and gets no bar, but its user waits too."""
    if is_on_terminal() or "ipykernel" in sys.modules:
        print(f"gloam: {message}", file=sys.stderr)


def _load_files(
    files: ModelFiles,
    names_file: str,
    names: list[str],
    size: tuple[int, int] | None,
    dialect: Dialect,
    threads: int | None,
    backend: Backend,
    precision: Precision,
    gpu: int | None,
    onnx: tuple[str, Sequence[float]] = ("", ()),
) -> Model:
    run = _arguments.run_options(threads, backend, precision, gpu)
    fork = _arguments.choice("dialect", dialect, _native.Dialect)
    native = _native.load(
        files.cfg, files.weights, names_file or files.names or "", names, size, fork, *onnx, warn
    )
    files = files.absolute()
    names_file = names_file and str(Path(names_file).absolute())
    options = (names_file, names, size, dialect, threads, backend, precision, gpu, onnx)
    # As many callers as the cores can serve. A GPU runs one at a time anyway, and a recurrent
    # model has one state.
    is_serial = native.is_recurrent or gpu is not None or backend == "cuda"
    callers = 1 if is_serial else max(_native.cores() // run.threads, 1)
    return Model(native, run, callers, files, functools.partial(_load_again, files, *options))


def _load_again(files: ModelFiles, *options: Any) -> Model:
    """A pickle may reach a machine that has another cache, or an empty one."""
    if files.name:
        return _load_files(_fetch(files.name), *options)
    for file in (files.cfg, files.weights):
        _arguments.readable_file("model", file)
    return _load_files(files, *options)


def _file_or_list(names: object) -> tuple[str, list[str]]:
    if names is None or isinstance(names, str | os.PathLike):
        return _arguments.optional_file("names", names), []
    if isinstance(names, Iterable):
        listed = list(names)
        if all(isinstance(name, str) for name in listed):
            return "", listed
    raise TypeError("names must be a path, or a list of strings")
