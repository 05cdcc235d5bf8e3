"""gloam explain, against values that NumPy works out by itself."""

import itertools
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DIALECTS = ["pjreddie", "alexeyab"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def explain(gloam):
    def start(words, *flags, arrays=None, x=None, labels=None, layer=0, status=0):
        Path("t.cfg").write_text("\n".join(words.split()))
        files = ["t.cfg"]
        if arrays:
            values = np.concatenate([np.ravel(array) for array in arrays]).astype("<f4")
            Path("t.weights").write_bytes(struct.pack("<3iq", 0, 2, 5, 0) + values.tobytes())
            files.append("t.weights")
        if x is not None:
            np.save("x.npy", x)
            files += ["--input", "x.npy"]
        if labels is not None:
            Path("a.txt").write_text("".join(f"{' '.join(map(str, row))}\n" for row in labels))
            files += ["--labels", "a.txt"]
        done = gloam("explain", *files, f"--layer={layer}", "--json", *flags, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return start


def near(values):
    return pytest.approx(np.asarray(values, float), rel=1e-4, abs=1e-5)


def hazards(facts):
    return {hazard["id"] for hazard in facts["hazards"]}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def im2col(x, size, stride, padding, fill=0):
    padded = np.pad(x, [(0, 0), (padding, padding), (padding, padding)], constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))
    windows = windows[:, ::stride, ::stride]
    return windows.transpose(0, 3, 4, 1, 2).reshape(len(x) * size * size, -1), windows.shape[1:3]


@pytest.mark.parametrize(
    ("size", "stride", "padding", "groups"),
    [(3, 2, 1, 2), (2, 3, 0, 1), (1, 2, 1, 3), (3, 1, 0, 6)],
)
def test_convolution(explain, rng, size, stride, padding, groups):
    channels, m = 6 // groups, 12 // groups
    k = channels * size * size
    x, weights = rng.normal(size=(2, 6, 5, 7)), rng.normal(size=(12, k))
    bias, scale, mean, variance = *rng.normal(size=(3, 12)), rng.uniform(0.5, 2, 12)
    cfg = f"""[net] width=7 height=5 channels=6 [convolutional] filters=12 size={size}
        stride={stride} padding={padding} groups={groups} batch_normalize=1 activation=leaky"""
    facts = explain(cfg, "--at", "1,11,1,1", arrays=[bias, scale, mean, variance, weights], x=x)

    columns, (height, width) = im2col(x[1, -channels:], size, stride, padding)
    n = height * width
    assert facts["output"] == {"width": width, "height": height, "channels": 12}
    assert (facts["weights"], facts["parameters"]) == (12 * k, 12 * k + 48)
    assert facts["groups"] == {"count": groups, "channels": channels, "filters": m}
    assert facts["gemm"] == {"m": m, "k": k, "n": n}
    assert facts["weights_gradient"] == {"result": [m, k], "left": [m, n], "right": [n, k]}
    assert facts["input_gradient"] == {"result": [k, n], "left": [k, m], "right": [m, n]}
    assert facts["workspace"]["bytes"] == 4 * columns.size
    assert facts["im2col"] == near(columns)
    numbered, _ = im2col(np.arange(1, 36).reshape(1, 5, 7), size, stride, padding)
    assert (
        np.ravel(facts["col2im"]).tolist() == np.bincount(numbered.flat, minlength=36)[1:].tolist()
    )
    assert explain(cfg)["im2col"][: size * size] == numbered.tolist()

    total = weights[11] @ columns[:, width + 1]
    s = scale[11] / np.sqrt(variance[11] + 1e-5)
    normalized = s * (total - mean[11]) + bias[11]
    assert np.ravel(facts["window_values"]) == near(columns[: size * size, width + 1])
    assert [facts[key] for key in ("sum", "normalized", "value")] == near(
        [total, normalized, max(normalized, normalized / 10)]
    )
    assert list(facts["folded_batch_norm"].values()) == near([s, bias[11] - s * mean[11]])


@pytest.mark.parametrize(("dialect", "fill"), [("pjreddie", 0), ("alexeyab", -1)])
def test_xnor(explain, rng, dialect, fill):
    x, weights = rng.normal(size=(1, 2, 3, 3)), rng.normal(size=(3, 18))
    cfg = "[net] width=3 height=3 channels=2 [conv] filters=3 size=3 pad=1 xnor=1 activation=linear"
    facts = explain(cfg, "--at=2,0,0", "--dialect", dialect, arrays=[np.zeros(3), weights], x=x)
    scales = np.abs(weights).mean(1)
    columns, _ = im2col(np.sign(x[0]), 3, 1, 1, fill)
    assert facts["binary_scales"] == near(scales)
    assert facts["im2col"] == columns.tolist()
    assert facts["value"] == near(scales[2] * np.sign(weights[2]) @ columns[:, 0])
    assert (facts["algorithm"], facts["window"]["rows"]) == ("xnor", [-1, 1])
    assert ("CONV-18" in hazards(facts)) == (dialect == "pjreddie")


def test_the_receptive_field_is_the_inputs_that_matter(explain, gloam):
    conv = "[convolutional] filters=1 size=3 pad=1 activation=linear"
    cfg = f"""[net] width=61 height=1 channels=1 {conv} stride=2 [maxpool] size=2 stride=2
        {conv} dilation=2 [route] layers=-1,-2 {conv}"""
    arrays = [0, np.ones(9), 0, np.ones(9), 0, np.ones(18)]
    facts = explain(cfg, arrays=arrays, layer=4)
    np.save("x.npy", np.eye(61).reshape(61, 1, 1, 61))
    gloam("forward", "t.cfg", "t.weights", "--input", "x.npy")
    (reached,) = np.nonzero(np.load("4.npy")[:, 0, 0, 8])
    assert facts["receptive_field"]["width"] == reached[-1] - reached[0] + 1
    assert facts["receptive_field"]["step_x"] == 4


@pytest.mark.parametrize("options", ["size=3 pad=1", "size=3 groups=16", "size=1"])
def test_the_algorithm_is_the_one_that_runs(explain, gloam, options):
    facts = explain(f"[net] width=24 height=24 channels=16 [convolutional] filters=16 {options}")
    profile = json.loads(gloam("bench", "t.cfg", "--profile", "--json", "--runs=1").stdout)[
        "profile"
    ]
    name = facts["algorithm"]
    assert (f"F({name[-1]}x" if name.startswith("winograd") else name) in profile[0]["kernel"]


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ("[conv] size=1", set()),
        ("[conv] size=1 stride=2", {"CONV-1", "CONV-8"}),
        ("[conv] size=1 padding=1", {"CONV-8"}),
        ("[conv] size=1 [shortcut] from=-2", {"CONV-12"}),
        ("[conv] size=3 pad=1 [shortcut] from=-2", set()),
        ("[conv] size=3 batch_normalize=1", {"CONV-11", "CONV-15"}),
        ("[maxpool] size=2 stride=2", set()),
        ("[maxpool] size=2 stride=1", {"POOL-2", "POOL-4", "POOL-10"}),
        ("[maxpool] size=3 stride=3 padding=0", {"POOL-1"}),
    ],
)
def test_a_layer_meets_only_its_own_hazards(explain, layers, expected):
    assert (
        hazards(explain(f"[net] width=8 height=8 channels=1 [conv] {layers}", layer=1)) == expected
    )


