"""Runs every example of the README and the guides, in order, among the files that they speak of.

Models come from a local mirror, and trainings are cut to a few iterations.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image
from program import BINARY, IS_SANITIZED, ROOT, run

README = (ROOT / "README.md").read_text()
GUIDE_TABLE = README[README.index("| Guide |") : README.index("| Reference |")]
PAGES = ["README.md", *re.findall(r"\((docs/\w+\.md)\)", GUIDE_TABLE)]
# Where `scripts/install-deps test` puts onnxruntime.
ONNX_PACKAGES = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gloam/onnxruntime"
)

# These build or install gloam. scripts/check-packages and scripts/check-wheel run them.
INSTALLING = re.compile(r"(sudo|cmake|cpack|pip|git|scripts/|c\+\+|cc|cd gloam$)(?!\w*\.)")
# What stands in for hardware, for a reader's patience, and for their own folders.
STAND_INS = {
    "--backend cuda": "--backend cuda-host",
    "-gpus 0,1": "-gpus 0,1 --backend cpu",
    "--host node1,node2": "--allow-run-as-root --oversubscribe -n 2",
    'srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK"': "env",
    "--time 5m": "--iterations 2 --size 64",
    "--time 1m": "--iterations 2",
    "$PWD/build": str(BINARY.parent),
    "~/gloam/build": str(BINARY.parent),
    "~/darknet": "darknet",
}

DETECTOR = """[net] width=32 height=32 channels=3 batch=2 subdivisions=2 max_batches=2
[convolutional] filters=4 size=8 stride=8 [convolutional] filters=6 activation=linear
[yolo] classes=1 anchors=16,16"""
CLASSIFIER = """[net] width=8 height=8 channels=3 batch=2 max_batches=2
[convolutional] filters=2 [avgpool] [softmax]"""
RNN = """[net] inputs=256 batch=2 time_steps=4 max_batches=2
[gru] output=4 [connected] output=256 activation=linear [softmax]"""


def examples(page, language):
    """A block without a language is for the shell, and so are the $ lines of a console's."""
    blocks = re.findall(
        r"^```(\w*)\n((?:.*\n)*?)```|(?<=\n\n)((?: {4}.*\n)+)",
        (ROOT / page).read_text(),
        re.MULTILINE,
    )
    for stated, fenced, indented in blocks:
        assert stated in {"", "sh", "console", "python", "cpp", "cmake", "json", "text"}
        if stated == "console" and language == "sh":
            yield "\n".join(re.findall(r"^\$ (.*)", fenced, re.MULTILINE))
        elif (stated or "sh") == language:
            yield fenced or indented


def pages_with(language):
    return [page for page in PAGES if list(examples(page, language))]


def write_images(data):
    Path("photos").mkdir()
    for name in ("dog.jpg", "person.jpg"):
        shutil.copy(data / "images" / name, name)
        shutil.copy(name, "photos")
    for name in ("photo.jpg", "new.jpg"):
        shutil.copy("dog.jpg", name)
    cut = ["-i", data / "video/car-detection.mp4", "-frames:v", "3", "-s", "192x108", "cars.mp4"]
    run("ffmpeg", *cut)


def write_data_sets(data):
    sources = sorted((data / "datasets/raccoon/img").glob("*.jpg"))[:10]
    for folder in ("raccoon", "pets/cat", "pets/dog"):
        Path(folder).mkdir(parents=True)
    for index, source in enumerate(sources):
        small = Image.open(source).convert("RGB").resize((96, 96))
        small.save(f"raccoon/{index}.jpg")
        small.save(f"pets/{'cat' if index % 2 else 'dog'}/{index}.jpg")
        shutil.copy(source.with_suffix(".txt"), f"raccoon/{index}.txt")
    Path("raccoon/classes.txt").write_text("raccoon\n")

    for name, cfg, classes, images in [
        ("obj", DETECTOR, ["raccoon"], sorted(Path("raccoon").glob("*.jpg"))),
        (
            "pets",
            CLASSIFIER,
            ["cat", "dog"],
            sorted(Path("pets").glob("*/*"), key=lambda p: p.name),
        ),
    ]:
        prefix = "" if name == "obj" else "pets_"
        Path(f"{name}.cfg").write_text("\n".join(cfg.split()))
        Path(f"{name}.names").write_text("\n".join(classes))
        Path(f"{prefix}train.txt").write_text("".join(f"{path}\n" for path in images[:8]))
        Path(f"{prefix}valid.txt").write_text("".join(f"{path}\n" for path in images[8:]))
        keys = f"train={prefix}train.txt valid={prefix}valid.txt classes={len(classes)}"
        keys += f" names={name}.names" + f" labels={name}.names" * (name == "pets")
        Path(f"{name}.data").write_text("\n".join(keys.split()))


