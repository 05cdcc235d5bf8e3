import enum
import os
import pathlib
from collections.abc import Callable, Sequence
from typing import Annotated

import numpy
from numpy.typing import NDArray

def version() -> str: ...
def without_secrets(path: bytes) -> bytes: ...

class Dialect(enum.Enum):
    auto = 0

    alexeyab = 1

    pjreddie = 2

class Backend(enum.Enum):
    auto = 0

    cpu = 1

    reference = 2

    cuda = 3

    cuda_host = 4

class Precision(enum.Enum):
    fp32 = 0

    fp16 = 1

    bf16 = 2

class Fit(enum.Enum):
    auto = 0

    stretch = 1

    letterbox = 2

    crop = 3

class RunOptions:
    def __init__(self, threads: int, backend: Backend, precision: Precision, gpu: int) -> None: ...
    @property
    def threads(self) -> int: ...

def cores() -> int: ...

class Model:
    @property
    def names(self) -> list[str]: ...
    @property
    def input_shape(self) -> tuple[int, int, int]: ...
    @property
    def sample_range(self) -> tuple[float, float] | None: ...
    @property
    def layers(self) -> int: ...
    @property
    def is_detector(self) -> bool: ...
    @property
    def is_recurrent(self) -> bool: ...

def find_model(
    model: str | os.PathLike,
    weights: str | os.PathLike,
    note: Callable[[str], None],
    warn: Callable[[str], None],
    progress_bar: bool,
) -> tuple[pathlib.Path, pathlib.Path, pathlib.Path | None, str, pathlib.Path | None]: ...
def fetch_model(
    name: str, note: Callable[[str], None], warn: Callable[[str], None], progress_bar: bool
) -> tuple[pathlib.Path, pathlib.Path, pathlib.Path | None, str, pathlib.Path | None]: ...
def explain(
    model: Model,
    run: RunOptions,
    layer: int,
    file: str | os.PathLike,
    array: Annotated[NDArray[numpy.float32], dict(order="C", writable=False)] | None,
    labels: str | os.PathLike,
    at: Sequence[int],
    seen: int | None,
    fit: Fit,
    figure: str | os.PathLike,
    warn: Callable[[str], None],
) -> tuple[str, str]: ...
def load(
    cfg: str | os.PathLike,
    weights: str | os.PathLike,
    names_file: str | os.PathLike,
    names: Sequence[str],
    size: tuple[int, int] | None,
    dialect: Dialect,
    preprocessing: str,
    anchors: Sequence[float],
    warn: Callable[[str], None],
) -> Model: ...

class Reader:
    def __init__(
        self,
        paths: Sequence[str | os.PathLike],
        threads: int,
        channels: int | None,
        sample_range: tuple[float, float] | None,
    ) -> None: ...
    def read_next(
        self, to_draw: bool
    ) -> Annotated[NDArray[numpy.uint8], dict(shape=(None, None, None), order="C")]: ...

def decode(
    file: bytes, channels: int | None, sample_range: tuple[float, float] | None
) -> Annotated[NDArray[numpy.uint8], dict(shape=(None, None, None), order="C")]: ...
def images_in(folder: str | os.PathLike, warn: Callable[[str], None]) -> list[pathlib.Path]: ...
def has_video_extension(path: str | os.PathLike) -> bool: ...
def integers_to_8_bits(
    samples: Annotated[
        NDArray[numpy.uint16], dict(shape=(None, None, None), order="C", writable=False)
    ],
    sample_range: tuple[float, float] | None,
) -> Annotated[NDArray[numpy.uint8], dict(shape=(None, None, None), order="C")]: ...
def floats_to_8_bits(
    samples: Annotated[
        NDArray[numpy.float32], dict(shape=(None, None, None), order="C", writable=False)
    ],
    sample_range: tuple[float, float] | None,
) -> Annotated[NDArray[numpy.uint8], dict(shape=(None, None, None), order="C")]: ...
def load_codecs() -> None: ...
def draw(
    pixels: Annotated[
        NDArray[numpy.uint8], dict(shape=(None, None, None), order="C", writable=False)
    ],
    is_bgr: bool,
    named_rows: Sequence[tuple[str, tuple[int, float, float, float, float, float, float]]],
) -> Annotated[NDArray[numpy.uint8], dict(shape=(None, None, None), order="C")]: ...
def crop(
    pixels: Annotated[
        NDArray[numpy.uint8], dict(shape=(None, None, None), order="C", writable=False)
    ],
    is_bgr: bool,
    boxes: Sequence[tuple[float, float, float, float]],
) -> list[Annotated[NDArray[numpy.uint8], dict(shape=(None, None, None), order="C")]]: ...
def encode(
    pixels: Annotated[
        NDArray[numpy.uint8], dict(shape=(None, None, None), order="C", writable=False)
    ],
    extension: str,
) -> bytes: ...
def save(path: str | os.PathLike, file: bytes) -> None: ...

class Task(enum.Enum):
    detect = 0

    classify = 1

    text = 2

def task_of(model: Model) -> Task: ...
def find_classes(model: Model, wanted: str | Sequence[str]) -> list[int]: ...

