"""gloam compare with --algorithm, --streaming and a port's folder."""

from pathlib import Path

import numpy as np
import pytest

NETWORK = """[net] width=10 height=7 channels=8
[conv] filters=8 size=3 pad=1 activation=leaky
[conv] filters=8 size=1 stride=2 activation=leaky
[conv] filters=8 size=3 pad=1 groups=8 activation=leaky
[conv] filters=12 size=1 activation=linear
[yolo] classes=1 num=2 anchors=3,3,8,8"""


def write(words):
    Path("t.cfg").write_text("\n".join(words.split()))
    return "t.cfg"


def rows(done):
    return [line.split() for line in done.stdout.split("\n\n")[1].splitlines()[1:]]


def test_an_algorithm_is_forced_where_it_applies(gloam):
    cfg = write(NETWORK)
    errors = set()
    for name, layers in [("direct", "s 0, 1, 2, 3"), ("winograd2", " 0"), ("winograd6", " 0")]:
        done = gloam("compare", cfg, "--algorithm", name)
        assert f"{name} is forced in layer{layers}.\n" in done.stdout
        errors.add(rows(done)[0][2])
    assert len(errors) == 3  # Each rounds in its own way.
    assert "unpacked is forced in layer 3.\n" in gloam("compare", cfg, "--algorithm=1x1").stdout
    assert "one of direct, depthwise," in gloam("compare", cfg, "--algorithm=xnor", status=2).stderr
    gloam("compare", cfg, "--algorithm=direct", "--backend=reference", status=2)


def test_all_algorithms_take_turns(gloam):
    done = gloam("compare", write(NETWORK), "--algorithm=all")
    tiles = [[f"winograd{side}", "1"] for side in range(2, 7)]
    assert [row[:2] for row in rows(done)] == [
        ["direct", "4"],
        ["depthwise", "1"],
        *tiles,
        ["unpacked", "1"],
    ]
    done = gloam("compare", "t.cfg", "--algorithm=all", "--tolerance=0", status=1)
    assert "its output under direct at inference" in done.stdout


@pytest.mark.parametrize("layer", ["[deconvolutional] filters=5 size=1", "[connected] output=5"])
@pytest.mark.parametrize("side", [1, 3])
def test_the_plain_product_also_takes_constant_weights(gloam, layer, side):
    net = f"[net] width={side} height={side} channels=4 [conv] filters=6"
    gloam("compare", write(f"{net} {layer} [deconvolutional] size=2 stride=2"), "--algorithm=1x1")


@pytest.mark.parametrize(
    "layer",
    [
        "[rnn] output=5 hidden=5 shortcut=1 batch_normalize=1",
        "[lstm] output=5",
        "[crnn] output=2 hidden=3 size=3 pad=1",
        "[history] history_size=3 [implicit] filters=9 [shortcut] from=-2",
    ],
)
def test_streaming_equals_the_whole_sequence(gloam, layer):
    cfg = write(f"[net] width=4 height=4 channels=3 {layer}")
    done = gloam("compare", cfg, "--streaming", "--steps=6", "--dialect=alexeyab")
    assert "on 6 steps of 3 x 4x4x3" in done.stdout
    assert len(rows(done)) == layer.count("[")
    assert "2 or more steps" in gloam("compare", cfg, "--streaming", "--steps=1", status=2).stderr


def test_streaming_needs_a_state_and_can_fail(gloam):
    assert "keeps a state" in gloam("compare", write(NETWORK), "--streaming", status=1).stderr
    np.save("x.npy", np.full((2, 1, 1), np.nan))
    done = gloam("compare", write("[net] inputs=1 [rnn]"), "--streaming", "--input=x.npy", status=1)
    assert "first to differ is layer 0 [rnn]" in done.stdout


@pytest.fixture
def port(gloam):
    """Changes one layer of a right dump, and compares."""
    gloam("trace", write(NETWORK), "--batch=2", "--dump=port", "--backward")
    gloam("trace", "t.cfg", "--batch=2", "--dump=port")

    def compare(layer, change, status=1):
        np.save(f"port/{layer}.npy", change(np.load(f"port/{layer}.npy")))
        return gloam("compare", "t.cfg", "--against=port", status=status).stdout

    return compare


@pytest.mark.parametrize("change", [np.ravel, np.float64, np.asfortranarray])
def test_a_right_port_passes_however_numpy_saved_it(port, change):
    Path("port/3.npy").rename("port/layer_003.npy")
    Path("port/2.npy").unlink()
    assert "files for 4 of the 5 layers" in port(1, change, status=0)


@pytest.mark.parametrize(
    ("layer", "change", "cause"),
    [
        (
            1,
            lambda a: a.transpose(0, 2, 3, 1),
            "interleaved: its axes are (sample, row, column, channel)",
        ),
        (0, lambda a: a.reshape(np.roll(a.shape, 1)), "reshaped and not transposed"),
        (0, lambda a: a.swapaxes(2, 3), "transposed: its axes are (sample, channel, column, row)"),
        (
            2,
            lambda a: a.reshape(2, 2, 4, -1).swapaxes(1, 2),
            "(sample, channel, 2 groups, row, column)",
        ),
        (
            4,
            lambda a: a.reshape(2, 2, 6, -1).swapaxes(2, 3),
            "(sample, anchor, row, column, entry)",
        ),
        (
            3,
            lambda a: a.reshape(2, 2, 6, -1).swapaxes(1, 2),
            "(sample, entry, anchor, row, column)",
        ),
        (4, lambda _: np.load("port/3.npy"), "it holds the output of gloam's layer 3"),
        (1, lambda a: a[..., 1:], "its shape is (2, 8, 4, 4), and gloam's is (2, 8, 4, 5)"),
        (2, lambda a: a * 1.01, "it is off by 1.0e-02"),
        (2, lambda a: a * np.nan, "not finite"),
    ],
)
def test_the_first_wrong_layer_is_named_with_its_cause(port, layer, change, cause):
    text = port(layer, change)
    assert f"The first to differ is layer {layer} " in text
    assert cause in text


def test_wrong_values_are_named_after_a_mere_order(port):
    port(0, lambda a: a.swapaxes(2, 3))
    assert "The first with other values is layer 3 " in port(3, np.negative)


def test_a_folder_that_does_not_fit_is_refused(gloam, port):
    assert port

    def error(folder="port", status=1):
        return gloam("compare", "t.cfg", "--against", folder, status=status).stderr

    assert "no folder and none of cpu, reference" in error("absent", 2)
    np.save("port/out_1.npy", [1.0])
    assert "are both layer 1" in error()
    Path("port/out_1.npy").rename("port/5.npy")
    assert "has layers 0 to 4" in error()
    Path("empty").mkdir()
    assert "there is no empty/input.npy" in error("empty", 2)
    Path("port/input.npy").rename("empty/input.npy")
    assert "no file is named after a layer" in error("empty")
