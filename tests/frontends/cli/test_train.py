"""`gloam train`, on drawn rectangles and with tiny models."""

import json
import re
import signal
import struct
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import layouts
import numpy as np
import pytest
from program import BINARY, run
from test_ranks import launch, mpirun, needs_mpi

COLOURS = {"red": (220, 40, 40), "green": (40, 220, 40), "blue": (40, 40, 220)}
BODY = "[net] width=64 height=64 channels=3" + 3 * (
    " [convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky"
)
BODY += " [convolutional] filters=16 size=3 pad=1 batch_normalize=1 activation=leaky"
LINEAR = " [convolutional] activation=linear filters="
ENDS = {
    "yolo": f"{LINEAR}8 [yolo] classes=3 anchors=20,20",
    "free": f"{LINEAR}19 [anchor_free] classes=3 bins=4",
    "sorter": f"{LINEAR}3 [avgpool] [softmax]",
}
BRIEFLY = ("--iterations", "3")


def photos(names, count=20, seed=0, side=64, sizes=(16, 28)):
    random = np.random.default_rng(seed)
    for index in range(count):
        pixels = random.integers(90, 150, (side, side, 3), np.uint8)
        width, height = map(int, random.integers(*sizes, 2))
        left, top = (int(random.integers(side - size)) for size in (width, height))
        class_id = index % len(names)
        pixels[top : top + height, left : left + width] = COLOURS[names[class_id]]
        content = f"P6 {side} {side} 255\n".encode() + pixels.tobytes()
        boxes = [(class_id, left, top, left + width, top + height)]
        part = "val" if index >= 0.7 * count else "train"
        yield layouts.Photo(f"{seed}-{index}.ppm", content, side, side, part, boxes)


def write_set(folder, names=("red", "green"), layout=layouts.ultralytics, **options):
    layout(Path(folder), list(photos(names, **options)), names)


def write_model(name, end):
    """Its weights are random, and its classes are blue, green and grey."""
    Path(f"{name}.cfg").write_text("\n".join((BODY + end).split()))
    Path(f"{name}.names").write_text("blue\ngreen\ngrey\n")
    random = np.random.default_rng(0)
    arrays = []
    for channels, filters in (3, 8), (8, 8), (8, 8), (8, 16):
        arrays += [np.full(filters, value) for value in (0, 1, 0, 1)]
        arrays.append(random.normal(0, (4.5 * channels) ** -0.5, filters * channels * 9))
    arrays.append(random.normal(0, 0.1, 17 * int(re.search(r"filters=(\d+)", end)[1])))
    header = struct.pack("<3iq", 0, 2, 5, 0)
    Path(f"{name}.weights").write_bytes(header + np.concatenate(arrays).astype("f").tobytes())


@pytest.fixture
def train(gloam):
    for name, end in ENDS.items():
        write_model(name, end)
    write_set("shapes")

    def start(*words, model="free.weights", **options):
        flags = ["--model", model] if model else []
        return gloam("train", *words, *flags, "--threads", "1", **options)

    return start


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def final(project="shapes-project"):
    (weights,) = Path(project, "backup").glob("*_final.weights")
    return weights.read_bytes()


def names_of(project):
    return next(Path(project).glob("*.names")).read_text().split()


def listed(project, part):
    (text,) = Path(project).glob(f"*_{part}.txt")
    return {Path(project, line).resolve() for line in text.read_text().splitlines()}


def scores(gloam, project, *data):
    return json.loads(gloam("val", project, *data, "--json").stdout)


@pytest.mark.parametrize("model", ["free", "yolo"])
def test_one_command_makes_a_detector_and_changes_no_image_or_label(train, gloam, model):
    write_set("many", count=100)
    before = contents("many")
    done = train("many", "--iterations", "1200", "--size", "64", model=f"{model}.weights")
    assert contents("many") == before
    found = scores(gloam, "many-project")
    assert found["map50"] > 0.9
    assert f"mAP@0.5:0.95 {found['map50_95']:.3f}, mAP@0.5 {found['map50']:.3f}" in done.stdout
    assert "red" in Path("many-project/report/index.html").read_text()
    assert done.stdout.splitlines()[-1].strip() == "gloam detect many-project photo.jpg"
    assert "green" in gloam("detect", "many-project", "many/images/val/0-99.ppm").stdout
    assert "warning" not in done.stderr


