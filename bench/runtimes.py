"""The peers, and the worker process that hosts one of them.

Run as `runtimes.py PEER DIRECTORY THREADS [ARGUMENT]`, a worker loads the model files in
DIRECTORY, computes a first result, and then answers each run count on standard input with one
line of JSON timings.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from darknet_model import (
    BN_EPSILON,
    INPUT,
    LEAKY_SLOPE,
    Array,
    Layer,
    Network,
    build_network,
    read_cfg,
    read_weights,
    reorg_view,
)
from exporters import blob


@dataclass(frozen=True)
class ModelFiles:
    """Where the files of one model lie. In headless.cfg the heads pass their input through."""

    directory: Path

    def __truediv__(self, name: str) -> str:
        return str(self.directory / name)

    def network(self) -> Network:
        return build_network(read_cfg(self.directory / "model.cfg"))

    def image(self) -> Array:
        return cast(Array, np.load(self.directory / "input.npy"))


Step = Callable[[], Sequence[Any]]  # one timed step; returns the raw outputs
Loaded = tuple[str, Step]  # version, step
Infer = Callable[[Array], Sequence[Any]]  # from an NCHW image to the raw outputs


def start_onnxruntime(files: ModelFiles, threads: int) -> tuple[str, Infer]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    runtime = ort.InferenceSession(files / "model.onnx", options, ["CPUExecutionProvider"])
    name = runtime.get_inputs()[0].name
    return ort.__version__, lambda image: runtime.run(None, {name: image})


def start_openvino(files: ModelFiles, threads: int) -> tuple[str, Infer]:
    sys.modules["openvino_telemetry"] = cast(Any, None)  # else importing OpenVINO reports to Intel
    import openvino as ov

    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": str(threads),
    }
    request = ov.Core().compile_model(files / "model.onnx", "CPU", config).create_infer_request()
    return ov.get_version().split("-")[0], lambda image: request.infer(
        [image], share_inputs=True, share_outputs=True
    ).to_tuple()


ONNX_RUNTIMES = {"onnxruntime": start_onnxruntime, "openvino": start_openvino}


def load_onnx(runtime: str, files: ModelFiles, threads: int) -> Loaded:
    version, infer = ONNX_RUNTIMES[runtime](files, threads)
    return version, partial(infer, files.image())


def opencv_step(net: Any, image: Array) -> Step:
    names = net.getUnconnectedOutLayersNames()

    def step() -> Sequence[Array]:
        net.setInput(image)
        return cast(Sequence[Array], net.forward(names))

    return step


def load_opencv(files: ModelFiles, threads: int) -> Loaded:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromDarknet(files / "headless.cfg", files / "model.weights")
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
    return cv2.__version__, opencv_step(net, files.image())


def load_opencv5(files: ModelFiles, threads: int, folder: str) -> Loaded:
    """Its module has the name of OpenCV 4's, so it lies in a folder of its own."""
    sys.path.insert(0, folder)
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(files / "model.onnx")
    return cv2.__version__, opencv_step(net, files.image())


def load_ncnn(files: ModelFiles, threads: int) -> Loaded:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in (
        "vulkan_compute",
        "fp16_packed",
        "fp16_storage",
        "fp16_arithmetic",
        "bf16_storage",
    ):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(files / "model.param") or net.load_model(files / "model.bin"):
        raise RuntimeError("ncnn rejected the model")
    names, image = [blob(i) for i in files.network().outputs], files.image()[0]
    mat = ncnn.Mat(image).clone()

    def step() -> Sequence[Any]:
        with net.create_extractor() as extractor:
            extractor.input(blob(INPUT), mat)
            return [extractor.extract(name)[1] for name in names]

    return ncnn.__version__, step


def load_libdarknet(files: ModelFiles, threads: int, library: str) -> Loaded:
    """AlexeyAB's or pjreddie's library. Their common interface gives only the last output."""
    del threads  # taken from OMP_NUM_THREADS
    lib = ctypes.CDLL(library)
    paths = os.fsencode(files / "headless.cfg"), os.fsencode(files / "model.weights")
    if hasattr(lib, "load_network_custom"):
        fork, load, predict = "AlexeyAB", lib.load_network_custom, lib.network_predict_ptr
        flags = [0, 1]  # clear, batch
    else:
        fork, load, predict, flags = "pjreddie", lib.load_network, lib.network_predict, [0]
    load.restype, predict.restype = ctypes.c_void_p, ctypes.POINTER(ctypes.c_float)
    net = ctypes.c_void_p(load(*paths, *flags))
    image, shape = files.image(), files.network().layers[-1].shape
    return fork, lambda: [np.ctypeslib.as_array(predict(net, image.ctypes), shape)]


