"""The forms in which a raw input may come. Its outputs go back in the same one."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Input:
    """An array as the (batch, channels, height, width) of float32 that the extension takes."""

    def __init__(self, values: ArrayLike, sample: tuple[int, int, int]) -> None:
        array = np.asarray(values)
        if array.dtype.kind not in "fib":
            advice = "; divide pixels by 255" if array.dtype.kind == "u" else ""
            raise TypeError(
                f"the input's dtype is {array.dtype}, but must be floating-point{advice}"
            )
        self._is_flat = array.ndim in {1, 2}
        self._has_batch = array.ndim in {2, 4}
        if self._is_flat and array.shape[-1] == math.prod(sample):
            array = array.reshape(-1, *sample)
        elif array.ndim in {3, 4} and array.shape[-3] == sample[0]:
            array = array if self._has_batch else array[np.newaxis]
        else:
            raise ValueError(_explain(array, sample))
        if array.size == 0:
            raise ValueError(f"the input is empty, with the shape {array.shape}")
        self.tensor: NDArray[np.float32] = np.require(array, np.float32, ["C", "ALIGNED"])

    def in_same_form(self, output: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._is_flat:
            output = output.reshape(len(output), -1)
        return output if self._has_batch else output[0]


def _explain(array: NDArray[Any], sample: tuple[int, int, int]) -> str:
    wanted = f"({sample[0]},)" if sample[1:] == (1, 1) else str(sample)
    advice = ""
    if array.ndim in {3, 4} and array.shape[-1] == sample[0]:
        advice = "; this one has its channels last, so give np.moveaxis(x, -1, -3)"
    return (
        f"the input has the shape {array.shape}, but the network takes {wanted}, or that after an "
        f"axis for the batch{advice}"
    )
