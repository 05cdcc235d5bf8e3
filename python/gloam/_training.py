"""Training, for every kind of network."""

import datetime
import inspect
import numbers
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gloam import _arguments, _hints, _native
from gloam._arguments import Backend, Dialect, Precision, StrPath
from gloam._errors import warn
from gloam._evaluation import Layout
from gloam._loading import is_on_terminal, show_note
from gloam._results import TrainingProgress, TrainingResult


@_hints.for_keywords(_hints.TRAIN_KEYWORDS)
def train(
    data: StrPath | Iterable[StrPath],
    cfg: StrPath | None = None,
    weights: StrPath | None = None,
    *,
    model: StrPath | None = None,
    time: str | datetime.timedelta | None = None,
    epochs: int | None = None,
    iterations: int | None = None,
    batch: int | None = None,
    size: int | tuple[int, int] | None = None,
    output: StrPath | None = None,
    flip: bool = True,
    names: StrPath | None = None,
    layout: Layout | None = None,
    valid: float | None = None,
    preprocessing: str | None = None,
    callback: Callable[[TrainingProgress], bool | None] | None = None,
    clear: bool = False,
    seed: int | None = None,
    measure_score: bool = False,
    map_epochs: int = 4,
    iou_threshold: float = 0.5,
    backup_folder: StrPath | None = None,
    chart_folder: StrPath | None = None,
    validation_text: StrPath | None = None,
    tokenized: bool = False,
    dialect: Dialect = "auto",
    threads: int | None = None,
    backend: Backend = "auto",
    precision: Precision = "fp32",
    gpu: int | None = None,
) -> TrainingResult:
    """Fine-tunes a model on labelled images, as `gloam train` does: `train("photos", time="5m")`.

    With a `cfg`, it trains just as that says, be it a detector, a classifier or a character RNN.
    Ctrl-C, or an exception in the callback, saves a checkpoint and is then raised.

    Args:
        data: One or more folders of labelled images, or a project. With a cfg, it is the .data
            file, or for a character RNN the text to learn from.
        model: What to start from, as `load` takes it. A trained project makes this a second round.
        time: How long the call may take, such as "90s" or "5m".
        epochs, iterations: The length of the run, in place of `time`.
        batch: The images in each iteration.
        size: The network's (width, height), or one number for a square.
        output: The project's folder. By default it is NAME-project. The same call again resumes.
        flip: False where left and right tell classes apart.
        names: A file with the classes' names in order. By default they come from the data.
        layout: Which labels to read, in a folder that has several kinds.
        valid: The share of images to validate on. By default the data's own split, or else 0.2.
        preprocessing: As for `load`.
        callback: Called after each iteration. If it returns False, the run saves and ends.
        seed: The same seed gives the same weights. By default a resumed run keeps its own.
        threads, backend, precision, gpu: As for `load`.

    Args that need a cfg:
        weights: A checkpoint to resume from, or another model's first layers. If None, all random.
        clear: Starts at iteration 1, however long the weights were trained.
        measure_score: Measures mAP or accuracy now and then, and keeps the best weights too.
        map_epochs: For a detector's mAP: the passes over the images between measurements.
        iou_threshold: For a detector's mAP: a true positive overlaps its object by more than this.
        backup_folder: For checkpoints. By default the .data file's `backup`, or else backup/.
            An earlier run in there is moved aside, and a warning says where.
        chart_folder: For chart.png and chart.csv. By default there are none.
        validation_text: A character RNN's second text, for the validation loss.
        tokenized: The texts hold whole numbers with white space between them, and not bytes.
        dialect: As for `load`.

    Raises:
        Error: Before the first iteration, with every fault in the data. Later, if the loss is not
            finite or a checkpoint cannot be written.
    """
    given = locals()
    for key in _FOR_A_CFG if cfg is None else _FOR_A_FOLDER:
        if given[key] != _DEFAULTS[key]:
            raise TypeError(f"{key}= is only for training with{'' if cfg is None else 'out'} a cfg")
    run = _arguments.run_options(threads, backend, precision, gpu)
    seed = None if seed is None else _arguments.integer("seed", seed, 0, 2**64 - 1)
    on_iteration = None if callback is None else _for_extension(callback)
    if cfg is None:
        last, is_finished, seed, progress, rest = _native.fine_tune(
            _data_paths(data),
            "" if model is None else _arguments.path_without_secrets("model", model),
            "" if output is None else _arguments.path("output", output),
            _seconds(time),
            _count("epochs", epochs),
            _count("iterations", iterations),
            _count("batch", batch),
            _arguments.size("size", (size, size) if isinstance(size, numbers.Integral) else size),
            seed,
            bool(flip),
            _arguments.optional_file("names", names),
            layout or "",
            None if valid is None else _arguments.fraction("valid", valid),
            preprocessing or "",
            run,
            # Only a download is worth a note.
            (lambda _message: None) if model and Path(model).exists() else show_note,
            warn,
            is_on_terminal(),
            on_iteration,
        )
        return TrainingResult(last, is_finished, seed, TrainingProgress(*progress), *rest)

    if Path(_arguments.path("data", data)).is_dir() and Path(cfg).suffix != ".cfg":
        raise TypeError("the second argument is a cfg; give the model to start from as model=")
    data = _arguments.readable_file("data", data)
    cfg = _arguments.readable_file("cfg", cfg)
    fork = _arguments.choice("dialect", dialect, _native.Dialect)
    kind = _native.kind_of(cfg, fork)
    if kind is _native.Kind.text and measure_score:
        raise ValueError("a character RNN has no score to measure; give validation_text instead")
    if kind is not _native.Kind.text and (tokenized or validation_text is not None):
        raise ValueError(f"validation_text and tokenized are for text, but {cfg} is a {kind.name}")
    if kind is not _native.Kind.text:
        _native.load_codecs()

    weights, is_finished, seed, progress = _native.train(
        kind,
        data,
        cfg,
        _arguments.optional_file("weights", weights),
        bool(clear),
        seed,
        bool(measure_score),
        _arguments.integer("map_epochs", map_epochs, 1),
        _arguments.fraction("iou_threshold", iou_threshold),
        "" if backup_folder is None else _arguments.path("backup_folder", backup_folder),
        "" if chart_folder is None else _arguments.path("chart_folder", chart_folder),
        _arguments.optional_file("validation_text", validation_text),
        bool(tokenized),
        fork,
        run,
        warn,
        on_iteration,
    )
    return TrainingResult(weights, is_finished, seed, TrainingProgress(*progress))


