"""The help, and what a user of Ultralytics types first. Each hint is followed, and must work."""

import json
import re
import shlex
import shutil

import pytest


def hint_in(done):
    """The arguments of the command that an error tells the user to type."""
    return shlex.split(re.search("`gloam (.*?)`", done.stderr)[1])


def test_the_help_fits_one_screen_and_has_only_gloams_commands(gloam):
    lines = gloam("--help").stdout.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert not [line for line in lines if line.startswith("  detector")]
    assert gloam(status=2).stderr.splitlines() == lines


@pytest.mark.parametrize("words", ["help darknet", "darknet --help", "detector --help"])
def test_darknets_commands_have_their_own_page(gloam, words):
    assert "\n  detector train " in gloam(*words.split()).stdout


def test_predict_is_detect(gloam, model):
    found = [gloam(word, *model, "a.ppm", "--json").stdout for word in ("predict", "detect")]
    assert found[0] == found[1] != ""


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("predict model=m.cfg source=a.ppm", "detect m.cfg a.ppm"),
        ("detect predict source=a.ppm conf=0.6 model=m.cfg", "detect m.cfg a.ppm --conf 0.6"),
        ("task=detect mode=predict model=m.cfg source=a.ppm", "detect m.cfg a.ppm"),
        ("track model=m.cfg source=a.ppm save=True show=False device=cpu", "detect m.cfg a.ppm"),
        ("predict m.cfg a.ppm save=False", "detect m.cfg a.ppm --no_pictures"),
        ("predict m.cfg a.ppm classes=[0,1]", "detect m.cfg a.ppm --classes 0,1"),
        ("predict m.cfg a.ppm imgsz=16,32 half=True", "detect m.cfg a.ppm --imgsz 32x16"),
        ("predict m.cfg a.ppm save_crop=True max_det=3", "detect m.cfg a.ppm --save_crop"),
        ("detect m.cfg --source a.ppm --conf-thres 0.4 --save", "detect m.cfg a.ppm --conf 0.4"),
        ("detect m.cfg a.ppm --device cpu --project out", "detect m.cfg a.ppm --output out"),
        ("detect m.cfg a.ppm --project runs --name a", "detect m.cfg a.ppm --output runs"),
        ("detect m.cfg a.ppm --save-txt", "detect m.cfg a.ppm --csv found.csv"),
        ("export m.cfg dynamic=True", "export m.cfg --dynamic_batch"),
        ("export model=m.cfg format=onnx", "export m.cfg"),
        ("export m.cfg --format onnx", "export m.cfg"),
        ("track m.cfg a.ppm", "detect m.cfg a.ppm"),
        ("benchmark model=m.cfg", "bench m.cfg"),
    ],
)
def test_a_line_in_another_form_is_rewritten(gloam, typed, hint):
    assert hint_in(gloam(*typed.split(), status=2)) == hint.split()
    gloam(*hint.split())


@pytest.mark.usefixtures("model")
def test_what_has_no_counterpart_is_named(gloam):
    done = gloam("predict", "m.cfg", "a.ppm", "max_det=3", "line_width=2", status=2)
    assert "leaves out max_det=3, line_width=2" in done.stderr


def test_a_file_or_a_flags_value_may_look_like_a_setting(gloam, model, photo):
    done = gloam("detect", *model, photo("conf=1.ppm"), "--output", "save=x.jpg", "--json")
    assert json.loads(done.stdout)[0]["picture"] == "save=x.jpg"


@pytest.mark.usefixtures("mirror")
@pytest.mark.parametrize("typed", ["predict model=yolo11n.pt source=dog.jpg", "dog.jpg"])
def test_the_default_model_stands_in(gloam, data, typed):
    shutil.copy(data / "images/dog.jpg", ".")
    assert "dog: " in gloam(*hint_in(gloam(*typed.split(), status=2))).stdout


def test_ultralytics_line_for_training_leads_to_gloams(gloam):
    done = gloam("detect", "train", "data=pets/data.yaml", "model=yolo11n.pt", "epochs=3", status=2)
    assert hint_in(done) == ["train", "pets/data.yaml", "--epochs", "3"]


def test_train_with_darknets_files_leads_to_darknets_command(gloam):
    done = gloam("train", "a.data", "a.cfg", "-map", status=2)
    assert hint_in(done) == ["detector", "train", "a.data", "a.cfg", "-map"]
