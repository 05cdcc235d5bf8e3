"""A model is one argument: which words of a line are the model, and which files they lead to."""

import json
import math
import re
import shlex
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from program import BINARY, run

DEFAULT = "yolo-fastest-1.1-xl"
SMALL = "yolo-fastest-1.1"

pytestmark = pytest.mark.usefixtures("model")


def write_weights(path, cat):
    """Weights for m.cfg that find a cat with this score, and nothing else."""
    biases = [0, 0, 0, 0, 40, math.log(cat / (1 - cat)), -40]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(struct.pack("<3iq28f", 0, 2, 5, 0, *biases, *[0] * 21))


def copy(source, path, extra=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(Path(source).read_bytes() + extra.encode())


def make_project(folder="p", **scores):
    """As Darknet leaves one: the cfg, the names and the .data file have names of their own."""
    copy("m.cfg", f"{folder}/net.cfg")
    Path(folder, "pets.txt").write_text("Felix\nRex\n")
    Path(folder, "obj.data").write_text("classes=2\nnames=pets.txt\nbackup=backup\n")
    for ending, score in scores.items():
        write_weights(f"{folder}/backup/net_{ending}.weights", score)


@pytest.fixture
def found(gloam):
    def detect(*words):
        (record,) = json.loads(gloam("detect", *words, "--json", "--no_pictures").stdout)
        return [(one["name"], round(one["score"], 2)) for one in record["objects"]]

    return detect


@pytest.mark.parametrize(
    "line",
    [
        "m.weights a.ppm",
        "m.cfg a.ppm",
        "a.ppm m.cfg",
        "a.ppm m.weights",
        "folder a.ppm",
        "a.ppm folder/",
        "--model folder a.ppm",
        "a.ppm --model=m.weights",
        "--weights m.weights a.ppm",
        "--model m.cfg m.weights a.ppm",
        "--model m.weights m.cfg a.ppm",
        "m.cfg m.weights a.ppm",
        "m.weights m.cfg a.ppm",
        "a.ppm m.weights m.cfg",
        "m.cfg a.ppm m.weights",
        "m.cfg other.bin a.ppm",
        "m.txt other.bin a.ppm",
        "folder m.weights a.ppm",
        r"folder\m.weights a.ppm",
    ],
)
def test_every_form_of_the_model_detects_alike(found, line):
    for name in "m.cfg", "m.weights", "m.names":
        copy(name, f"folder/{name}")
    copy("m.weights", "other.bin")
    copy("m.cfg", "m.txt")
    assert found(*line.split()) == [("dog", 0.75), ("cat", 0.5)]


def test_a_cfg_through_a_pipe_and_words_after_two_dashes(gloam):
    line = f"{shlex.quote(str(BINARY))} detect <(cat m.cfg) m.weights a.ppm"
    assert "dog: 75%" in run("bash", "-c", line).stdout
    copy("a.ppm", "-a.ppm")
    assert "dog: 75%" in gloam("detect", "--", "m.weights", "-a.ppm").stdout


@pytest.mark.parametrize("given", ["p", "p/net.cfg"])
def test_a_project_means_its_best_or_final_or_last_weights(gloam, found, given):
    scores = {"best": 0.9, "final": 0.8, "last": 0.7, "1000": 0.6}
    make_project(**scores)
    write_weights("p/backup/earlier-run-1/net_best.weights", 0.3)
    for ending, score in scores.items():
        assert found(given, "a.ppm") == [("Felix", score)]
        assert f"Using p/backup/net_{ending}.weights" in gloam("detect", given, "a.ppm").stderr
        Path(f"p/backup/net_{ending}.weights").unlink()
    assert "cd ./p && gloam detector train obj.data net.cfg" in (
        gloam("detect", given, "a.ppm", status=1).stderr
    )


def test_a_checkpoint_finds_its_cfg_and_names(found, monkeypatch):
    make_project(best=0.9, **{"1000": 0.6})
    assert found("p/backup/net_1000.weights", "a.ppm") == [("Felix", 0.6)]
    assert found("p", "p/backup/net_1000.weights", "a.ppm") == [("Felix", 0.6)]
    assert found("p/backup", "a.ppm") == [("Felix", 0.9)]
    assert found("p", "a.ppm", "--names", "m.names") == [("cat", 0.9)]
    Path("link.weights").symlink_to("p/backup/net_1000.weights")
    Path("m.cfg").unlink()
    assert found("link.weights", "a.ppm")[0][1] == 0.6
    monkeypatch.chdir("p/backup")
    assert found("net_best.weights", "../../a.ppm") == [("Felix", 0.9)]
    assert found("..", "../../a.ppm") == [("Felix", 0.9)]


def test_darknets_own_layout(found):
    copy("m.cfg", "darknet/cfg/net.cfg")
    copy("m.names", "darknet/data/obj.names")
    Path("darknet/data/obj.data").write_text("classes=2\nnames=data/obj.names\nbackup=backup/\n")
    Path("darknet/cfg/coco.data").write_text("classes=80\nnames=cfg/net.cfg\nbackup=backup/\n")
    write_weights("darknet/backup/net_last.weights", 0.7)
    for given in "darknet/cfg/net.cfg", "darknet/backup/net_last.weights", "darknet":
        assert found(given, "a.ppm") == [("cat", 0.7)]


def test_files_of_other_names_belong_together_only_if_they_fit(gloam, found):
    copy("m.cfg", "f/model.cfg")
    Path("f/grey.cfg").write_text(Path("m.cfg").read_text().replace("channels=3", "channels=1"))
    write_weights("f/best.weights", 0.9)
    for given in "f", "f/model.cfg", "f/best.weights":
        assert found(given, "a.ppm") == [("0", 0.9)]
    assert "no weights" in gloam("detect", "f/grey.cfg", "a.ppm", status=1).stderr
    copy("m.cfg", "f/twin.cfg")
    assert found("f/best.weights", "a.ppm") == [("0", 0.9)]


@pytest.mark.parametrize(
    ("cfgs", "weights", "given"),
    [
        (["f/a.cfg", "f/b.cfg"], ["f/best.weights"], "f/best.weights"),
        (["f/a.1.cfg", "f/a.2.cfg"], ["f/backup/a_best.weights"], "f/backup/a_best.weights"),
        (["f/a.cfg"], ["f/a.weights", "f/backup/a_best.weights"], "f/a.cfg"),
        (["f/a.cfg"], ["f/a_416.weights", "f/a_608.weights"], "f"),
        (["f/a.cfg", "f/b.cfg"], ["f/backup/a_best.weights", "f/backup/b_last.weights"], "f"),
        (["f/r_50.cfg", "f/r_101.cfg"], ["f/r_50.weights", "f/r_101.weights"], "f"),
    ],
)
def test_candidates_that_differ_are_listed(gloam, cfgs, weights, given):
    for index, path in enumerate(cfgs):
        copy("m.cfg", path, f"scale_x_y=1.{index}\n")
    for index, path in enumerate(weights):
        write_weights(path, 0.6 + index / 10)
    errors = gloam("detect", given, "a.ppm", status=1).stderr
    assert "several" in errors
    assert all(path in errors for path in (weights if len(weights) > 1 else cfgs))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("yolov4tiny a.ppm", "did you mean yolov4-tiny?"),
        ("a.ppm yolov4tiny", "did you mean yolov4-tiny?"),
        ("yolov4tiny m.weights a.ppm", "did you mean yolov4-tiny?"),
        ("--model yolov4tiny a.ppm", "did you mean yolov4-tiny?"),
        ("missing.weights a.ppm", "cannot open missing.weights"),
        ("m.cfg missing.bin a.ppm", "missing.bin"),
        ("m.wieghts a.ppm", "did you mean m.weights?"),
        ("m a.ppm", "did you mean m."),
        ("my-projcet/ a.ppm", "did you mean my-project?"),
        ("yolov4-tiny.weights a.ppm", "give only its name, yolov4-tiny"),
        ("cfg/yolov4-tiny.cfg yolov4-tiny.weights a.ppm", "give only its name, yolov4-tiny"),
        ("./yolov4-tiny a.ppm", "give only its name, yolov4-tiny"),
        ("yolov4-tiny/ a.ppm", "give only its name, yolov4-tiny"),
        ("model.zip a.ppm", "zip archive"),
        ("m.weights.state a.ppm", "give m.weights in its place"),
        ("yolov8n a.ppm", f"give {DEFAULT} in its place"),
        ("yolo11n.yaml a.ppm", f"give {DEFAULT} in its place"),
        ("yolo11n.pt a.ppm", f"give {DEFAULT} in its place"),
        ("best.pt a.ppm", f"give {DEFAULT} in its place"),
        ("yolov3-tiny.pt a.ppm", "give yolov3-tiny in its place"),
        ("other.onnx a.ppm", "cannot open other.onnx"),
        ("yolo11n.onnx a.ppm", "export it to ONNX"),
        ("yolox-nano.onnx a.ppm", "give only its name, yolox-nano"),
        ("m.pt a.ppm", "give m.weights in its place"),
        ("https://127.0.0.1:1/m.weights a.ppm", "download the model first"),
        ("tiny-darknet a.ppm", "use `gloam classify`"),
        ("absent.jpg", "cannot open absent.jpg"),
        (f"{SMALL} absent.jpg", "cannot open absent.jpg"),
        ("empty/", "empty"),
        ("my-project a.ppm", "no trained weights yet"),
        ("only-weights a.ppm", "no cfg for these weights"),
    ],
)
def test_a_mistake_gets_a_hint_and_starts_no_download(gloam, mirror, line, hint):
    make_project("my-project")
    write_weights("only-weights/x.weights", 0.9)
    Path("empty").mkdir()
    Path("best.pt").write_bytes(b"PK\x03\x04" + bytes(100))
    for name in "model.zip", "m.weights.state":
        shutil.copy("best.pt", name)
    done = gloam("detect", *line.split(), status=1)
    assert hint in done.stderr
    assert (done.stdout, mirror.fetched) == ("", [])


