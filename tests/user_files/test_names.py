"""Files of class names."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image


def names_in(outcome):
    return set(re.findall(r"^(.*): \d+%", outcome.result, re.MULTILINE))


@pytest.mark.parametrize(
    "name", ["traffic light", '"a" \\ b\\', "猫 Käse 🦝", "#1; a, b", "<header>", "train: steam"]
)
def test_any_name(user, name):
    user.write("m.names", f"{name}\ndog\n")
    assert user.works("detect") == user.clean_result("detect").replace("cat:", f"{name}:")
    if user.way == "command":
        user.command("detect", "m.cfg", "m.weights", "images/0.png", "-out", "r.json")
        (frame,) = json.loads(Path("r.json").read_text())
        assert {found["name"] for found in frame["objects"]} == {name, "dog"}
        Image.open("predictions.jpg").load()


def test_blank_lines_at_the_end(user):
    user.write("m.names", "cat\ndog\n\n \n\r\n")
    user.same("detect")


def test_a_blank_line_before_a_name(user):
    user.write("m.names", "\ndog\n")
    assert names_in(user.warns("detect", "m.names:1: this blank line counts as class 0")) == {
        "0",
        "dog",
    }


def test_fewer_names_than_classes(user):
    user.write("m.names", "cat\n")
    outcome = user.warns("detect", "m.names: 1 names for the model's 2 classes")
    assert names_in(outcome) == {"cat", "1"}


def test_more_names_than_classes(user):
    user.write("m.names", "cat\ndog\n" + "other\n" * 78)
    outcome = user.warns("detect", "m.names: 80 names, but the model has 2 classes", "--names")
    assert outcome.result == user.clean_result("detect")


def test_another_encoding(user):
    user.write("m.names", "Käse\ndog\n".encode("cp1252"))
    user.warns("detect", "m.names:1: this name is garbled; save the file as UTF-8")