def test_and_a_classifier(train, gloam):
    for photo in photos(("red", "blue"), 60):
        layouts.write(Path("pets", ("red", "blue")[photo.boxes[0][0]], photo.name), photo.content)
    done = train("pets", "--epochs", "40", model="sorter.weights")
    assert "top-1 1.000" in done.stdout
    assert done.stdout.splitlines()[-1].strip() == "gloam classify pets-project photo.jpg"
    assert "blue" in gloam("classify", "pets-project", "pets/blue/0-1.ppm", "--top", "1").stdout
    assert "warning" not in gloam("val", "pets-project").stderr
    train("pets", *BRIEFLY, "--size", "16", model="sorter.weights")
    assert "--size 64x64" in train("pets", "--epochs", "1", model="sorter.weights").stdout
    assert "this is a detector" in train("pets", status=1).stderr
    assert "cannot train together" in train("pets", "shapes", status=1).stderr


def test_one_of_darknets_models_stays_one_that_opencv_runs(train, gloam, data):
    flags = "--iterations", "80", "--size", "64"
    train("shapes", *flags, model=data / "models/yolo-fastest-1.1")
    files = "shapes-project/shapes.cfg", "shapes-project/backup/shapes_final.weights"
    image = "shapes/images/val/0-19.ppm"
    best = json.loads(gloam("detect", *files, image, "--json", "--conf", "0.02").stdout)[0][
        "objects"
    ][0]
    lines = run(BINARY.with_name("opencv_detect"), *files, "0.02", image).stdout.splitlines()
    theirs = max(([float(word) for word in line.split()] for line in lines), key=lambda row: row[2])
    ours = [0, best["class_id"], best["score"], *best["box"].values()]
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)  # their batch norms add another epsilon


def test_the_default_models_are_fetched(train, mirror):  # noqa: ARG001
    assert "from yolox-nano" in train("shapes", *BRIEFLY, "--size", "64", model=None).stdout


def test_a_time_settles_on_flags_that_repeat_the_run(train):
    done = train("shapes", "--time", "4s", status=None)
    if "too short" in done.stderr:
        pytest.skip("the machine is too busy")
    flags = re.search(r"--iterations .*", done.stdout)[0].split()
    train("shapes", *flags, "--output", "again")
    assert final("again") == final()


def test_epochs_batch_and_size_need_no_editing(train):
    done = train("shapes", "--epochs", "3", "--batch", "6", "--size", "96x64")
    assert "3.0 epochs: --iterations 7 --batch 6 --size 96x64" in done.stdout
    assert struct.unpack_from("<q", final(), 12) == (42,)