def test_without_a_model_the_default_is_taken_and_named(gloam, mirror, data):
    image = data / "images" / min(path.name for path in (data / "images").glob("*.jpg"))
    for command, name in ("detect", DEFAULT), ("classify", "tiny-darknet"):
        gloam(command, status=2)
        assert not any(file.startswith(name) for file in mirror.fetched)
        done = gloam(command, image, "--json")
        assert f"default model, {name}" in done.stderr
        assert done.stdout == gloam(command, name, image, "--json").stdout
        assert str(image) in gloam(command, "--json", stdin=f"{image}\n").stdout


@pytest.mark.usefixtures("mirror")
def test_a_folder_of_photos_is_not_a_model(gloam, photo):
    for folder, extras in {"photos": [], "set": ["m.cfg"], "labelled": ["m.cfg", "m.data"]}.items():
        photo(f"{folder}/a.ppm")
        for name in extras:
            shutil.copy(name, folder)
        done = gloam("detect", folder, "--json", "--no_pictures")
        assert "default model" in done.stderr
        assert json.loads(done.stdout)[0]["image"] == f"{folder}/a.ppm"
    errors = gloam("detect", "labelled", "a.ppm", status=1).stderr
    assert "labelled/a.ppm" in gloam(*errors.rpartition("write: gloam ")[2].split()).stdout


