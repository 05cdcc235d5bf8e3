"""Each limit in docs/files.md: input just past it is refused by name, within 2 GB of memory."""

import os
import re
import resource
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import CFG
from PIL import Image
from program import IS_SANITIZED, ROOT

HEADER = struct.pack("<3iq", 0, 2, 5, 0)
NET = "[net]\nwidth=8\nheight=8\nchannels=3\n"
RNN = "[net]\ninputs=2\nbatch=2\nmax_batches=1\n{}\n[rnn]\noutput=2\n[softmax]\n"
MODEL = "m.cfg m.weights"
MAP = f"detector map m.data {MODEL}"
TIFFS = [
    (b"II*\0\x08\0\0\0", "<H", "<HHII", 4),
    (b"MM\0*\0\0\0\x08", ">H", ">HHIH2x", 3),
    (b"II+\0\x08\0\0\0\x10" + bytes(7), "<Q", "<HHQQ", 16),
]
OPS = "limit of 1000000 operations"
GIB = 1 << 30


def sparse(size, start=b""):
    def write(path):
        path.write_bytes(start)
        os.truncate(path, size)

    return write


def many_scans(path):
    Image.new("L", (8, 8)).save(path, progressive=True)
    whole = path.read_bytes()
    first = whole.index(b"\xff\xda")
    scan = whole[first : whole.index(b"\xff\xc4", first)]
    path.write_bytes(whole[:first] + scan * 500 + whole[first:])


def huge(start, sides):
    """A header that states 16385 x 16384 pixels."""
    files = {"x.img": start + struct.pack(sides, 16385, 16384) + bytes(100)}
    return f"detect {MODEL} x.img", files, "16385x16384, more than the limit of 268435456"


def tiff(start, count, entry, number_type):
    entries = [struct.pack(entry, 256 + axis, number_type, 1, 16385 - axis) for axis in (0, 1)]
    return start + struct.pack(count, 2) + b"".join(entries) + bytes(8)


def cfg(text, message):
    return "info x.cfg", {"x.cfg": text}, rf"x\.cfg\S*: .*{message}"