@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(2, 2, 1), (3, 2, 3), (2, 3, 0), (4, 1, 3)]
)
def test_maxpool(explain, rng, size, stride, padding):
    x = rng.integers(-3, 0, (2, 3, 5, 7)).astype(float)
    cfg = (
        f"[net] width=7 height=5 channels=3 [maxpool] size={size} stride={stride} padding={padding}"
    )
    facts = explain(cfg, "--at", "1,2,1,1", x=x)

    height, width = ((side + padding - size) // stride + 1 for side in (5, 7))
    reads, gradient, outside = np.zeros((5, 7)), np.zeros((5, 7)), 0
    for row, column in itertools.product(range(height), range(width)):
        top, left = row * stride - padding // 2, column * stride - padding // 2
        cells = itertools.product(range(top, top + size), range(left, left + size))
        cells = [(y, z) for y, z in cells if 0 <= y < 5 and 0 <= z < 7]
        outside += len(cells) < size * size
        reads[tuple(zip(*cells, strict=True))] += 1
        best = max(cells, key=x[1, 2].__getitem__)
        gradient[best] += 1
        if (row, column) == (1, 1):
            index = np.ravel_multi_index((1, 2, *best), x.shape)
            assert facts["argmax"] == {"row": best[0], "column": best[1], "index": index}
            assert len(facts["ties"]) == sum(x[1, 2][cell] == x[1, 2][best] for cell in cells) - 1
    assert (facts["output_height"], facts["output_width"]) == (height, width)
    assert facts["offset"] == -(padding // 2)
    assert facts["windows_outside"]["count"] == outside
    assert facts["never_read"]["count"] == (reads == 0).sum()
    assert facts["read_twice_or_more"]["count"] == (reads > 1).sum()
    assert (facts["reads"], facts["input_gradient"]) == (reads.tolist(), gradient.tolist())
    assert ("POOL-8" in hazards(facts)) == bool(facts["ties"])


def iou(a, b):
    sides = [
        min(a[i] + a[i + 2] / 2, b[i] + b[i + 2] / 2)
        - max(a[i] - a[i + 2] / 2, b[i] - b[i + 2] / 2)
        for i in (0, 1)
    ]
    shared = np.prod(np.maximum(sides, 0))
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def column_of(rows, key):
    return [row[key] for row in rows]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("options", "seen"),
    [("bias_match=1", 12799), ("rescore=1", 12800), ("rescore=1 background=1", 0)],
)
def test_region(explain, rng, dialect, options, seen):
    x = rng.normal(size=(2, 14, 3, 5)) / 2
    anchors = np.array([[2, 0.5], [0.5, 2]]) / [5, 3]
    truth = np.array([0.7, 0.5, 0.3, 0.2])
    cfg = f"""[net] width=5 height=3 channels=14 [region] classes=2 num=2 anchors=2,.5,.5,2
        softmax=1 thresh=1 coord_scale=2 object_scale=5 noobject_scale=3 {options}"""
    flags = ["--at=1,1,4,2,3", f"--seen={seen}", "--dialect", dialect]
    facts = explain(cfg, *flags, x=x, labels=[[1, *truth]])
    assert x.flat[facts["index"]] == x[1, 11, 2, 3] == near(facts["value"]["raw"])

    raw = x[1].reshape(2, 7, 3, 5)[:, :, 1, 3]
    values = np.hstack([sigmoid(raw[:, :2]), raw[:, 2:4]])
    boxes = np.hstack([(values[:, :2] + [3, 1]) / [5, 3], np.exp(raw[:, 2:4]) * anchors])
    sizes = anchors if "bias_match" in options else boxes[:, 2:]
    ious = [iou([0, 0, *size], [0, 0, *truth[2:]]) for size in sizes]
    best = np.argmax(ious)
    (label,) = facts["labels"]
    (box,) = label["boxes"]
    assert (label["cell"], box["anchor"]) == ({"row": 1, "column": 3}, best)
    assert column_of(label["anchors"], "iou") == near(ious)
    targets = np.array([0.5, 0.5, *np.log(truth[2:] / anchors[best])])
    assert box["targets"] == near(targets)

    has_background = "background" in options
    powers = np.exp(raw[best, 4 if has_background else 5 :])
    probabilities = powers / powers.sum()
    objectness = probabilities[0] if has_background else sigmoid(raw[best, 4])
    prior = 0.01 * ([0.5, 0.5, 0, 0] - values[best]) * (seen < 12800)
    first = [*prior, 3 * (has_background - objectness), 0, 0]
    option, target = (
        ("rescore", iou(boxes[best], truth)) if "rescore" in options else ("object_scale", 1)
    )
    if has_background:
        option, target = "background", 0
    weight = 2 * (2 - 0.06 if dialect == "pjreddie" else 1)
    second = [
        *weight * (targets - values[best]),
        5 * (target - objectness),
        *[0, 1] - probabilities[-2:],
    ]
    slopes = [*values[best, :2] * (1 - values[best, :2]), 1, 1]
    slopes += [1 if has_background else objectness * (1 - objectness), 1, 1]
    rows = box["deltas"]
    assert column_of(rows, "delta_1") == near(first)
    assert column_of(rows, "delta_2") == near(second)
    assert column_of(rows, "last_delta") == near(np.multiply(second, slopes))
    assert (rows[0]["set_by_1"] == "prior") == ("REGION-8" in hazards(facts)) == (seen < 12800)
    assert (rows[4]["set_by_2"], rows[4]["target_2"]) == (option, near(target))


@pytest.mark.parametrize(("dialect", "normalizer"), [("pjreddie", 1), ("alexeyab", 0.75)])
def test_yolo(explain, dialect, normalizer):
    cfg = """[net] width=60 height=40 channels=1 [conv] filters=12 size=20 stride=20
        [yolo] classes=1 num=3 mask=2,0 anchors=30,20,3,4,12,30"""
    labels = [[0, 0.5, 0.7, 0.4, 0.5], [0, 0.1, 0.1, 0.05, 0.1]]
    facts = explain(cfg, "--dialect", dialect, "--at=1,0,1,1", labels=labels, layer=1)
    mine, others = facts["labels"]
    assert column_of(mine["anchors"], "anchor") == [1, "elsewhere", 0]
    assert column_of(mine["anchors"], "iou") == near([0.8, 12 / 480, 240 / 600])
    assert others["boxes"] == []
    (box,) = mine["boxes"]
    rows = box["deltas"]
    assert column_of(rows, "delta_2") == near(
        [*normalizer * 1.8 * np.array([0, -0.1, np.log(0.8), 0]), 0.5, 0.5]
    )
    assert box["best_iou"] == near(iou([0.5, 0.75, 0.5, 0.5], labels[0][1:]))
    assert (rows[4]["delta_1"], rows[4]["set_by_1"]) == (0, "ignore_thresh")
    assert (facts["role"], facts["box_in_pixels"]) == ("positive", near([30, 30, 30, 20]))


@pytest.mark.parametrize(
    ("dialect", "pixels"), [("pjreddie", [150, -2, 100, 50]), ("alexeyab", [150, 24, 100, 24])]
)
def test_a_box_goes_through_the_letterbox_to_pixels(explain, photo, dialect, pixels):
    cfg = """[net] width=100 height=100 channels=3 [maxpool] size=50 stride=50
        [conv] filters=6 activation=linear [region] classes=1 anchors=1,.5"""
    flags = [photo("a.ppm"), "--at=0,1", "--dialect", dialect]
    assert explain(cfg, *flags, arrays=[np.zeros(24)], layer=2)["box_in_pixels"] == near(pixels)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_rnn(explain, rng, dialect):
    hidden = 4 if dialect == "pjreddie" else 3
    x = rng.normal(size=(5, 2, 2))
    sizes = [(hidden, 2), (hidden, hidden), (4, hidden)]
    layers = [(rng.normal(size=size[0]), rng.normal(size=size)) for size in sizes]
    cfg = (
        "[net] inputs=2 batch=6 subdivisions=2 time_steps=7 [rnn] output=4 hidden=3 activation=tanh"
    )
    arrays = list(itertools.chain(*layers))
    facts = explain(cfg, "--at=1,2", "--dialect", dialect, arrays=arrays, x=x)
    assert [(row["outputs"], row["inputs"]) for row in facts["connected_layers"]] == sizes
    assert (facts["batch_per_step"], facts["rows"]) == (3, 21)
    assert facts["state_slices"] == {"count": 8, "floats_each": 3 * hidden}

    def apply(which, values):
        return np.tanh(layers[which][0] + layers[which][1] @ values)

    def back(which, values, delta):
        return layers[which][1].T @ (delta * (1 - apply(which, values) ** 2))

    for shortcut, key in enumerate(["without_shortcut", "with_shortcut"]):
        states = [np.zeros(hidden)]
        for step in x[:, 1]:
            states.append(apply(0, step) + apply(1, states[-1]) + shortcut * states[-1])
        deltas = [back(2, states[-1], 1)]
        for state in states[-2:0:-1]:
            deltas.insert(0, back(1, state, deltas[0]) + shortcut * deltas[0])
        assert column_of(facts[key], "state") == near(np.array(states)[1:, 2])
        assert column_of(facts[key], "sum_of_units") == near(np.sum(states[1:], 1))
        assert column_of(facts[key], "gradient_norm") == near(np.linalg.norm(deltas, axis=1))


def test_any_other_layer_has_its_shapes_parameters_and_ops(explain):
    cfg = "[net] width=2 height=1 channels=3 [upsample] [connected] output=5 [route] layers=0"
    facts = explain(cfg, layer=1)
    assert facts["input"] == {"width": 4, "height": 2, "channels": 3}
    assert (facts["parameters"], facts["ops"]) == (125, ["convolution", "activate"])
    assert explain(cfg, layer=2)["reads_layers"] == [0]
    assert explain(cfg, "--at=2,1,3", x=np.arange(6.0).reshape(3, 1, 2))["value"] == 5


def test_what_does_not_fit_gets_the_valid_range(explain):
    cfg = (
        "[net] width=6 height=4 channels=1 [conv] filters=6 [yolo] classes=1 anchors=1,1 [avgpool]"
    )
    for flags, options, message in [
        ([], {"layer": 3}, "has layers 0 to 2"),
        ([], {"layer": -1}, "has layers 0 to 2"),
        (["--at=4,0"], {}, "sample 0, filter 0 to 5, row 0 to 3, column 0 to 5"),
        (["--at=0,-1"], {}, "column 0 to 5"),
        (["--at=0,0,0,0,0"], {}, "filter 0 to 5"),
        (["--at=6,0,0"], {"layer": 1}, "anchor 0, entry 0 to 5"),
        ([], {"labels": []}, "among the layers 1"),
        (["--figure=a.jpg"], {}, "must end in .png"),
        (["--figure=a.png"], {"layer": 2}, "none of layer 2"),
    ]:
        assert message in explain(cfg, *flags, status=2, **options)
    assert "takes (batch, 1, 4, 6)" in explain(cfg, x=np.ones((1, 4, 6, 1)), status=1)


def test_a_large_layer_has_a_short_text_and_a_small_figure(gloam):
    cfg = """[net] width=999 height=999 channels=3 [conv] filters=85 size=41 stride=37 pad=1
        [maxpool] size=3 stride=2 [yolo] classes=80 anchors=9,9"""
    Path("t.cfg").write_text("\n".join(cfg.split()))
    Path("a.txt").write_text("".join(f"3 {n / 301} 0.5 0.002 0.1\n" for n in range(1, 300)))
    for layer, flags in enumerate([[], [], ["--labels", "a.txt"]]):
        text = gloam("explain", "t.cfg", f"--layer={layer}", "--figure=a.png", *flags).stdout
        assert len(text.splitlines()) < 120
        assert max(map(len, text.splitlines())) <= 110
        assert max(Image.open("a.png").size) < 1400


def test_the_value_follows_an_activation_of_several_ops(explain):
    words = (
        "[net] width=1 height=1 channels=1 [conv] filters=2 activation=normalize_channels_softmax"
    )
    facts = explain(words, arrays=[[0, 0], [1, 2]], x=np.ones((1, 1, 1, 1), np.float32))
    assert facts["value"] == pytest.approx(1 / (1 + np.e), abs=1e-3)


def test_without_an_input_new_coords_gives_the_anchor_in_the_middle_of_the_cell(explain):
    words = "[net] width=2 height=2 channels=6 [yolo] classes=1 anchors=1,2 new_coords=1"
    assert explain(words)["box_in_network"] == [0.25, 0.25, 0.5, 1]
