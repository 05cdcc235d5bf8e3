"""Small graphs with random weights, laid out as each family of detectors exports its own.

No node or tensor has a name that tells anything.
"""

import importlib

import numpy as np

SIDE = 64
STRIDES = (8, 16, 32)
CLASSES = 3
ANCHORS = [10, 13, 16, 30, 30, 61, 62, 45, 116, 90, 156, 198]
NAMES = {"stride": "32", "names": "{0: 'ant', 1: \"bee's\", 2: 'céleri'}"}


class Graph:
    """`graph.Add(a, b)` adds a node. Numbers, lists and arrays become constants."""

    def __init__(self, opset=17):
        self.onnx = importlib.import_module("onnx")
        self.opset = opset
        self.nodes = []
        self.constants = []
        self.channels = {"images": 3}
        self.random = np.random.default_rng(0)

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        name = f"c{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op):
        def add(*inputs, count=1, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            outputs = [f"t{len(self.nodes)}_{index}" for index in range(count)]
            node = self.onnx.helper.make_node(
                op, names, outputs, f"n{len(self.nodes)}", **attributes
            )
            self.nodes.append(node)
            self.channels |= dict.fromkeys(outputs, self.channels.get(names[0]))
            return outputs if count > 1 else outputs[0]

        return add

    def conv(self, x, filters, size=1, stride=1, groups=1):
        shape = (filters, self.channels[x] // groups, size, size)
        weights = self.random.normal(0, 1.3 / np.sqrt(np.prod(shape[1:])), shape)
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        y = self.Conv(x, weights, self.random.normal(0, 0.2, filters), group=groups, **window)
        self.channels[y] = filters
        return y

    def block(self, x, *shape, **keys):
        y = self.conv(x, *shape, **keys)
        return self.Mul(y, self.Sigmoid(y))

    def norm(self, x):
        return self.BatchNormalization(x, *self.random.uniform(0.5, 1.5, (4, self.channels[x])))

    def join(self, *parts):
        y = self.Concat(*parts, axis=1)
        self.channels[y] = sum(self.channels[part] for part in parts)
        return y

    def split(self, x, sizes, axis):
        if self.opset < 13:
            parts = self.Split(x, split=sizes, axis=axis, count=len(sizes))
        else:
            parts = self.Split(x, sizes, axis=axis, count=len(sizes))
        self.channels |= dict(zip(parts, sizes, strict=True))
        return parts

    def unsqueeze(self, x, axis):
        return self.Unsqueeze(x, axes=[axis]) if self.opset < 13 else self.Unsqueeze(x, [axis])

    def model(self, *outputs, metadata=None, batch=1):
        helper, kind = self.onnx.helper, self.onnx.TensorProto.FLOAT
        image = helper.make_tensor_value_info("images", kind, [batch, 3, SIDE, SIDE])
        results = [helper.make_tensor_value_info(name, kind, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", [image], results, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        helper.set_model_props(model, metadata or {})
        return model


def attention(g, x, side):
    heads, key, value = 2, 4, 8
    rows = g.Reshape(g.conv(x, heads * (2 * key + value)), [0, heads, 2 * key + value, -1])
    q, k, v = g.split(rows, [key, key, value], 2)
    scores = g.Mul(g.MatMul(g.Transpose(q, perm=[0, 1, 3, 2]), k), key**-0.5)
    mixed = g.MatMul(v, g.Transpose(g.Softmax(scores, axis=-1), perm=[0, 1, 3, 2]))
    mixed, v = (g.Reshape(each, [0, heads * value, side, side]) for each in (mixed, v))
    g.channels |= {mixed: heads * value, v: heads * value}
    return g.Add(x, g.conv(g.Add(mixed, g.conv(v, 16, 3, groups=16)), 16))


def features(g, *, attends=False, focuses=False):
    """Maps at the three strides, from a split, a pyramid of pools and a way back up."""
    x = "images"
    if focuses:
        starts = [0, 0], [1, 0], [0, 1], [1, 1]
        x = g.join(*(g.Slice(x, start, [2**62] * 2, [2, 3], [2, 2]) for start in starts))
    x = g.block(g.block(g.block(x, 8, 3, 1 if focuses else 2), 16, 3, 2), 16, 3, 2)
    kept, changed = g.split(g.block(x, 16), [8, 8], 1)
    fine = g.block(g.join(kept, changed, g.Add(changed, g.block(changed, 8, 3))), 16)
    middle = g.LeakyRelu(g.norm(g.conv(fine, 16, 3, 2)), alpha=0.1)
    coarse = g.block(middle, 16, 3, 2)
    coarse = g.block(g.join(coarse, g.MaxPool(coarse, kernel_shape=[5, 5], pads=[2] * 4)), 16)
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    enlarged = g.Resize(coarse, np.float32([]), [1.0, 1.0, 2.0, 2.0], **nearest)
    middle = g.block(g.join(enlarged, middle), 16)
    return fine, attention(g, middle, SIDE // 16) if attends else middle, coarse


def cells(stride):
    """The column and the row of each."""
    return np.indices([SIDE // stride] * 2)[::-1].reshape(2, -1).astype(float)


def corners_and_scores(g, bins, **body):
    maps = [g.join(g.conv(x, 4 * bins), g.conv(x, CLASSES)) for x in features(g, **body)]
    flat = g.Concat(*(g.Reshape(x, [0, 4 * bins + CLASSES, -1]) for x in maps), axis=2)
    distances, logits = g.split(flat, [4 * bins, CLASSES], 1)
    if bins > 1:
        shares = g.Softmax(
            g.Transpose(g.Reshape(distances, [0, 4, bins, -1]), perm=[0, 3, 1, 2]), axis=3
        )
        shares = g.Transpose(shares, perm=[0, 3, 2, 1])
        means = g.Conv(shares, np.arange(bins, dtype=float).reshape(1, -1, 1, 1))
        distances = g.Reshape(means, [0, 4, -1])
    centres = np.hstack([cells(stride) + 0.5 for stride in STRIDES])[None]
    units = np.hstack([np.full((SIDE // stride) ** 2, float(stride)) for stride in STRIDES])
    before, after = g.split(distances, [2, 2], 1)
    low, high = g.Mul(g.Sub(centres, before), units), g.Mul(g.Add(centres, after), units)
    return low, high, g.Sigmoid(logits)


def columns(g, bins=16, **body):
    low, high, scores = corners_and_scores(g, bins, **body)
    return g.Concat(g.Div(g.Add(low, high), 2.0), g.Sub(high, low), scores, axis=1)


def v8(opset=17, batch=1):
    g = Graph(opset)
    return g.model(columns(g), metadata=NAMES, batch=batch)


def v9():
    g = Graph(12)
    return g.model(columns(g), columns(g), metadata=NAMES)


def v11():
    g = Graph()
    return g.model(columns(g, attends=True), metadata=NAMES)


def v26(bins=1, count=20):
    g = Graph(13)
    low, high, scores = corners_and_scores(g, bins, attends=True)
    boxes = g.Transpose(g.Concat(low, high, axis=1), perm=[0, 2, 1])
    best, places = g.TopK(g.Flatten(g.Transpose(scores, perm=[0, 2, 1])), [count], count=2)
    places = g.unsqueeze(places, -1)
    picked = g.GatherElements(boxes, g.Tile(g.Div(places, CLASSES), [1, 1, 4]), axis=1)
    classes = g.Cast(g.Mod(places, CLASSES), to=1)
    return g.model(g.Concat(picked, g.unsqueeze(best, -1), classes, axis=2), metadata=NAMES)


def anchored_maps(g):
    for x, stride in zip(features(g), STRIDES, strict=True):
        shape = [1, 2, 5 + CLASSES, SIDE // stride, SIDE // stride]
        yield g.Transpose(g.Reshape(g.conv(x, 2 * (5 + CLASSES)), shape), perm=[0, 1, 3, 4, 2])


def rows(g):
    tables = []
    sizes = np.reshape(ANCHORS, (3, 2, 1, 1, 2)).astype(float)
    for x, stride, anchors in zip(anchored_maps(g), STRIDES, sizes, strict=True):
        place, size, rest = g.split(g.Sigmoid(x), [2, 2, 1 + CLASSES], 4)
        grid = cells(stride).T.reshape(SIDE // stride, -1, 2) - 0.5
        place = g.Mul(g.Add(g.Mul(place, 2.0), grid), float(stride))
        size = g.Mul(g.Pow(g.Mul(size, 2.0), 2.0), anchors)
        tables.append(g.Reshape(g.Concat(place, size, rest, axis=4), [1, -1, 5 + CLASSES]))
    return g.Concat(*tables, axis=1)


def v5():
    g = Graph(12)
    return g.model(rows(g), metadata=NAMES)


def v7_raw():
    g = Graph(12)
    return g.model(*anchored_maps(g))


def v7_with_nms():
    g = Graph(12)
    boxes, objectness, classes = g.split(rows(g), [4, 1, CLASSES], 2)
    to_corners = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
    boxes, scores = (
        g.MatMul(boxes, to_corners),
        objectness if CLASSES == 1 else g.Mul(classes, objectness),
    )
    best, chosen = g.ReduceMax(scores, axes=[2]), g.Cast(g.ArgMax(scores, axis=2), to=1)
    kept = g.NonMaxSuppression(
        g.Add(boxes, g.Mul(chosen, 640.0)), g.Transpose(best, perm=[0, 2, 1]), [50], [0.45], [0.1]
    )
    table = g.Reshape(g.Concat(g.Mul(best, 0.0), boxes, chosen, best, axis=2), [-1, 7])
    return g.model(g.Gather(table, g.Gather(kept, 2, axis=1)))


def yolox(*, focuses=True):
    g = Graph(11)
    maps = [
        g.join(g.conv(x, 4), g.Sigmoid(g.conv(x, 1)), g.Sigmoid(g.conv(x, CLASSES)))
        for x in features(g, focuses=focuses)
    ]
    flat = g.Concat(*(g.Reshape(x, [1, 5 + CLASSES, -1]) for x in maps), axis=2)
    return g.model(g.Transpose(flat, perm=[0, 2, 1]))


def libre_v9(metadata=None):
    g = Graph(13)
    return g.model(g.Concat(*corners_and_scores(g, 16), axis=1), metadata=metadata)


def resnet():
    g = Graph()
    x = g.Relu(g.norm(g.conv("images", 8, 7, 2)))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(g.conv(g.Relu(g.conv(x, 16, 3, 2)), 16, 3), g.conv(x, 16, 1, 2)))
    weights = g.random.normal(0, 0.5, (10, 16))
    return g.model(g.Gemm(g.Flatten(g.GlobalAveragePool(x)), weights, np.ones(10), transB=1))


def squeezenet():
    g = Graph(11)
    x = g.Relu(g.conv("images", 8, 3, 2))
    x = g.Relu(g.conv(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1), 4))
    x = g.join(g.Relu(g.conv(x, 8)), g.Relu(g.conv(x, 8, 3)))
    return g.model(g.Softmax(g.GlobalAveragePool(g.Relu(g.conv(g.Dropout(x), 10)))))


# How to make each, and how its output is laid out.
FAMILIES = {
    "v5": (v5, "rows"),
    "v7 with NMS": (v7_with_nms, "suppressed"),
    "v8": (v8, "columns"),
    "v8 at opset 11": (lambda: v8(11), "columns"),
    "v8 of any batch": (lambda: v8(batch="n"), "columns"),
    "v9": (v9, "columns"),
    "v10": (lambda: v26(16), "picked"),
    "11": (v11, "columns"),
    "26": (v26, "picked"),
    "YOLOX": (yolox, "yolox"),
    "ResNet": (resnet, "plain"),
    "SqueezeNet": (squeezenet, "plain"),
}
