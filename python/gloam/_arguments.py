"""Checks of arguments, so that a wrong one raises what it would anywhere in Python."""

import enum
import errno
import math
import numbers
import os
import stat
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gloam import _native

StrPath: TypeAlias = str | os.PathLike[str]
Backend: TypeAlias = Literal["auto", "cpu", "reference", "cuda", "cuda-host"]
Precision: TypeAlias = Literal["fp32", "fp16", "bf16"]
Dialect: TypeAlias = Literal["auto", "alexeyab", "pjreddie"]
Fit: TypeAlias = Literal["auto", "stretch", "letterbox", "crop"]

_Enum = TypeVar("_Enum", bound=enum.Enum)


def choice(name: str, value: object, choices: type[_Enum]) -> _Enum:
    by_name = {member.name.replace("_", "-"): member for member in choices}
    if isinstance(value, str) and value in by_name:
        return by_name[value]
    raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, by_name))}")


def fraction(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {value}, but must be from 0 to 1")
    return float(value)


def integer(name: str, value: object, least: int, most: int = 2**31 - 1) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} is {value}, but must be from {least} to {most}")
    return int(value)


def size(name: str, value: object) -> tuple[int, int] | None:
    if value is None:
        return None
    if not isinstance(value, Sequence) or len(value) != 2:
        raise TypeError(f"{name} must be (width, height), not {value!r}")
    return integer("width", value[0], 1), integer("height", value[1], 1)


def path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {type(value).__name__}")
    text = os.fsdecode(value)
    if "\0" in text:
        raise ValueError(f"{name} has a null character")
    return text


def path_without_secrets(name: str, value: object) -> str:
    """A URL with a password names no file, and no message may repeat it."""
    file = path(name, value)
    if (shown := os.fsdecode(_native.without_secrets(os.fsencode(file)))) != file:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), shown)
    return file


def readable_file(name: str, value: object) -> str:
    """Raises what `open` would, without opening the file, which may be a pipe."""
    file = path_without_secrets(name, value)
    if stat.S_ISDIR(os.stat(file).st_mode):  # noqa: PTH116 - Path("") is the working folder
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), file)
    if not os.access(file, os.R_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), file)
    return file


def optional_file(name: str, value: object) -> str:
    """The extension takes an empty path for none."""
    return "" if value is None else readable_file(name, value)


def run_options(
    threads: int | None, backend: Backend, precision: Precision, gpu: int | None
) -> _native.RunOptions:
    if gpu is not None and backend in {"cpu", "reference"}:
        raise ValueError(f"gpu={gpu} contradicts backend={backend!r}; leave one of them out")
    if gpu is not None and backend == "auto":
        backend = "cuda"
    options = _native.RunOptions(
        0 if threads is None else integer("threads", threads, 0),
        choice("backend", backend, _native.Backend),
        choice("precision", precision, _native.Precision),
        0 if gpu is None else integer("gpu", gpu, 0),
    )
    if precision != "fp32" and not backend.startswith("cuda"):
        raise ValueError(f"only a GPU has {precision}; leave precision out, or add gpu=0")
    return options


def floats(values: ArrayLike) -> NDArray[Any]:
    """A network's input, of any shape."""
    array = np.asarray(values)
    if array.dtype.kind not in "fib":
        advice = "; divide pixels by 255" if array.dtype.kind == "u" else ""
        raise TypeError(f"the input's dtype is {array.dtype}, but must be floating-point{advice}")
    if array.size == 0:
        raise ValueError(f"the input is empty, with the shape {array.shape}")
    return array


class Tensor:
    """An array as the (batch, channels, height, width) of float32 that the extension takes.

    The outputs go back in the form in which it came.
    """

    def __init__(self, values: ArrayLike, sample: tuple[int, int, int]) -> None:
        array = floats(values)
        self._is_flat = array.ndim in {1, 2}
        self._has_batch = array.ndim in {2, 4}
        if self._is_flat and array.shape[-1] == math.prod(sample):
            array = array.reshape(-1, *sample)
        elif array.ndim in {3, 4} and array.shape[-3] == sample[0]:
            array = array if self._has_batch else array[np.newaxis]
        else:
            raise ValueError(_explain_shape(array, sample))
        self.array: NDArray[np.float32] = np.require(array, np.float32, ["C", "ALIGNED"])

    def in_same_form(self, output: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._is_flat:
            output = output.reshape(len(output), -1)
        return output if self._has_batch else output[0]


def _explain_shape(array: NDArray[Any], sample: tuple[int, int, int]) -> str:
    wanted = f"({sample[0]},)" if sample[1:] == (1, 1) else str(sample)
    advice = ""
    if array.ndim in {3, 4} and array.shape[-1] == sample[0]:
        advice = "; this one has its channels last, so give np.moveaxis(x, -1, -3)"
    return (
        f"the input has the shape {array.shape}, but the network takes {wanted}, or that after an "
        f"axis for the batch{advice}"
    )
