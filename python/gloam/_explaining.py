"""One layer, worked out with a model's own numbers."""

import json
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gloam import _arguments, _errors, _native
from gloam._arguments import Fit, StrPath


class Explanation(dict[str, Any]):
    """The JSON of `gloam explain`, which prints as that command's text."""

    text = ""

    def __str__(self) -> str:
        return self.text.rstrip()

    __repr__ = __str__


def explain(
    model: _native.Model,
    run: _native.RunOptions,
    layer: int,
    *,
    x: StrPath | ArrayLike | None,
    labels: StrPath | None,
    at: int | Iterable[int],
    seen: int | None,
    fit: Fit,
    figure: StrPath | None,
) -> Explanation:
    file, array = "", None
    if isinstance(x, str | os.PathLike):
        file = _arguments.path("input", x)
    elif x is not None:
        array = np.require(_arguments.floats(x), np.float32, ["C", "ALIGNED"])
    position = at if isinstance(at, Iterable) else [at]
    text, facts = _native.explain(
        model,
        run,
        layer,
        file,
        array,
        "" if labels is None else _arguments.path("labels", labels),
        [_arguments.integer("a number in at", number, -(2**31)) for number in position],
        None if seen is None else _arguments.integer("seen", seen, 0),
        _arguments.choice("fit", fit, _native.Fit),
        "" if figure is None else _arguments.path("figure", figure),
        _errors.warn,
    )
    explanation = Explanation(json.loads(facts))
    explanation.text = text
    return explanation


Explanation.__module__ = "gloam"
