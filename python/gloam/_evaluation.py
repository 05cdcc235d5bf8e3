"""Scoring a model on labelled images."""

import errno
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from gloam import _arguments, _hints, _native
from gloam._arguments import Fit, StrPath
from gloam._errors import warn

Protocol: TypeAlias = Literal["darknet", "coco"]
Split: TypeAlias = Literal["auto", "val", "valid", "test", "train", "all"]
Layout: TypeAlias = Literal["labels", "voc", "coco", "folders"]


@dataclass(frozen=True)
class ClassEvaluation:
    """How a detector does on one class. The counts are of the detections above the threshold."""

    class_id: int
    name: str
    average_precision: float
    true_positives: int
    false_positives: int
    false_negatives: int
    ap50: float | None = None
    """The average precision at an IoU of 0.5, unless another `iou_threshold` was given."""

    @property
    def objects(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.objects, 1)


@dataclass(frozen=True)
class Evaluation:
    """How a detector does on labelled images. Every ratio is from 0 to 1."""

    mean_average_precision: float
    """mAP at one IoU under Darknet's protocol, and mAP@0.50:0.95 under COCO's."""
    precision: float
    recall: float
    best_threshold: float
    """The one at which F1 would be highest."""
    images: int
    """Those that were scored. Each that is missing or unreadable is a warning."""
    classes: tuple[ClassEvaluation, ...] = field(repr=False)
    listed_images: int = 0
    """If this is more than `images`, the score is on only part of the data."""
    training_images: int = 0
    """Those of `images` that the data set has for training."""
    mean_of_present_classes: float = 0.0
    """The mean average precision without the classes that have no objects."""
    map50: float | None = None
    """The mean of `ap50` over the classes that have objects."""
    map50_95: float | None = None
    """Only under COCO's protocol, which `Model.val` follows."""
    split: str = field(default="all", compare=False)
    """The one that was scored: "val", "test", "train" or "all"."""
    unmatched_classes: tuple[str, ...] = ()
    """The data set's classes that the model lacks. Their objects are left out."""

    if not TYPE_CHECKING:
        __getattr__ = _hints.for_attributes(_hints.EVALUATION)


@dataclass(frozen=True)
class ClassAccuracy:
    """How a classifier does on the images of one class."""

    class_id: int
    name: str
    images: int
    top1: float
    top5: float


@dataclass(frozen=True)
class ClassifierEvaluation:
    """How often a classifier is right, from 0 to 1. The other fields are as in `Evaluation`."""

    top1: float
    top5: float
    classes: tuple[ClassAccuracy, ...] = field(repr=False)
    images: int
    listed_images: int
    training_images: int
    split: str = field(compare=False)
    unmatched_classes: tuple[str, ...]


def data_path(data: StrPath) -> str:
    """Raises OSError unless it is a folder or a readable file."""
    path = _arguments.path("data", data)
    if not path:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    if not Path(path).is_dir():
        _arguments.readable_file("data", path)
    return path


def evaluate(
    model: _native.Model,
    run: _native.RunOptions,
    data: StrPath,
    *,
    is_as_detector_map: bool,
    protocol: Protocol,
    split: Split,
    layout: Layout | None,
    threshold: float,
    fit: Fit,
    min_score: float | None,
    nms_threshold: float | None,
    iou_threshold: float = 0.5,
    recall_points: int = 0,
    annotations: StrPath | None = None,
) -> Evaluation | ClassifierEvaluation:
    path = data_path(data)
    options = _native.EvaluateOptions(
        run,
        _arguments.choice("protocol", protocol, _native.Protocol),
        _arguments.choice("split", "val" if split == "valid" else split, _native.Split),
        "" if layout is None else str(layout),
        _arguments.fraction("threshold", threshold),
        _arguments.fraction("iou_threshold", iou_threshold),
        _arguments.integer("recall_points", recall_points, 0),
        _arguments.optional_file("annotations", annotations),
        _arguments.choice("fit", fit, _native.Fit),
        None if min_score is None else _arguments.fraction("conf", min_score),
        None if nms_threshold is None else _arguments.fraction("iou", nms_threshold),
    )
    if not model.is_detector:
        top1, top5, accuracies, scope = _native.evaluate_classifier(model, path, options, warn)
        by_class = tuple(ClassAccuracy(*row) for row in accuracies)
        return ClassifierEvaluation(top1, top5, by_class, **_fields_of(*scope))
    totals, (present, map50, map50_95), rows, scope = _native.evaluate_detector(
        model, path, options, is_as_detector_map, warn
    )
    return Evaluation(
        *totals,
        classes=tuple(ClassEvaluation(*row) for row in rows),
        mean_of_present_classes=present,
        map50=map50,
        map50_95=map50_95,
        **_fields_of(*scope),
    )


def _fields_of(
    images: int, listed: int, training: int, split: _native.Split, unmatched: list[str]
) -> dict[str, Any]:
    return {
        "images": images,
        "listed_images": listed,
        "training_images": training,
        "split": split.name,
        "unmatched_classes": tuple(unmatched),
    }


# Pickles then name them as users do, and outlive this file's name.
for _kind in (ClassEvaluation, Evaluation, ClassAccuracy, ClassifierEvaluation):
    _kind.__module__ = "gloam"