@pytest.mark.usefixtures("mirror")
def test_the_default_model_takes_any_source(gloam):
    shutil.copy("a.ppm", "nameless")
    Path("videos").mkdir()
    run("ffmpeg", "-i", "a.ppm", "videos/a.mp4")
    for source in "nameless", "videos/a.mp4", "videos":
        assert source in gloam("detect", source, "--json", "--no_pictures").stdout


def test_init_starts_from_a_name(gloam, mirror, photo):
    gloam("init", "absent", "--from", SMALL, status=1)
    assert mirror.fetched == []
    Path(photo("set/a.ppm")).with_suffix(".txt").write_text("0 0.5 0.5 0.5 0.5\n")
    assert "from the backbone" in gloam("init", "--from", SMALL, "set").stdout


def test_a_folder_with_the_name_of_a_published_model(gloam, mirror, photo, found):
    photo(f"{SMALL}/b.ppm")
    errors = gloam("detect", SMALL, status=2).stderr
    assert mirror.fetched == []
    for_images, for_model = re.findall("`gloam (.*?)`", errors)
    assert "b.ppm" in gloam(*for_images.split()).stdout
    assert "a.ppm" in gloam(*for_model.split(), stdin="a.ppm\n").stdout
    done = gloam("detect", SMALL, "a.ppm")
    assert f"write ./{SMALL}" in done.stderr
    assert "b.ppm" not in done.stdout

    make_project("yolov4-tiny", best=0.9)
    assert found("yolov4-tiny", "a.ppm") == [("Felix", 0.9)]


