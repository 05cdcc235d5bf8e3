"""The loss of three [anchor_free] heads, against Ultralytics 8.4's on the same tensors.

Each head reads its own channels of the input, at a stride of 1, 2 or 4, through a convolution that
changes nothing. So the change of that convolution's biases is the sum of each channel's δ.
"""

import re
import struct
import types
from pathlib import Path

import numpy as np
import pytest

BATCH, CLASSES, BINS, WIDTH, HEIGHT = 4, 3, 16, 24, 16
ENTRIES = 4 * BINS + CLASSES
STRIDES = (1, 2, 4)
# By seed, the peer's loss for one image, and the length of its gradient by each head's biases.
RECORDED = {
    0: [11.88565, 1.12462, 0.33783, 0.18936],
    1: [11.88527, 1.24874, 0.39081, 0.09544],
    2: [12.11727, 1.21527, 0.32517, 0.16931],
}


def tensors(seed):
    """The input, and boxes of every size, of which many overlap."""
    random = np.random.RandomState(seed)
    entries = random.normal(size=(BATCH, len(STRIDES), ENTRIES, HEIGHT, WIDTH))
    entries[:, :, : 4 * BINS] -= np.tile(np.arange(BINS) / 2, 4)[:, None, None]
    entries[:, :, 4 * BINS :] -= 4
    sizes = np.exp(
        random.uniform(-3, -0.3, (BATCH, 8, 1)) + random.uniform(-0.3, 0.3, (BATCH, 8, 2))
    )
    centres = sizes / 2 + random.uniform(size=sizes.shape) * (1 - sizes)
    boxes = np.concatenate([centres, sizes, random.randint(CLASSES, size=(BATCH, 8, 1))], -1)
    return entries.astype("f"), boxes.astype("f")


def ours(gloam, entries, boxes):
    cfg = f"[net] width={WIDTH} height={HEIGHT} channels={len(STRIDES) * ENTRIES} batch={BATCH}"
    cfg += " learning_rate=1 momentum=0 decay=0 [maxpool] size=1 stride=1"
    weights = struct.pack("<3iq", 0, 2, 5, 0)
    for level, stride in enumerate(STRIDES):
        cfg += f" [route] layers=0 groups={len(STRIDES)} group_id={level}"
        cfg += f" [convolutional] filters={ENTRIES} size=1 stride={stride} activation=linear"
        cfg += f" [anchor_free] classes={CLASSES} bins={BINS}"
        weights += bytes(4 * ENTRIES) + np.eye(ENTRIES, dtype="f").tobytes()
    Path("m.cfg").write_text("\n".join(cfg.split()))
    Path("m.weights").write_bytes(weights)
    np.save("x.npy", entries.reshape(BATCH, -1, HEIGHT, WIDTH))
    np.save("t.npy", boxes)
    line = "step m.cfg m.weights --input x.npy --truth t.npy --output new.weights"
    done = gloam(*line.split())
    mean_of_heads = float(re.search(r"loss:? ([\d.]+)", done.stdout + done.stderr)[1])
    biases = np.fromfile("new.weights", "f", offset=20).reshape(len(STRIDES), -1)[:, :ENTRIES]
    return len(STRIDES) * mean_of_heads, -biases


def theirs(entries, boxes):
    torch = pytest.importorskip("torch")
    losses = pytest.importorskip("ultralytics.utils.loss")
    head = types.SimpleNamespace(stride=8.0 * torch.tensor(STRIDES), nc=CLASSES, reg_max=BINS)
    gains = types.SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    model = types.SimpleNamespace(model=[head], args=gains, parameters=lambda: iter([head.stride]))
    maps = [
        torch.tensor(entries[:, level, :, ::stride, ::stride], requires_grad=True)
        for level, stride in enumerate(STRIDES)
    ]
    flat = torch.cat([one.flatten(2) for one in maps], 2)
    labels = torch.tensor(boxes).flatten(0, 1)
    truth = {"bboxes": labels[:, :4], "cls": labels[:, 4]}
    truth["batch_idx"] = torch.arange(BATCH).repeat_interleave(boxes.shape[1])
    found = {"boxes": flat[:, : 4 * BINS], "scores": flat[:, 4 * BINS :], "feats": maps}
    criterion = losses.v8DetectionLoss(model)
    # Its guard against 0/0 is 1e-9, which shrinks the targets of boxes with an IoU under 0.1.
    criterion.assigner.eps = 1e-30
    loss = criterion(found, truth)[0].sum() / BATCH
    loss.backward()
    return loss.item(), np.stack([one.grad.sum((0, 2, 3)) for one in maps])


@pytest.mark.parametrize("seed", RECORDED)
def test_the_recorded_values(gloam, seed):
    loss, gradients = ours(gloam, *tensors(seed))
    assert [loss, *np.linalg.norm(gradients, axis=1)] == pytest.approx(RECORDED[seed], rel=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_the_peer_itself_where_it_is_installed(gloam, monkeypatch, tmp_path, seed):
    for name, value in {"OFFLINE": "1", "AUTOINSTALL": "0", "CONFIG_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(f"YOLO_{name}", value)
    expected_loss, expected_gradients = theirs(*tensors(seed))
    loss, gradients = ours(gloam, *tensors(seed))
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(gradients, expected_gradients, rtol=1e-4, atol=1e-5)
