"""Everything that runs a model."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gloam import _arguments, _evaluation, _explaining, _hints, _images, _native, _sources
from gloam._arguments import Fit, StrPath
from gloam._detections import Detections, Predictions
from gloam._evaluation import Layout, Protocol, Split
from gloam._explaining import Explanation
from gloam._images import ChannelOrder, Image
from gloam._results import Box, Detection, Prediction
from gloam._sources import Frame

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Array: TypeAlias = NDArray[np.float32]
_Classes: TypeAlias = str | int | Iterable[str | int] | None
_Result = TypeVar("_Result")

_TASKS: dict[_native.Task, Literal["detect", "classify", "text"]] = {
    _native.Task.detect: "detect",
    _native.Task.classify: "classify",
    _native.Task.text: "text",
}


class _ImageOptions(TypedDict, total=False):
    channel_order: ChannelOrder
    fit: Fit
    keeps_state: bool


class _DetectOptions(_ImageOptions, total=False):
    classes: _Classes
    nms_threshold: float
    agnostic_nms: bool
    hierarchy_threshold: float
    mirror: bool
    keep_image: bool
    conf: float
    iou: float


class ModelFiles(NamedTuple):
    cfg: Path
    weights: Path
    names: Path | None
    name: str
    """The catalogue's, if the model was given by that alone."""
    data: Path | None
    """The project's .data file, if the model was given as its folder."""

    def absolute(self) -> ModelFiles:
        parts: list[Any] = [part.absolute() if isinstance(part, Path) else part for part in self]
        return ModelFiles(*parts)


class _Names(tuple[str, ...]):
    """A tuple that has hints for those who expect a dict."""

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    if not TYPE_CHECKING:
        __getattr__ = _hints.for_attributes(_hints.NAMES)