def label_photos():
    """For the pages that train on photos/. In the others, it has no labels."""
    shutil.move("photos", "unlabelled")
    for folder in ("photos", "more"):
        shutil.copytree("raccoon", folder)
    Path("more/classes.txt").write_text("bandit\n")


def write_models():
    Path("rnn.cfg").write_text("\n".join(RNN.split()))
    run(BINARY, "rnn", "train", "rnn.cfg", "-file", "train.txt", "--backup", "rnn", "--seed", "1")
    shutil.copy("rnn/rnn_final.weights", "rnn.weights")
    run(BINARY, "detector", "train", "obj.data", "obj.cfg", "--seed", "1")
    shutil.copy("backup/obj_final.weights", "backup/obj_best.weights")
    run(BINARY, "partial", "obj.cfg", "backup/obj_best.weights", "obj.conv.29", "1")


@pytest.fixture(autouse=True)
def _readers_folder(tmp_path, monkeypatch, data, mirror):  # noqa: ARG001
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv(
        "PATH", f"{BINARY.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    )
    monkeypatch.setenv("PYTHONPATH", f"{BINARY.parent / 'python'}:{ONNX_PACKAGES}")
    write_images(data)
    write_data_sets(data)
    write_models()
    Path("darknet").mkdir()
    Path("darknet.py").write_text("import ctypes; ctypes.CDLL('libdarknet.so').load_network")


def allow_iterations(count):
    for cfg in [Path("obj.cfg"), *Path().glob("*-project/*.cfg")]:
        text = cfg.read_text()
        for key, value in {"max_batches": count, "burn_in": 0, "batch": 2}.items():
            text = re.sub(rf"^{key} *=.*", f"{key}={value}", text, flags=re.MULTILINE)
        cfg.write_text(text)


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell(page):
    folder = Path.cwd()
    if "gloam train photos/" in (ROOT / page).read_text():
        label_photos()
    for number, example in enumerate(examples(page, "sh"), 1):
        script = example.replace("\\\n", "")
        for real, stand_in in STAND_INS.items():
            script = script.replace(real, stand_in)
        lines = [line for line in script.splitlines() if not INSTALLING.match(line.strip())]
        if IS_SANITIZED:
            lines = [line for line in lines if not re.search("python|mpirun", line)]
        script = "\n".join([*lines, "echo; pwd"])
        done = run("bash", "-euo", "pipefail", "-c", script, cwd=folder, errors="replace")
        folder = Path(done.stdout.splitlines()[-1])
        allow_iterations(2 + number)  # so that an example that resumes has work left


@pytest.mark.skipif(IS_SANITIZED, reason="Python's package is not built under the sanitizers")
@pytest.mark.parametrize("page", pages_with("python"))
def test_python(page):
    if page == "docs/onnx.md":
        test_shell(page)  # It exports the model.
    run(sys.executable, "-c", "\n".join(examples(page, "python")))


@pytest.mark.skipif(IS_SANITIZED, reason="the library would need the sanitizers' flags")
@pytest.mark.parametrize("page", pages_with("cpp"))
def test_cpp(page):
    """The blocks are statements, each of which sees those before it."""
    if page == "docs/onnx.md":
        test_shell(page)
    blocks = list(examples(page, "cpp"))
    text = "{\n".join(blocks) + "}" * (len(blocks) - 1)
    includes = re.findall(r"^#include.*", text, re.MULTILINE)
    body = re.sub(r"^#include.*", "", text, flags=re.MULTILINE)
    Path("main.cpp").write_text("\n".join([*includes, "int main() {", body, "}"]))
    flags = [f"-I{ROOT}/include", f"-L{BINARY.parent}", f"-Wl,-rpath,{BINARY.parent}", "-lgloam"]
    if "opencv2" in text:
        flags += ["-I/usr/include/opencv4"]
        flags += [f"-lopencv_{part}" for part in ("dnn", "imgcodecs", "core")]
    run("c++", "-std=c++20", "main.cpp", "-o", "main", *flags)
    run("./main")
