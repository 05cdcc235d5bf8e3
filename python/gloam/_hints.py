"""What to write in place of the names that Ultralytics has and gloam does not."""

import functools
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, ParamSpec, TypeAlias, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Keywords: TypeAlias = Mapping[str, str | Callable[[Any], str]]
"""Each keyword's hint, or what makes the hint from the value that was given."""


def _count(value: object, otherwise: str) -> str:
    return str(value) if isinstance(value, numbers.Integral) and int(value) > 0 else otherwise


def _size(value: object, *, is_height_first: bool = True) -> str:
    sides = list(value) if isinstance(value, list | tuple) else [value]
    if len(sides) != 2:
        return f"size={_count(sides[0] if len(sides) == 1 else None, '(WIDTH, HEIGHT)')}"
    width, height = sides[::-1] if is_height_first else sides
    return f"size=({_count(width, 'WIDTH')}, {_count(height, 'HEIGHT')})"


def _load_with_size(value: object, *, is_height_first: bool = True) -> str:
    size = _size(value, is_height_first=is_height_first)
    return f"give it when loading: gloam.load(MODEL, {size})"


_BOXES = "found.xyxy, found.scores and found.class_ids are NumPy arrays"
_DEVICE = "a model runs on the CPU; for a GPU, load it with gloam.load(MODEL, gpu=0)"
_ONLY_BOXES = "gloam's models find upright boxes only, which are in found.xyxy"
_SAVE = "call found.plot().save('out.jpg')"
_SHOW = "call found.plot().show()"
_CROPS = "call .save('crop.jpg') on each of found.crops()"
_LABELS = f"run `gloam detect MODEL IMAGE --csv found.csv`, or write them yourself: {_BOXES}"
_ROWS = "[dataclasses.asdict(d) for d in found] is ready for JSON or pandas"
_ONE_IMAGE = "the result for one image is already its list, so leave out [0] or the loop"

MODEL = {
    "train": "call gloam.train(FOLDER, model=MODEL, time='5m'), and load its result's .project",
    "track": "gloam does not track; model(frames, stream=True) detects in each frame",
    "info": "print(model), or run `gloam info MODEL`",
    "benchmark": "run `gloam bench MODEL`",
    **dict.fromkeys(["fuse", "eval"], "leave it out, since a model is ready once it is loaded"),
    **dict.fromkeys(["to", "cuda", "cpu", "device"], _DEVICE),
}
NAMES = dict.fromkeys(
    ["items", "keys", "values", "get"], "it is a tuple, and dict(enumerate(model.names)) is a dict"
)
DETECTIONS = {
    **dict.fromkeys(["boxes", "conf", "cls", "data", "cpu", "numpy"], _BOXES),
    **dict.fromkeys(["xywh", "xywhn", "xyxyn"], "compute it from found.xyxy and found.image_size"),
    **dict.fromkeys(["masks", "keypoints", "obb"], _ONLY_BOXES),
    **dict.fromkeys(["to_json", "to_df", "to_csv", "summary", "pandas"], _ROWS),
    "names": "model.names has the names by class id, and each detection has its own .name",
    "orig_shape": "found.image_size is (width, height)",
    "orig_img": "found[:0].plot().to_array() is the image without boxes",
    "save": _SAVE,
    "show": _SHOW,
    "save_crop": _CROPS,
    "save_txt": _LABELS,
}
DETECTION = {
    **{name: f"{_ONE_IMAGE}: with found = model(image), {fix}" for name, fix in DETECTIONS.items()},
    **{
        name: f"{_ONE_IMAGE}: with found = model(image), use found.{name}"
        for name in ("plot", "crops", "path", "xyxy", "scores", "class_ids")
    },
    **dict.fromkeys(["conf", "confidence"], "use .score"),
    "cls": "use .class_id",
}
PREDICTIONS = dict.fromkeys(
    ["probs", "top1", "top5", "top1conf", "top5conf"],
    "with best = model(image), the likeliest class is best[0].class_id, .name and .score",
)
PREDICTION = PREDICTIONS
TO_ARRAY = "call .to_array() for its RGB pixels, or .to_array('bgr') for OpenCV"
PICTURE = dict.fromkeys(["astype", "copy", "dtype", "ndim", "size"], TO_ARRAY)

