"""Runs and trains Darknet (YOLO) models.

>>> model = gloam.load("yolo-fastest-1.1")
>>> for d in model("dog.jpg"):
...     print(d.name, d.score, d.box)
"""

__all__ = [
    "Box",
    "CheckReport",
    "ClassAccuracy",
    "ClassEvaluation",
    "ClassifierEvaluation",
    "Detection",
    "Detections",
    "Error",
    "Evaluation",
    "Explanation",
    "GloamWarning",
    "Model",
    "Picture",
    "Prediction",
    "Predictions",
    "Problem",
    "Suspect",
    "TrainingProgress",
    "TrainingResult",
    "__version__",
    "check",
    "draw",
    "load",
    "train",
]

# The `gloam` command starts here too, and should not wait for NumPy, or even for `typing`. So the
# names are imported when one is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from gloam._checking import CheckReport, Problem, Suspect, check
    from gloam._detections import Detections, Predictions
    from gloam._drawing import Picture, draw
    from gloam._errors import Error, GloamWarning
    from gloam._evaluation import ClassAccuracy, ClassEvaluation, ClassifierEvaluation, Evaluation
    from gloam._explaining import Explanation
    from gloam._loading import load
    from gloam._model import Model
    from gloam._results import (
        Box,
        Detection,
        Prediction,
        TrainingProgress,
        TrainingResult,
    )
    from gloam._training import train

    __version__: str
else:

    def __getattr__(name):
        if name == "YOLO":  # what users of Ultralytics type
            return __getattr__("load")
        if name not in __all__:
            raise AttributeError(f"module 'gloam' has no attribute {name!r}")
        from gloam import (  # noqa: PLC0415
            _checking,
            _detections,
            _drawing,
            _errors,
            _evaluation,
            _explaining,
            _loading,
            _model,
            _native,
            _results,
            _training,
        )

        for module in (
            _checking,
            _detections,
            _drawing,
            _errors,
            _evaluation,
            _explaining,
            _loading,
            _model,
            _results,
            _training,
        ):
            for public in vars(module).keys() & __all__:
                globals()[public] = getattr(module, public)
        globals()["__version__"] = _native.version()
        return globals()[name]

    def __dir__():
        return __all__