# For each row of the table: commands, the files that they need, and what they must say.
PAST = {
    "A text file": [
        ("info x.cfg", {"x.cfg": sparse((64 << 20) + 1)}, "limit of 64 MiB"),
        ("info /dev/zero", {}, "limit of 64 MiB"),
        (f"detect {MODEL} a.ppm --names /dev/zero", {}, "limit of 64 MiB"),
        (MAP, {"m.data": "names=m.names\nvalid=/dev/zero"}, "limit of 64 MiB"),
        (MAP, {"a.txt": sparse((64 << 20) + 1)}, "limit of 64 MiB"),
        cfg("#\n" * 2_000_001, "limit of 2000000"),
    ],
    "A text for a character RNN": [
        ("rnn train r.cfg -file x.txt", {"x.txt": sparse(GIB + 1)}, "limit of 1024 MiB"),
        ("rnn train r.cfg -file /dev/zero", {}, "limit of 1024 MiB"),
        ("rnn valid r.cfg r.weights -seed \1 < /dev/zero", {}, "limit of 1024 MiB"),
    ],
    "A line": [
        cfg("#" * (2**20 + 1), "limit of 1 MiB"),
        (f"detect {MODEL} < /dev/zero", {}, "limit of 1 MiB"),
    ],
    "Layers in a cfg": [cfg(NET + "[empty]\n" * 10_001, "limit of 10000")],
    "Keys in a section": [cfg(NET + "".join(f"k{i}=1\n" for i in range(998)), "limit of 1000")],
    "Entries in a list": [cfg(NET + "[empty]\n[route]\nlayers=" + "0," * 100_001, "of 100000")],
    "A size or count in a cfg": [
        cfg(NET + "[conv]\nfilters=16777217", "limit of 16777216"),
        ("info m.cfg --size 16777217x1", {}, "16777216"),
    ],
    "A window's size, stride, dilation or padding": [
        cfg(f"{NET}[conv]\nsize=3\n{key}=16385".replace("size=3\nsize", "size"), "limit of 16384")
        for key in ["size", "stride", "dilation", "padding"]
    ],
    "How far a convolution reaches past its input": [
        cfg(f"{NET}[conv]\n{keys}", "257 pixels past the input, over the limit of 256")
        for keys in ["size=3\npad=1\ndilation=257", "size=515\npad=1", "padding=257\nstride=99"]
    ],
    "Time steps of a recurrent layer": [
        cfg(RNN.format("time_steps=10001"), "limit of 10000"),
        ("trace r.cfg --steps 10001", {}, "1 to 10000 time steps"),
    ],
    "Operations in a network": [
        cfg(
            "[net]\nwidth=1\nheight=1\nchannels=6000\n" + "[yolo]\nclasses=1\nnum=1000\n" * 99, OPS
        ),
        cfg("[net]\ninputs=16777216\n[softmax]\ngroups=16777216", OPS),
        cfg(NET + "[avgpool]\n" + ("[route]\nlayers=" + "0," * 100_000 + "\n") * 11, OPS),
        cfg("[net]\nwidth=16777216\nheight=1\nchannels=1\n[conv]\nfilters=4\ncoordconv=1", OPS),
        cfg(
            "[net]\nwidth=16384\nheight=16384\nchannels=6\n[detection]\ncoords=4\nside=16384\n"
            "softmax=1",
            OPS,
        ),
        (
            "rnn train x.cfg -file a.txt -tokenized",
            {
                "x.cfg": RNN.format("time_steps=10000" + "\n[lstm]\noutput=2" * 100),
                "a.txt": "0 1 " * 10_000,
            },
            OPS,
        ),
    ],
    "Anchors in a head": [
        cfg(CFG + "num=1001", "limit of 1000"),
        cfg(CFG + "mask=" + "0," * 1001, "limit of 1000"),
        ("detector calc_anchors m.data -num_of_clusters 1001 -width 8 -height 8", {}, "of 1000"),
    ],
    "Classes": [
        (
            "classify x.cfg x.weights a.ppm",
            {"x.cfg": "[net]\nwidth=2049\nheight=2048\nchannels=1\n[softmax]", "x.weights": HEADER},
            "limit of 4194304",
        )
    ],
    "Elements in a tensor": [
        cfg("[net]\nwidth=65536\nheight=32768\nchannels=1\n[empty]", "limit of 2147483647"),
        cfg(NET + "[upsample]\nstride=16384\n" * 4, "limit of 2147483647"),
        cfg(NET + "[connected]\noutput=16777216", "limit of 2147483647"),
        ("info m.cfg --size 16777216", {}, "limit of 2147483647"),
    ],
    "An image": [
        (f"detect {MODEL} x.jpg", {"x.jpg": sparse(GIB + 1, b"\xff\xd8\xff")}, "of 1024 MiB"),
        (f"detect {MODEL} /dev/zero", {}, "limit of 1024 MiB"),
        (f"detect {MODEL} x.ppm", {"x.ppm": "P6 16385 16384 255\n"}, "limit of 268435456"),
        huge(b"BM" + bytes(12) + b"\x28\0\0\0", "<2i"),
        huge(b"BM" + bytes(12) + b"\x0c\0\0\0", "<2H"),
        huge(b"\xff\x4f\xff\x51\0\x29\0\0", ">2I"),
        *[(f"detect {MODEL} x.tif", {"x.tif": tiff(*kind)}, "16385x16384, more") for kind in TIFFS],
    ],
    "Scans in a progressive JPEG": [(f"detect {MODEL} x.jpg", {"x.jpg": many_scans}, "of 500")],
    "Boxes in a label file": [(MAP, {"a.txt": "0 .5 .5 .1 .1\n" * 100_001}, "limit of 100000")],
    "A file of COCO annotations": [
        (f"{MAP} --coco --annotations x.json", {"x.json": sparse(GIB + 1)}, "limit of 1024 MiB"),
        (f"{MAP} --coco --annotations /dev/zero", {}, "limit of 1024 MiB"),
    ],
    "Recall points of an average precision": [(f"{MAP} -points 10001", {}, "limit of 10000")],
    "A side of an image that is written": [
        (f"detect {MODEL} x.pgm", {"x.pgm": b"P5 65501 1 255\n" + bytes(65501)}, "65500")
    ],
    "An ONNX file, its external data, and a weights file that is exported": [
        ("info x.onnx", {"x.onnx": sparse(2 * GIB)}, "limit of"),
        (f"export {MODEL} --output x.onnx", {"m.weights": sparse(2 * GIB, HEADER)}, "of 2 GiB"),
    ],
    "GPUs in `-gpus`": [
        (f"{MAP} -gpus {','.join(map(str, range(17)))}", {}, "up to 16"),
    ],
    "For `gloam init`, a `data.yaml`": [
        ("init . --output out", {"data.yaml": "#" * (1 << 20) + "\n"}, "limit of 1 MiB"),
        (
            "init . --output out",
            {"data.yaml": f"a: &a [{'x' * 100_000}]\nnames: [{'*a,' * 1000}]\n"},
            "aliases expand past the limit of 64 MiB",
        ),
    ],
    "For `gloam init`, a Pascal VOC file": [
        (
            "init . --layout voc --output out",
            {"a.xml": "<annotation>" + " " * (16 << 20)},
            "limit of 16 MiB",
        )
    ],
    "Threads": [(f"detect {MODEL} a.ppm --threads 1025", {}, "limit of 1024")],
    "Memory for weights and tensors": [
        (
            "classify x.cfg x.weights a.ppm",
            {
                "x.cfg": NET + "[upsample]\nstride=3000\n[maxpool]\nsize=2\n[avgpool]",
                "x.weights": HEADER,
            },
            r"needs [\d.]+ GB of memory, but the limit is the",
        )
    ],
}
CASES = [
    pytest.param(*case, id=f"{row}, {number}")
    for row, cases in PAST.items()
    for number, case in enumerate(cases)
]