LOAD_KEYWORDS: _Keywords = {
    "imgsz": lambda value: f"give {_size(value)}",
    "device": "leave it out for the CPU, or give gpu=0",
    "half": "give gpu=0, precision='fp16'",
    "task": "leave it out, since the model decides, and read model.task",
    "verbose": "leave it out, since gloam prints nothing but a download's progress",
}
RUN_KEYWORDS: _Keywords = {
    "imgsz": _load_with_size,
    "size": functools.partial(_load_with_size, is_height_first=False),
    **dict.fromkeys(["device", "gpu"], f"leave it out: {_DEVICE}"),
    "half": "leave it out; for a GPU, load with gloam.load(MODEL, gpu=0, precision='fp16')",
    "verbose": "leave it out, since gloam prints nothing",
    "batch": "leave it out, since gloam forms batches where they are faster",
}
CLASSIFY_KEYWORDS: _Keywords = {
    **RUN_KEYWORDS,
    **dict.fromkeys(
        ["conf", "iou", "threshold", "classes", "save", "show"],
        "leave it out, since this model classifies, and gives its `top` classes with their scores",
    ),
}
SCORING_KEYWORDS: _Keywords = {
    **RUN_KEYWORDS,
    "plots": "run `gloam val MODEL DATA --report report` for charts",
    "save_json": "run `gloam detector valid` for COCO's results file",
    "workers": "leave it out, or load the model with threads=",
}
TRAIN_KEYWORDS: _Keywords = {
    "imgsz": lambda value: f"give {_size(value)}",
    "device": "leave it out for the CPU, or give gpu=0",
    "workers": "leave it out, or give threads=",
    "resume": "leave it out, since the same call again resumes",
    "fliplr": "give flip=False to never mirror an image",
    **dict.fromkeys(["project", "name"], "give the project's folder as output="),
}
EVALUATION = {
    **dict.fromkeys(
        ["box", "results_dict", "map", "maps"],
        "use .map50_95, .map50, .precision and .recall, and .classes for each class",
    ),
}
EXPORT_KEYWORDS: _Keywords = {
    "imgsz": _load_with_size,
    **dict.fromkeys(
        ["half", "int8", "opset", "simplify", "nms", "batch", "device"],
        "leave it out, since the file is always float32 with opset 13, and has no NMS",
    ),
}
DETECT_KEYWORDS: _Keywords = {
    **RUN_KEYWORDS,
    "save": f"with found = model(image), {_SAVE}",
    "show": f"with found = model(image), {_SHOW}",
    "save_crop": f"with found = model(image), {_CROPS}",
    "save_txt": _LABELS,
    "max_det": lambda value: f"the best come first, so take model(image)[:{_count(value, 'N')}]",
    "augment": "give mirror=True",
}


def for_attributes(hints: Mapping[str, str]) -> Callable[[object, str], NoReturn]:
    """A `__getattr__`. Classes hide it from type checkers, which would then accept any name."""

    def fail(self: object, name: str) -> NoReturn:
        hint = f"; {hints[name]}" if name in hints else ""
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}{hint}")

    return fail


def for_keywords(
    hints: _Keywords, **aliases: str
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """A decorator that renames the `aliases`, and refuses the keywords that have `hints`."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        name = function.__name__

        @functools.wraps(function)
        def checked(*args: _Arguments.args, **given: _Arguments.kwargs) -> _Result:
            # All at once, since a call that was written for Ultralytics often has several.
            if faults := [
                f"{name}() takes no {key}=; {hint(value) if callable(hint) else hint}"
                for key, value in given.items()
                if (hint := hints.get(key))
            ]:
                raise TypeError("\n".join(faults))
            for alias, key in aliases.items():
                if (value := given.pop(alias, None)) is None:
                    continue
                if key in given:
                    raise TypeError(f"{alias}= is another name for {key}=; give only one of them")
                given[key] = value
            return function(*args, **given)

        return checked

    return decorate