def test_a_project_that_also_holds_images(gloam, photo, found):
    make_project(best=0.9)
    photo("p/chart.png")
    assert "Felix: 90%" in gloam("detect", "p", stdin="a.ppm\n").stdout
    Path("p/chart.png").rename("p/b.ppm")
    assert found("p", "a.ppm") == [("Felix", 0.9)]
    on_images, on_stdin = re.findall("`gloam (.*?)`", gloam("detect", "p", status=2).stderr)
    assert "p/b.ppm" in gloam(*on_images.split()).stdout
    assert "Felix: 90%" in gloam(*on_stdin.split(), stdin="a.ppm\n").stdout
    assert found("p", "m.cfg", "m.weights") == [("dog", 0.75), ("cat", 0.5)]
    Path("p/b.ppm").unlink()
    photo("p/images/b.ppm")
    assert "both a model and images" in gloam("detect", "p", status=2).stderr
    assert "Felix: 90%" in gloam("detect", "p", stdin="a.ppm\n").stdout


def test_a_name_fetches_only_what_is_needed(gloam, mirror, data):
    assert json.loads(gloam("info", "yolov4-tiny", "--json").stdout)["input"]["width"] == 416
    assert mirror.fetched == ["yolov4-tiny.cfg"]
    copy(data / "models" / SMALL / f"{SMALL}.weights", f"alone/{SMALL}.weights")
    errors = gloam("detect", f"alone/{SMALL}.weights", "a.ppm", status=1).stderr
    assert f"give the name {SMALL} before them" in errors
    gloam("detect", SMALL, f"alone/{SMALL}.weights", "a.ppm")
    assert f"{SMALL}.weights" not in mirror.fetched
    assert "0 errors" in gloam("check", SMALL).stdout


@pytest.mark.parametrize(
    "line",
    [
        "info {} --json",
        "trace {} a.ppm",
        "gradcheck {}",
        "compare {}",
        "visualize {} --filters 1 --output out.png",
        "export {} --output out.onnx",
        "forward {} --input x.npy --output out",
        "step {} --input x.npy --truth t.npy --output out.weights",
    ],
)
def test_each_command_takes_each_form(gloam, line):
    write_weights("f/m.weights", 0.9)
    Path("f/m.cfg").write_text(Path("m.cfg").read_text().replace("[net]", "[net]\nbatch=1"))
    np.save("x.npy", np.ones((1, 3, 8, 8), np.float32))
    np.save("t.npy", np.float32([[[0.5, 0.5, 0.5, 0.25, 0]]]))

    def results(model):
        printed = gloam(*line.format(model).split()).stdout
        written = [*Path().glob("out.*"), *Path().glob("out/*")]
        contents = [path.read_bytes() for path in written]
        for path in written:
            path.unlink()
        return printed, contents

    expected = results("f/m.cfg f/m.weights")
    assert any(expected)
    for model in "f", "f/m.weights", "--model f", "f/m.weights f/m.cfg":
        assert results(model) == expected
    needs_no_weights = line.split()[0] in {"trace", "gradcheck", "compare", "visualize", "step"}
    alone = results("f/m.cfg")
    if needs_no_weights:
        assert "give that in its place" in gloam(*line.format("f/m.cfg").split()).stderr
        Path("f/m.weights").unlink()
        assert alone == results("f/m.cfg") == results("f") != expected
    else:
        assert alone == expected


def test_bench_runs_the_weights_that_it_finds(gloam):
    Path("m.weights").write_bytes(struct.pack("<3iq28f", 0, 2, 5, 0, *[3e38] * 28))
    for given, is_finite in ("m.weights", False), (".", False), ("m.cfg", True):
        done = gloam("bench", given, "--runs", "1", "--json")
        assert json.loads(done.stdout)["is_finite"] == is_finite


def test_check_finds_the_cfg_of_weights(gloam):
    assert "all of the cfg's weights" in gloam("check", "m.weights").stdout
    assert "did you mean yolov4-tiny?" in gloam("check", "yolov4tiny", status=1).stderr


def test_the_program_called_darknet_needs_both_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("darknet").symlink_to(BINARY)
    assert "dog: 75%" in run("./darknet", "detect", "m.cfg", "m.weights", "a.ppm").stdout
    assert "WEIGHTS is required" in run("./darknet", "detect", "a.ppm", status=2).stderr