def torch_forward(network: Network, convolve: Callable[[Layer, Any], Any], image: Any) -> list[Any]:
    import torch
    import torch.nn.functional as F

    activations: dict[str, Callable[[Any], Any]] = {
        "linear": lambda x: x,
        "relu": F.relu_,
        "leaky": lambda x: F.leaky_relu_(x, LEAKY_SLOPE),
        "logistic": torch.sigmoid_,
        "swish": F.silu,
        "mish": F.mish,
    }
    last_reader = {i: layer.index for layer in network.layers for i in layer.inputs}
    values = {INPUT: image}
    for layer in network.layers:
        xs = [values[i] for i in layer.inputs]
        x, s = xs[0], layer.stride
        match layer.kind:
            case "convolutional":
                y = convolve(layer, x)
            case "maxpool":
                top, left, bottom, right = layer.pads
                if (top, left) != (bottom, right):
                    x, top = F.pad(x, (left, right, top, bottom), value=-torch.inf), 0
                y = F.max_pool2d(x, layer.size, s, top)
            case "avgpool":
                y = x.mean((2, 3), keepdim=True)
            case "concat":
                y = torch.cat(xs, 1)
            case "slice":
                y = x.narrow(1, layer.shape[0] * layer.group_id, layer.shape[0])
            case "shortcut":
                y = x + xs[1]
            case "scale_channels":
                y = xs[1] * x
            case "upsample":
                y = F.interpolate(x, scale_factor=s)
            case "reorg":
                c, h, w = reorg_view(layer)
                y = x.reshape(-1, c, h // s, s, w // s, s).permute(0, 3, 5, 1, 2, 4)
                y = y.reshape(-1, *layer.shape)
            case "softmax":
                y = x.softmax(1)
        values[layer.index] = activations[layer.activation](y)
        for i in set(layer.inputs).difference(network.outputs):
            if last_reader[i] == layer.index:
                del values[i]
    return [values[i] for i in network.outputs]


def load_pytorch(files: ModelFiles, threads: int) -> Loaded:
    import torch
    import torch.nn.functional as F

    torch.set_num_threads(threads)
    network, layout = files.network(), torch.channels_last
    weights, folded = read_weights(files.directory / "model.weights", network), {}
    for index in list(weights):
        kernel, bias = map(torch.from_numpy, weights.pop(index).folded())
        folded[index] = kernel.contiguous(memory_format=layout), bias
    image = torch.from_numpy(files.image()).contiguous(memory_format=layout)

    def convolve(layer: Layer, x: Any) -> Any:
        return F.conv2d(x, *folded[layer.index], layer.stride, layer.pads[0], 1, layer.groups)

    def step() -> Sequence[Any]:
        with torch.inference_mode():
            return torch_forward(network, convolve, image)

    return torch.__version__, step


def torch_blocks(network: Network, memory_format: Any) -> Any:
    """Each convolution and its batch norm, by the layer's index as text."""
    from torch import nn

    blocks = nn.ModuleDict()
    for layer in network.convolutions:
        block = nn.Sequential(
            nn.Conv2d(
                layer.in_shape[0],
                layer.shape[0],
                layer.size,
                layer.stride,
                layer.pads[0],
                groups=layer.groups,
                bias=not layer.batch_normalize,
            )
        )
        if layer.batch_normalize:
            block.append(nn.BatchNorm2d(layer.shape[0], BN_EPSILON))
        blocks[str(layer.index)] = block.to(memory_format=memory_format)
    return blocks


def load_pytorch_training(files: ModelFiles, threads: int, batch: str, layout: str) -> Loaded:
    """Forward with batch statistics, a sum-of-squares loss, backward, and SGD with momentum."""
    import torch

    torch.set_num_threads(threads)
    torch.manual_seed(0)
    network, memory_format = files.network(), getattr(torch, layout)
    blocks = torch_blocks(network, memory_format)
    images = torch.rand(int(batch), *network.input_shape).contiguous(memory_format=memory_format)
    # The loss is a sum over millions of outputs: a tiny rate keeps the weights in range.
    optimizer = torch.optim.SGD(blocks.parameters(), lr=1e-9, momentum=0.9, weight_decay=5e-4)

    def step() -> Sequence[Any]:
        optimizer.zero_grad()
        heads = torch_forward(network, lambda layer, x: blocks[str(layer.index)](x), images)
        loss = torch.stack([head.square().sum() for head in heads]).sum()
        loss.backward()
        optimizer.step()
        return [loss.detach()]

    return torch.__version__, step


LOADERS: dict[str, Callable[..., Loaded]] = {
    **{runtime: partial(load_onnx, runtime) for runtime in ONNX_RUNTIMES},
    "opencv": load_opencv,
    "opencv5": load_opencv5,
    "ncnn": load_ncnn,
    "pytorch": load_pytorch,
    "pytorch-training": load_pytorch_training,
    "libdarknet": load_libdarknet,
}


def _peak_rss_mb() -> float | None:
    """Linux only. getrusage will not do: its peak includes the parent's at the fork."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024


def _wait_until_idle() -> None:
    """Thread pools spin after their work; lets them fall asleep before the next peer's turn."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def serve(loader: str, directory: str, threads: str, *arguments: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries that print must not corrupt the replies

    def reply(**fields: Any) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    def timed_ms() -> float:
        start = time.perf_counter()
        step()
        return 1e3 * (time.perf_counter() - start)

    files = ModelFiles(Path(directory))
    version, step = LOADERS[loader](files, int(threads), *arguments)
    outputs = step()
    reply(version=version)
    np.savez(files / "outputs.npz", *(np.asarray(output) for output in outputs))
    for line in sys.stdin:
        times = [timed_ms() for _ in range(int(line))]
        _wait_until_idle()
        reply(times_ms=times, peak_rss_mb=_peak_rss_mb())


if __name__ == "__main__":
    serve(*sys.argv[1:])