def test_the_same_command_resumes_exactly(train):
    words = ["shapes", "--iterations", "600", "--size", "64"]
    command = [BINARY, "train", *words, "--model", "free.weights", "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as first:
        next(line for line in first.stderr if line.startswith(b"Iteration"))
        first.send_signal(signal.SIGSTOP)
        assert "another run is training" in train(*words, status=1).stderr
        first.send_signal(signal.SIGINT)
        first.send_signal(signal.SIGCONT)
        assert b"The same command again resumes" in first.stderr.read()
    assert "Resuming after iteration" in train(*words, "--batch", "8", "--seed", "0").stderr
    train(*words, "--output", "whole")
    assert final() == final("whole")

    stamp = Path("shapes-project/backup/shapes_final.weights").stat().st_mtime_ns
    for again in train(*words), train("shapes-project", model=None):
        assert "trained already" in again.stderr
        assert "Score" in again.stdout
    assert Path("shapes-project/backup/shapes_final.weights").stat().st_mtime_ns == stamp


def test_another_length_starts_anew_and_keeps_the_earlier_run(train):
    train("shapes", *BRIEFLY)
    earlier = final()
    done = train("shapes-project", "--iterations", "5", model=None)
    assert "backup/earlier-run-1/shapes.cfg" in done.stderr
    assert struct.unpack_from("<q", final(), 12) == (40,)
    assert earlier in contents("shapes-project/backup/earlier-run-1").values()

    earlier = final()
    assert "Training with --seed 7" in train("shapes", "--seed", "7").stderr
    assert final()[:20] == earlier[:20]
    assert final() != earlier


def test_a_kill_during_the_timing_leaves_the_run_as_it_was(train):
    train("shapes", *BRIEFLY)
    with subprocess.Popen([BINARY, "train", "shapes-project", "--time", "2h"]) as timing:
        while timing.poll() is None and not Path("shapes-project/.trial.cfg").exists():
            time.sleep(0.01)
        timing.kill()
    assert "trained already" in train("shapes", *BRIEFLY).stderr


@pytest.mark.parametrize("flags", [("--size", "3x100000000"), ("--time", "0.001s")])
def test_a_plan_that_fails_leaves_the_project_as_it_was(train, flags):
    train("shapes", *BRIEFLY)
    before = contents("shapes-project")
    assert train("shapes", *flags, status=None).returncode != 0
    assert contents("shapes-project") == before


def test_other_labels_or_another_model_get_a_project_of_their_own(train):
    train("shapes", *BRIEFLY)
    before = contents("shapes-project")
    assert "shapes-project-2" in train("shapes", *BRIEFLY, model="yolo.weights").stdout
    Path("shapes/labels/train/0-0.txt").write_text("1 .5 .5 .2 .2\n")
    assert "shapes-project-3" in train("shapes", *BRIEFLY).stdout
    assert "trained already" in train("shapes", *BRIEFLY).stderr
    refused = train("shapes", *BRIEFLY, "--output", "shapes-project", status=1)
    assert "made from other images" in refused.stderr
    assert contents("shapes-project") == before


def test_from_within_the_data_the_project_goes_beside_it(train):
    before = contents("shapes")
    train("..", *BRIEFLY, model="../../free.weights", cwd="shapes/images")
    train("mine.yaml", *BRIEFLY, model="../yolo.weights", cwd="shapes")
    assert contents("shapes") == before
    assert len(list(Path().glob("*-project*/backup/*_final.weights"))) == 2


def test_a_project_of_init_trains_by_its_own_cfg(train, gloam):
    gloam("init", "shapes", "--from", "yolo.weights")
    for count in "2", "10":
        train("shapes-project", "--iterations", count, model=None)
    cfg = Path("shapes-project/shapes.cfg").read_text().split()
    assert {"max_batches=10", "burn_in=1", "steps=8,9", "batch=16", "width=64"} <= set(cfg)
    assert "adam=1" not in cfg


def test_a_second_round_keeps_the_numbers_the_head_and_the_split(train, gloam):
    write_set("old", ("red", "green"), layouts.labelimg_yolo, count=100)
    write_set("new", ("blue", "red"), layouts.labelimg_voc, count=60, seed=1)
    train("old", "--iterations", "1200", "--size", "64")
    write_set("old", ("red", "green"), layouts.labelimg_yolo, count=10, seed=2)
    train("new", "old", "--iterations", "1200", "--size", "64", model="old-project")
    assert names_of("new-project") == ["red", "green", "blue"]
    assert listed("old-project", "train") < listed("new-project", "train")
    assert listed("old-project", "valid") < listed("new-project", "valid")
    assert min(one["map50"] for one in scores(gloam, "new-project")["classes"]) > 0.85

    def boxes(*model):
        found = json.loads(gloam("detect", *model, "old/0-1.ppm", "--json").stdout)
        return np.hstack([[one["class_id"], one["score"]] for one in found[0]["objects"]])

    start = next(Path("new-project").glob("*.conv.*"))
    assert boxes("new-project/new.cfg", start) == pytest.approx(boxes("old-project"), abs=1e-3)


def test_a_second_round_warns_of_the_classes_that_it_will_forget(train):
    train("shapes", *BRIEFLY)
    write_set("new", ("blue", "green"), layouts.coco, seed=1)
    done = train("new", *BRIEFLY, model="shapes-project")
    assert re.search("such as 'red', so it will forget them; give the earlier images", done.stderr)
    assert names_of("new-project") == ["red", "green", "blue"]
    train("shapes-project", "new", "shapes", *BRIEFLY, model="shapes-project")
    assert len(listed("shapes-project-2", "train")) == 28


def test_folders_that_share_images_share_their_labels_and_their_split(train):
    drawn = list(photos(("red", "green")))
    layouts.labelimg_yolo(Path("a"), drawn, ["red", "green"])
    hats = [replace(one, name=f"copy{one.name}", boxes=[(0, 1, 1, 30, 9)]) for one in drawn[:12]]
    layouts.labelimg_voc(Path("hats"), hats, ["hat"])
    assert "20 images, 32 boxes, 3 classes" in train("a", "hats", *BRIEFLY).stdout

    layouts.labelimg_voc(Path("mended"), hats[:1], ["red"])
    done = train("a", "mended", *BRIEFLY, "--output", "p")
    assert "20 images, 20 boxes" in done.stdout
    assert "mended: taking this data set's labels for 1 image" in done.stderr

    layouts.labelimg_yolo(
        Path("all"), [*photos(("red", "green"), seed=3), *drawn], ["red", "green"]
    )
    train("all", *BRIEFLY, model="p")
    for part in "train", "valid":
        assert {path.name for path in listed("p", part)} < {
            path.name for path in listed("all-project", part)
        }


def test_a_second_round_may_name_classes_that_were_numbers(train):
    write_set("plain", layout=layouts.labelimg_yolo)
    Path("plain/classes.txt").unlink()
    train("plain", *BRIEFLY)
    Path("plain/classes.txt").write_text("red\ngreen\n")
    train("plain", *BRIEFLY, model="plain-project")
    assert names_of("plain-project-2") == ["red", "green"]


def test_small_objects_are_learnt_from_crops(train, gloam):
    write_set("far", count=30, side=640, sizes=(14, 20))
    done = train("far", "--iterations", "2")
    assert re.search(r"on crops of \d{3}x\d{3}: .* --size 6\d\dx6\d\d", done.stdout)
    assert "crops" not in train("shapes", *BRIEFLY).stdout
    assert "warning" not in gloam("check", "far-project").stderr


def test_what_is_too_little_says_what_to_do(train):
    write_set("one", layout=layouts.labelimg_yolo, count=1)
    assert re.search("too few .* label more, or give --valid 0", train("one", status=1).stderr)
    assert not Path("one-project").exists()
    assert "Score" not in train("one", *BRIEFLY, "--valid", "0").stdout

    hurried = train("shapes", "--time", "0.01s", status=1)
    assert re.search(r"too short for one pass over the 14 .* give --time \d+s", hurried.stderr)
    assert "Made" not in train("shapes", *BRIEFLY).stdout

    layouts.labelimg_yolo(Path("gap"), list(photos(["red"])), ["red", "blue"])
    assert re.search("'blue', are in no image.* label some", train("gap", *BRIEFLY).stderr)
    for labels in Path("shapes/labels/train").iterdir():
        labels.write_text("0" + labels.read_text()[1:])
    assert "(green) has no box here" in train("shapes", *BRIEFLY).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give a folder"),
        ("shapes --time 5", "with its unit"),
        ("shapes --time soon", "with its unit"),
        ("shapes --time 1m --epochs 2", "--time"),
        ("shapes --batch 0", "--batch"),
        ("data=shapes epochs=3 imgsz=64", "--threads 1 shapes --epochs 3 --imgsz 64`"),
    ],
)
def test_a_wrong_line_makes_nothing(train, words, message):
    assert message in train(*words.split(), status=2).stderr
    assert not Path("shapes-project").exists()


def floats(project):
    return np.frombuffer(final(project), "f", offset=20)


def test_on_the_gpus_code(train):
    words = ["shapes", "--iterations", "1", "--size", "64"]
    losses = [
        float(re.search(r"loss ([\d.]+)", train(*words, "--backend", on, "--output", on).stderr)[1])
        for on in ("cpu", "cuda-host")
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert np.median(np.abs(floats("cpu") - floats("cuda-host"))) < 1e-6


@needs_mpi
def test_under_mpirun(train):  # noqa: ARG001
    command = mpirun(2, "train", "shapes", "--model", "free.weights", "--threads", "1")
    done = launch([*command, "--iterations", "20"])
    assert "2 ranks share the 2 subdivisions" in done.stderr
    assert done.stdout.count("Score") == 1
    assert "trained already" in launch([*command, "--iterations", "20"]).stderr
    started = time.time()
    assert launch([*command, "--time", "0.01s"], status=1).stderr.count("too short") == 1
    assert Path("shapes-project/backup/shapes_final.weights").stat().st_mtime < started