_DEFAULTS = {key: one.default for key, one in inspect.signature(train).parameters.items()}
_FOR_A_FOLDER = (
    *("model", "time", "epochs", "iterations", "batch", "size", "output", "flip", "names"),
    *("layout", "valid", "preprocessing"),
)
_FOR_A_CFG = (
    *("weights", "clear", "measure_score", "map_epochs", "iou_threshold", "backup_folder"),
    *("chart_folder", "validation_text", "tokenized", "dialect"),
)


def _data_paths(data: object) -> list[str]:
    several = data if isinstance(data, Iterable) and not isinstance(data, str | bytes) else [data]
    paths = [_arguments.path_without_secrets("data", one) for one in several]
    for path in paths:
        os.stat(path)  # noqa: PTH116 - Path("") is the working folder
        if path.endswith(".data"):
            raise TypeError(f"train() was given no cfg for {path}; give it next, or give a folder")
    return paths


def _count(name: str, value: object) -> int | None:
    return None if value is None else _arguments.integer(name, value, 1)


def _seconds(time: object) -> float | None:
    if isinstance(time, str):
        return _native.seconds_in(time)
    if isinstance(time, datetime.timedelta):
        return time.total_seconds()
    if time is not None:
        raise TypeError(f"time is {time!r}, but needs its unit, as in '90s', '5m' or '1.5h'")
    return None


def _for_extension(callback: object) -> Callable[[tuple[Any, ...]], bool]:
    """The callback as the extension calls it: with a tuple, to learn whether to continue."""
    if not callable(callback):
        raise TypeError(f"callback must be callable, not {type(callback).__name__}")

    def should_continue(row: tuple[Any, ...]) -> bool:
        answer = callback(TrainingProgress(*row))
        # NumPy's False is not Python's, and `list.append` or `print` returns None.
        return answer is None or bool(answer)

    return should_continue