@pytest.fixture(scope="module")
def cap():
    """AddressSanitizer cannot start under a limit on address space."""
    if IS_SANITIZED:
        return None
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))


def write(files):
    for name, content in files.items():
        if callable(content):
            content(Path(name))
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_every_row_of_the_table_has_a_case():
    _, table = (ROOT / "docs/files.md").read_text().split("\n## Limits\n")
    rows = re.findall(r"^\| (.*?) \|", table, re.MULTILINE)
    assert rows == ["What", *PAST]


@pytest.mark.parametrize(("command", "files", "message"), CASES)
@pytest.mark.usefixtures("model")
def test_input_past_a_limit_is_refused(gloam, cap, command, files, message):
    if not cap and ("of memory" in message or ("1024 MiB" in message and "/dev/" in command)):
        pytest.skip("this case is about the cap on memory")
    write({"m.data": "names=m.names\ntrain=list.txt\nvalid=list.txt", "list.txt": "a.ppm"})
    write({"a.txt": "0 .5 .5 .1 .1", "r.cfg": RNN.format(""), "r.weights": HEADER + bytes(72)})
    write(files)
    words, _, source = command.partition(" < ")
    with Path(source or os.devnull).open("rb") as stdin:
        status = 2 if re.search("calc_anchors|-points|-gpus", command) else 1
        done = gloam(*words.split(" "), status=status, stdin=stdin, preexec_fn=cap)
    assert re.search(message, done.stderr), done.stderr


def test_a_pipe_that_never_ends_is_refused(gloam, cap):
    with subprocess.Popen(["yes", "[empty]"], stdout=subprocess.PIPE) as endless:
        done = gloam("info", "/dev/stdin", status=1, stdin=endless.stdout, preexec_fn=cap)
    assert "limit of 64 MiB" in done.stderr