class Model:
    """A network and its weights, from `gloam.load`. Any number of threads may use one at once."""

    def __init__(
        self,
        native: _native.Model,
        run: _native.RunOptions,
        callers: int,
        files: ModelFiles,
        load_again: Callable[[], Model],
    ) -> None:
        self._native = native
        self._run = run
        self._load_again = load_again
        self._files = files
        self._names = _Names(native.names)
        # A video's loop asks for the same classes in every frame.
        self._find_classes = functools.lru_cache(functools.partial(_native.find_classes, native))
        self._sessions = _native.Sessions(native, run, callers)
        # Recurrent state is a session's. `step` must keep its own, and `forward` resets its own.
        self._step_sessions = _native.Sessions(native, run, 1)
        self._forward_sessions = (
            _native.Sessions(native, run, 1) if native.is_recurrent else self._sessions
        )

    @property
    def task(self) -> Literal["detect", "classify", "text"]:
        """What the model does. It is "text" if the input is a vector, as a character RNN's is."""
        return _TASKS[_native.task_of(self._native)]

    @property
    def names(self) -> tuple[str, ...]:
        """One for each class, by class id. A class without a name is called by its number."""
        return self._names

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """The network's (channels, height, width)."""
        return self._native.input_shape

    @property
    def sample_range(self) -> tuple[float, float] | None:
        """The cfg's values of black and white in images of more than 8 bits, if it gives them."""
        return self._native.sample_range

    def __repr__(self) -> str:
        name = self._files.name or self._files.cfg.name
        return (
            f"<gloam.Model {name!r}: {self._native.layers} layers, "
            f"input_shape={self.input_shape}, {len(self.names)} classes>"
        )

    def __reduce__(self) -> tuple[Callable[[], Model], tuple[()]]:
        """A pickle holds the name or the paths, so that another process loads the files itself."""
        return self._load_again, ()

    if not TYPE_CHECKING:
        __getattr__ = _hints.for_attributes(_hints.MODEL)

    def __call__(self, *args: Any, **options: Any) -> Any:
        """`detect` or `classify`, whichever the model's `task` is, with the same arguments."""
        if self.task == "text":
            raise ValueError("this model takes no images; call forward or step")
        return (self.detect if self.task == "detect" else self.classify)(*args, **options)

    predict = __call__

    @overload
    def detect(  # type: ignore[overload-overlap]  # a str is iterable too
        self,
        image: Image,
        threshold: float = ...,
        *,
        stream: Literal[False] = ...,
        **options: Unpack[_DetectOptions],
    ) -> Detections: ...
    @overload
    def detect(
        self,
        image: Iterable[Image],
        threshold: float = ...,
        *,
        stream: Literal[False] = ...,
        **options: Unpack[_DetectOptions],
    ) -> list[Detections]: ...
    @overload
    def detect(
        self,
        image: Image | Iterable[Image],
        threshold: float = ...,
        *,
        stream: Literal[True],
        **options: Unpack[_DetectOptions],
    ) -> Iterator[Detections]: ...
    @_hints.for_keywords(  # type: ignore[misc]  # it takes conf and iou
        _hints.DETECT_KEYWORDS, source="image", conf="threshold", iou="nms_threshold"
    )
    def detect(
        self,
        image: Image | Iterable[Image],
        threshold: float = 0.25,
        *,
        classes: _Classes = None,
        channel_order: ChannelOrder = "rgb",
        nms_threshold: float = 0.45,
        agnostic_nms: bool = False,
        hierarchy_threshold: float = 0.5,
        fit: Fit = "auto",
        mirror: bool = False,
        keeps_state: bool = False,
        keep_image: bool = True,
        stream: bool = False,
    ) -> Detections | list[Detections] | Iterator[Detections]:
        """The objects in an image, best first. For a folder or an iterable, a list of those.

        Args:
            image: A path, a file's bytes, a binary file, a PIL image, or an array of (height,
                width, channels). Or a folder, or any iterable of all these.
            threshold: A score must be above this. `conf` is another name for it.
            classes: The names or ids of the classes to report. By default, all.
            channel_order: Of arrays. OpenCV's are "bgr". Files and PIL images know their own.
            nms_threshold: Of two boxes of one class that overlap by more, the weaker is dropped.
                `iou` is another name for it.
            agnostic_nms: Boxes drop one another whatever their classes.
            hierarchy_threshold: How sure a model with a class tree must be to be more specific.
            fit: How an image of another shape is made to fit. By default, as the cfg says.
            mirror: Also runs the image's mirror, and averages the two.
            keeps_state: For the frames of a video: recurrent layers continue from the image before,
                until `reset`. Otherwise each image starts from a fresh state.
            keep_image: False saves the copy of an array that `plot()` and `crops()` would use.
            stream: Returns an iterator, which detects in the images as it is advanced.
        """
        self._require_detector()
        options = (
            _arguments.fraction("threshold", threshold),
            _arguments.fraction("nms_threshold", nms_threshold),
            _arguments.fraction("hierarchy_threshold", hierarchy_threshold),
            _arguments.choice("fit", fit, _native.Fit),
            bool(mirror),
            bool(keeps_state),
            self._class_ids(classes),
            bool(agnostic_nms),
        )

        def detect_batch(batch: list[Frame]) -> list[Detections]:
            found = self._sessions.detect([frame.pixels for frame in batch], *options)
            return [
                Detections(
                    [
                        Detection(class_id, self._names[class_id], score, Box(*box), objectness)
                        for class_id, score, *box, objectness in rows
                    ],
                    frame.original,
                )
                for rows, frame in zip(found, batch, strict=True)
            ]

        return self._for_each(image, detect_batch, channel_order, stream, bool(keep_image))

    @overload
    def classify(  # type: ignore[overload-overlap]  # a str is iterable too
        self,
        image: Image,
        top: int = ...,
        *,
        stream: Literal[False] = ...,
        **options: Unpack[_ImageOptions],
    ) -> Predictions: ...
    @overload
    def classify(
        self,
        image: Iterable[Image],
        top: int = ...,
        *,
        stream: Literal[False] = ...,
        **options: Unpack[_ImageOptions],
    ) -> list[Predictions]: ...
    @overload
    def classify(
        self,
        image: Image | Iterable[Image],
        top: int = ...,
        *,
        stream: Literal[True],
        **options: Unpack[_ImageOptions],
    ) -> Iterator[Predictions]: ...
    @_hints.for_keywords(_hints.CLASSIFY_KEYWORDS, source="image")
    def classify(
        self,
        image: Image | Iterable[Image],
        top: int = 5,
        *,
        channel_order: ChannelOrder = "rgb",
        fit: Fit = "auto",
        keeps_state: bool = False,
        stream: bool = False,
    ) -> Predictions | list[Predictions] | Iterator[Predictions]:
        """The `top` likeliest classes of an image, best first. The rest is as for `detect`."""
        if self._native.is_detector:
            raise ValueError("this model is a detector; call detect")
        options = (
            _arguments.integer("top", top, 1),
            _arguments.choice("fit", fit, _native.Fit),
            bool(keeps_state),
        )

        def classify_batch(batch: list[Frame]) -> list[Predictions]:
            best = self._sessions.classify([frame.pixels for frame in batch], *options)
            return [
                Predictions(
                    [
                        Prediction(class_id, self._names[class_id], score)
                        for class_id, score in rows
                    ],
                    frame.original,
                )
                for rows, frame in zip(best, batch, strict=True)
            ]

        return self._for_each(image, classify_batch, channel_order, stream, keeps_images=False)

    @overload
    def forward(self, x: ArrayLike, layers: int = ...) -> _Array: ...
    @overload
    def forward(self, x: ArrayLike, layers: Iterable[int]) -> list[_Array]: ...
    def forward(self, x: ArrayLike, layers: int | Iterable[int] = -1) -> _Array | list[_Array]:
        """The output of a layer, or a list of those of several, for an input taken as it is.

        Args:
            x: (channels, height, width) or flat, with or without an axis for the batch before.
                The outputs have the same form.
            layers: As `gloam info` numbers them. Negative numbers count from the end.
        """
        given, wanted = _arguments.Tensor(x, self.input_shape), self._layer_numbers(layers)
        raw = self._forward_sessions.forward(given.array, wanted, keeps_state=False)
        outputs = [given.in_same_form(y) for y in raw]
        return outputs if isinstance(layers, Iterable) else outputs[0]

    @overload
    def step(self, x: ArrayLike, layers: int = ...) -> _Array: ...
    @overload
    def step(self, x: ArrayLike, layers: Iterable[int]) -> list[_Array]: ...
    def step(self, x: ArrayLike, layers: int | Iterable[int] = -1) -> _Array | list[_Array]:
        """As `forward`, but recurrent layers remember the steps before, until `reset`.

        Each sample of a batch is a sequence of its own.
        """
        given, wanted = _arguments.Tensor(x, self.input_shape), self._layer_numbers(layers)
        raw = self._step_sessions.forward(given.array, wanted, keeps_state=True)
        outputs = [given.in_same_form(y) for y in raw]
        return outputs if isinstance(layers, Iterable) else outputs[0]

    def explain(
        self,
        layer: int,
        input: StrPath | ArrayLike | None = None,  # noqa: A002
        *,
        labels: StrPath | None = None,
        at: int | Iterable[int] = (),
        seen: int | None = None,
        fit: Fit = "auto",
        figure: StrPath | None = None,
    ) -> Explanation:
        """Works one layer out, as `gloam explain` does. The result is a dict that prints as text.

        Args:
            layer: As `gloam info` numbers them. Negative numbers count from the end.
            input: An image file, a .npy file or an array of floats, which gives real values.
            labels: For a head: the input's label file, to work through the loss.
            at: The position to show. Axes that are left out at the front are at 0.
            seen: For a head: the images that training has seen. By default, as the weights say.
            fit: As for `detect`.
            figure: A .png file to draw the layer in.
        """
        return _explaining.explain(
            self._native,
            self._run,
            self._layer_numbers([layer])[0],
            x=input,
            labels=labels,
            at=at,
            seen=seen,
            fit=fit,
            figure=figure,
        )

    def reset(self) -> None:
        """Makes recurrent layers forget every step, and every image, so far."""
        if self._native.is_recurrent:
            self._step_sessions.reset_state()
            self._sessions.reset_state()

    @_hints.for_keywords(
        _hints.SCORING_KEYWORDS, image_list="data", conf="min_score", iou="nms_threshold"
    )
    def evaluate(
        self,
        data: StrPath | None = None,
        *,
        protocol: Protocol = "darknet",
        split: Split = "auto",
        threshold: float = 0.25,
        iou_threshold: float = 0.5,
        recall_points: int = 0,
        annotations: StrPath | None = None,
        fit: Fit = "auto",
        layout: Layout | None = None,
        min_score: float | None = None,
        nms_threshold: float | None = None,
    ) -> Any:
        """Scores a detector or a classifier on labelled images. Classes are matched by name.

        The result is an `Evaluation` for a detector, and a `ClassifierEvaluation` for a classifier.

        Args:
            data: A folder that `gloam init` reads, its data.yaml or COCO JSON file, a project, a
                .data file or a list of images. By default, the model's own project.
            protocol: "darknet" gives mAP at one IoU, as `gloam detector map` does, and "coco"
                mAP@0.50:0.95 too, as `val` does.
            split: By default "val", or else "test", or else "all".
            threshold: The counts are of the detections above this. Average precision uses all.
            iou_threshold: Darknet's protocol only. A true positive has an IoU above this.
            recall_points: Darknet's protocol only. Precision is averaged at so many, or 0 for all.
            annotations: A JSON file in COCO's form, to be read in place of a list's label files.
            fit: As for `detect`.
            layout: Which labels to read, if a folder has several kinds.
            min_score: Weaker detections are dropped. By default, the protocol's own.
            nms_threshold: As for `detect`. By default, the protocol's own.
        """
        return _evaluation.evaluate(
            self._native,
            self._run,
            self._data_or_own(data),
            is_as_detector_map=True,
            protocol=protocol,
            split=split,
            layout=layout,
            threshold=threshold,
            fit=fit,
            min_score=min_score,
            nms_threshold=nms_threshold,
            iou_threshold=iou_threshold,
            recall_points=recall_points,
            annotations=annotations,
        )

    @_hints.for_keywords(_hints.SCORING_KEYWORDS)
    def val(
        self,
        data: StrPath | None = None,
        *,
        split: Split = "auto",
        conf: float | None = None,
        iou: float | None = None,
        threshold: float = 0.25,
        fit: Fit = "auto",
        layout: Layout | None = None,
    ) -> Any:
        """The figures of `gloam val`. `conf` and `iou` are `evaluate`'s last two arguments."""
        return _evaluation.evaluate(
            self._native,
            self._run,
            self._data_or_own(data),
            is_as_detector_map=False,
            protocol="coco",
            split=split,
            layout=layout,
            threshold=threshold,
            fit=fit,
            min_score=conf,
            nms_threshold=iou,
        )

    @_hints.for_keywords(_hints.EXPORT_KEYWORDS, dynamic="dynamic_batch")
    def export(
        self,
        output: StrPath | None = None,
        *,
        format: Literal["onnx"] = "onnx",  # noqa: A002
        raw: bool = False,
        dynamic_batch: bool = False,
    ) -> Path:
        """Writes the model as ONNX, as `gloam export` does, and returns the file's path.

        Args:
            output: By default it is named after the weights, in the working folder.
            raw: A detector gives the inputs of its heads, in place of boxes and scores.
            dynamic_batch: The file takes any number of samples, and not just one.
        """
        if format != "onnx":
            raise ValueError(
                f"format is {format!r}, but gloam exports only 'onnx'; convert that file with the "
                "other format's tools"
            )
        # export("onnx") names the format.
        if output is None or output == "onnx":
            output = _native.onnx_name(self._files.weights)
        path = _arguments.path("output", output)
        _native.export_onnx(self._native, path, bool(raw), bool(dynamic_batch))
        return Path(path)

    def _data_or_own(self, data: StrPath | None) -> StrPath:
        if data is not None:
            return data
        return self._files.data or _native.project_data(self._files.cfg, self._files.weights)

    def _require_detector(self) -> None:
        if not self._native.is_detector:
            raise ValueError("this model has no layer that detects, such as [yolo]; call classify")

    def _class_ids(self, classes: Any) -> list[int]:
        """Empty for all."""
        if classes is None:
            return []
        if isinstance(classes, str):
            return self._find_classes(classes)
        if hasattr(classes, "tolist"):
            classes = classes.tolist()
        given = list(classes) if isinstance(classes, Iterable) else [classes]
        if not given:
            raise ValueError("classes is empty; give names or ids, or None for all")
        names = tuple(name for name in given if isinstance(name, str))
        ids = [one for one in given if not isinstance(one, str)]
        if any(isinstance(one, bool) or not isinstance(one, numbers.Integral) for one in ids):
            raise TypeError(f"classes must be names or whole numbers, not {classes!r}")
        ids = [_arguments.integer("an id in classes", one, 0, len(self.names) - 1) for one in ids]
        return ids + self._find_classes(names) if names else ids

    def _for_each(
        self,
        source: object,
        work: Callable[[list[Frame]], list[_Result]],
        channel_order: ChannelOrder,
        stream: bool,
        keeps_images: bool,
    ) -> _Result | list[_Result] | Iterator[_Result]:
        is_one = _sources.is_one_image(source)
        reading = _sources.Reading(
            _images.is_bgr(channel_order),
            self.sample_range,
            self.input_shape[0],
            self._run.threads,
            keeps_images,
        )
        is_live = stream and _sources.is_lazy(source)
        results = _sources.in_batches(reading.frames(source), work, is_live=is_live)
        if stream:
            return results
        listed = list(results)
        return listed[0] if is_one else listed

    def _layer_numbers(self, layers: int | Iterable[int]) -> tuple[int, ...]:
        count = self._native.layers
        chosen = tuple(
            _arguments.integer("a layer's number", layer, -count, count - 1) % count
            for layer in (layers if isinstance(layers, Iterable) else [layers])
        )
        if not chosen:
            raise ValueError("layers is empty; leave it out for the last layer")
        return chosen
