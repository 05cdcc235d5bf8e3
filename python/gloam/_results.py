"""What gloam returns: plain immutable values, which compare, hash and pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gloam import _hints


class Box(NamedTuple):
    """A rectangle in pixels of the upright image. As in Darknet, it may reach past the edges."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def __repr__(self) -> str:
        return "Box(left={:.1f}, top={:.1f}, width={:.1f}, height={:.1f})".format(*self)


@dataclass(frozen=True)
class Detection:
    """One object. A box that passes the threshold for several classes gives one for each."""

    class_id: int
    name: str
    score: float
    box: Box
    objectness: float = 1.0
    """How sure the model is that the box holds an object of any class."""

    def __repr__(self) -> str:
        return (
            f"Detection(class_id={self.class_id}, name={self.name!r}, score={self.score:.3g}, "
            f"box={self.box}, objectness={self.objectness:.3g})"
        )

    if not TYPE_CHECKING:
        __getattr__ = _hints.for_attributes(_hints.DETECTION)


@dataclass(frozen=True)
class Prediction:
    """One of a classifier's answers."""

    class_id: int
    name: str
    score: float

    def __repr__(self) -> str:
        return f"Prediction(class_id={self.class_id}, name={self.name!r}, score={self.score:.3g})"

    if not TYPE_CHECKING:
        __getattr__ = _hints.for_attributes(_hints.PREDICTION)


@dataclass(frozen=True)
class TrainingProgress:
    """Where a run stands after one iteration."""

    iteration: int
    """From 1, and counting those before a resumption."""
    last_iteration: int
    loss: float
    average_loss: float
    learning_rate: float
    validation_loss: float | None
    """None, as is `score`, but at the iterations at which it is measured."""
    score: float | None
    """A classifier's top-1 accuracy, or a detector's mAP@0.5:0.95 (for a cfg, its mAP@0.5)."""
    best_score: float | None
    score_caveat: str = ""
    """To show beside the score, such as "on 8 of 58 images" or "a score on training images"."""


@dataclass(frozen=True)
class TrainingResult:
    """How a run ended."""

    weights: Path
    """The last checkpoint. Give it to `load`, or to `train`, which resumes exactly."""
    is_finished: bool
    """False if the callback stopped the run."""
    seed: int
    progress: TrainingProgress
    project: Path | None = None
    """The folder, which `load` takes. This and the rest are None for a run of a cfg."""
    batch: int | None = None
    size: tuple[int, int] | None = None
    """With `batch`, `seed` and `progress.last_iteration`, it repeats the run."""
    report: Path | None = None
    """This and the best weights' scores are for a finished run with validation images."""
    map50: float | None = None
    map50_95: float | None = None
    top1: float | None = None


# Pickles then name them as users do, and outlive this file's name.
for _kind in (
    Box,
    Detection,
    Prediction,
    TrainingProgress,
    TrainingResult,
):
    _kind.__module__ = "gloam"