class Sessions:
    def __init__(self, model: Model, run: RunOptions, size: int) -> None: ...
    def detect(
        self,
        images: Sequence[
            tuple[
                Annotated[
                    NDArray[numpy.uint8], dict(shape=(None, None, None), order="C", writable=False)
                ],
                bool,
            ]
        ],
        threshold: float,
        nms_threshold: float,
        hierarchy_threshold: float,
        fit: Fit,
        mirror: bool,
        keeps_state: bool,
        classes: Sequence[int],
        agnostic_nms: bool,
    ) -> list[list[tuple[int, float, float, float, float, float, float]]]: ...
    def classify(
        self,
        images: Sequence[
            tuple[
                Annotated[
                    NDArray[numpy.uint8], dict(shape=(None, None, None), order="C", writable=False)
                ],
                bool,
            ]
        ],
        top: int,
        fit: Fit,
        keeps_state: bool,
    ) -> list[list[tuple[int, float]]]: ...
    def forward(
        self,
        tensor: Annotated[
            NDArray[numpy.float32], dict(shape=(None, None, None, None), order="C", writable=False)
        ],
        layers: Sequence[int],
        keeps_state: bool,
    ) -> list[
        Annotated[NDArray[numpy.float32], dict(shape=(None, None, None, None), order="C")]
    ]: ...
    def reset_state(self) -> None: ...

class Kind(enum.Enum):
    detector = 0

    classifier = 1

    text = 2

def kind_of(cfg: str | os.PathLike, dialect: Dialect) -> Kind: ...
def seconds_in(time: str) -> float: ...
def fine_tune(
    data: Sequence[str | os.PathLike],
    model: str | os.PathLike,
    output: str | os.PathLike,
    seconds: float | None,
    epochs: int | None,
    iterations: int | None,
    batch: int | None,
    size: tuple[int, int] | None,
    seed: int | None,
    flip: bool,
    names: str | os.PathLike,
    layout: str,
    valid_share: float | None,
    preprocessing: str,
    run: RunOptions,
    note: Callable[[str], None],
    warn: Callable[[str], None],
    progress_bar: bool,
    on_iteration: Callable[
        [tuple[int, int, float, float, float, float | None, float | None, float | None, str]], bool
    ]
    | None,
) -> tuple[
    pathlib.Path,
    bool,
    int,
    tuple[int, int, float, float, float, float | None, float | None, float | None, str],
    tuple[
        pathlib.Path,
        int,
        tuple[int, int],
        pathlib.Path | None,
        float | None,
        float | None,
        float | None,
    ],
]: ...
def train(
    kind: Kind,
    data: str | os.PathLike,
    cfg: str | os.PathLike,
    weights: str | os.PathLike,
    clear: bool,
    seed: int | None,
    measure_score: bool,
    map_epochs: int,
    iou_threshold: float,
    backup_folder: str | os.PathLike,
    chart_folder: str | os.PathLike,
    validation_text: str | os.PathLike,
    is_tokenized: bool,
    dialect: Dialect,
    run: RunOptions,
    warn: Callable[[str], None],
    on_iteration: Callable[
        [tuple[int, int, float, float, float, float | None, float | None, float | None, str]], bool
    ]
    | None,
) -> tuple[
    pathlib.Path,
    bool,
    int,
    tuple[int, int, float, float, float, float | None, float | None, float | None, str],
]: ...

class Protocol(enum.Enum):
    darknet = 0

    coco = 1

class Split(enum.Enum):
    auto = 0

    val = 1

    test = 2

    train = 3

    all = 4

class EvaluateOptions:
    def __init__(
        self,
        run: RunOptions,
        protocol: Protocol,
        split: Split,
        layout: str,
        threshold: float,
        iou_threshold: float,
        recall_points: int,
        annotations: str | os.PathLike,
        fit: Fit,
        min_score: float | None,
        nms_threshold: float | None,
    ) -> None: ...

def evaluate_detector(
    model: Model,
    data: str | os.PathLike,
    options: EvaluateOptions,
    is_as_detector_map: bool,
    warn: Callable[[str], None],
) -> tuple[
    tuple[float, float, float, float],
    tuple[float, float | None, float | None],
    list[tuple[int, str, float, int, int, int, float | None]],
    tuple[int, int, int, Split, list[str]],
]: ...
def evaluate_classifier(
    model: Model, data: str | os.PathLike, options: EvaluateOptions, warn: Callable[[str], None]
) -> tuple[
    float, float, list[tuple[int, str, int, float, float]], tuple[int, int, int, Split, list[str]]
]: ...
def project_data(cfg: str | os.PathLike, weights: str | os.PathLike) -> pathlib.Path: ...
def check(
    files: Sequence[str | os.PathLike],
    contact_sheet: str | os.PathLike,
    dialect: Dialect,
    threads: int,
) -> tuple[list[tuple[bool, pathlib.Path, int, str]], list[str], pathlib.Path]: ...
def check_labels(
    model: Model, run: RunOptions, data: str | os.PathLike, layout: str, page: str | os.PathLike
) -> tuple[
    list[tuple[bool, pathlib.Path, int, str]],
    list[str],
    list[
        tuple[
            str,
            float,
            pathlib.Path,
            str,
            tuple[float, float, float, float] | None,
            str,
            tuple[float, float, float, float] | None,
            float,
            str,
        ]
    ],
]: ...
def onnx_name(weights: str | os.PathLike) -> pathlib.Path: ...
def export_onnx(
    model: Model, path: str | os.PathLike, is_raw: bool, has_dynamic_batch: bool
) -> None: ...
