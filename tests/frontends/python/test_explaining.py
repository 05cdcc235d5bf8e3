"""Model.explain."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from program import BINARY, run


@pytest.mark.usefixtures("photo")
def test_it_says_what_the_command_says(model, files):
    Path("a.txt").write_text("1 0.3 0.6 0.2 0.4\n")
    found = model.explain(
        -1, "a.png", labels="a.txt", at=(1, 0), seen=5, fit="letterbox", figure="f.png"
    )
    flags = ["--layer=1", "--input=a.png", "--labels=a.txt", "--at=1,0", "--seen=5", "--letter_box"]
    assert f"{found}\n" == run(BINARY, "explain", *files, *flags).stdout
    assert found == json.loads(run(BINARY, "explain", *files, *flags, "--json").stdout)
    assert Image.open("f.png").format == "PNG"


def test_an_array_gives_the_values_of_forward(model):
    x = np.random.default_rng(0).normal(size=(3, 16, 16))
    assert model.explain(0, x, at=(6, 1, 0))["value"] == pytest.approx(model.forward(x, 0)[6, 1, 0])
    assert model.explain(0)["gemm"] == {"m": 7, "k": 192, "n": 4}


def test_what_does_not_fit_is_a_value_error_with_the_range(model):
    with pytest.raises(ValueError, match="from -2 to 1"):
        model.explain(2)
    with pytest.raises(ValueError, match="column 0 to 1"):
        model.explain(0, at=2)
    with pytest.raises(ValueError, match=r"takes \(batch, 3, 16, 16\)"):
        model.explain(0, np.ones((16, 16, 3)))
