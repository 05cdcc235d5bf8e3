"""`detect --save_labels`: what it writes is read back as it was found, and nothing is lost."""

import json
import math
import struct
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from layouts import lines, write
from PIL import Image

# Each red cell of a 4x4 grid is of class 0, and each green one of class 1.
CFG = """[net] width=4 height=4 channels=3
[convolutional] filters=7 activation=linear [yolo] classes=2 anchors=1,1"""
NAMES = ['<b> & "co"', "café's 猫"]
FORMATS = "yolo", "voc", "coco"
DOG = "1 0.5000 0.5000 0.5000 0.2500\n"


def files_in(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def photos(gloam):  # noqa: ARG001 - it enters the empty folder
    """Writes the detector net/grid.weights, and its images in photos/. Returns their count."""
    filters = np.zeros((7, 3))
    filters[4:] = [[20, 20, 0], [20, -20, 0], [-20, 20, 0]]
    values = np.array([0, 0, 0, 0, -16, 0, 0, *filters.ravel()], "<f4")
    write(Path("net/grid.cfg"), "\n".join(CFG.split()))
    write(Path("net/grid.weights"), struct.pack("<3iq", 0, 2, 5, 0) + values.tobytes())
    write(Path("net/grid.names"), lines(NAMES))
    names = ["a.png", "may/a.png", "may/1/a.png", 'R&D <é>\'s "1".png', "turned.jpg", "empty.png"]
    for index, name in enumerate(names):
        cells = np.zeros((4, 4, 3), np.uint8)
        if name != "empty.png":
            cells[0, index % 4, 0] = cells[2 + index // 4, 1, 1] = 255
        image = Image.fromarray(cells.repeat(16, 0).repeat(32, 1))
        exif = Image.Exif()
        exif[0x0112] = 6 if name == "turned.jpg" else 1
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        image.save(Path("photos", name), exif=exif)
    return len(names)


def label(gloam, *arguments, **options):
    return gloam("detect", "net/grid.weights", "--no_pictures", *arguments, **options)


@pytest.mark.parametrize("word", FORMATS)
def test_val_and_init_read_back_what_was_found(gloam, photos, word):
    label(gloam, "--save_labels", word, "photos")
    done = gloam("val", "net/grid.weights", "photos", "--json")
    result = json.loads(done.stdout)
    assert "warning" not in done.stderr
    assert (result["images"], result["objects"]) == (photos, 2 * (photos - 1))
    assert [result["map50_95"], result["precision"]] == pytest.approx([1, 1])
    assert result["matched_by"] == "name"
    gloam("init", "photos", "--valid", "0")
    assert Path("photos-project/photos.names").read_text() == lines(NAMES)


@pytest.mark.usefixtures("photos")
def test_other_parsers_read_the_files(gloam):
    name = 'R&D <é>\'s "1".png'
    label(gloam, "photos", "--save_labels=voc")
    root = ET.parse(Path("photos", name).with_suffix(".xml")).getroot()
    assert root.findtext("filename") == name
    assert {one.text for one in root.iterfind("object/name")} == set(NAMES)
    assert [one.text for one in ET.parse("photos/turned.xml").find("size")] == ["64", "128", "3"]

    assert "have Pascal VOC XML files too" in label(gloam, "photos", "--save_labels=coco").stderr
    coco = json.loads(Path("photos/annotations.json").read_text())
    (image,) = (one["id"] for one in coco["images"] if one["file_name"] == name)
    boxes = {
        one["category_id"]: one["bbox"] for one in coco["annotations"] if one["image_id"] == image
    }
    assert boxes == {1: [96, 0, 32, 16], 2: [32, 32, 32, 16]}


@pytest.mark.parametrize("word", FORMATS)
def test_a_second_run_labels_only_the_new_images(gloam, photos, word):
    label(gloam, "photos", "--save_labels", word)
    write(Path("photos/may/new.png"), Path("photos/a.png").read_bytes())
    before = files_in("photos")
    assert "kept" in label(gloam, "photos", "--save_labels", word, "--classes", "1").stderr
    after = files_in("photos")
    assert after.items() > before.items()
    assert len(after) == len(before) + 1
    result = json.loads(gloam("val", "net/grid.weights", "photos", "--json").stdout)
    assert (result["images"], result["objects"]) == (photos + 1, 2 * (photos - 1) + 1)


@pytest.mark.parametrize(("size", "classes"), [(1.1, ["1"]), (1.3, ["1", "0"])])
def test_an_object_gets_only_its_best_class(gloam, model, size, classes):
    """A second anchor finds a cat a little larger than the dog. A much larger one is another."""
    cfg = Path("m.cfg").read_text().replace("filters=7", "filters=14")
    Path("m.cfg").write_text(cfg.replace("anchors=4,2", "anchors=4,2,4,2\nnum=2"))
    dog, cat = [0, 0, 0, 0, 9, 0, 3], [0, 0, math.log(size), math.log(size), 9, 1, -9]
    Path("m.weights").write_bytes(struct.pack("<3iq56f", 0, 2, 5, 0, *dog, *cat, *[0] * 42))
    done = gloam("detect", *model, "a.ppm", "--save_labels", "--json")
    assert [one["name"] for one in json.loads(done.stdout)[0]["objects"]] == ["dog", "cat"]
    assert [line[0] for line in Path("a.txt").read_text().splitlines()] == classes


@pytest.mark.parametrize(
    ("names", "text", "image", "labels"),
    [
        ("set/classes.txt", "fox\nhen\nDog\n", "set/new/a.ppm", "set/new/a.txt"),
        ("set/old/obj.names", "fox\r\nhen\r\ndog", "set/new/a.ppm", "set/new/a.txt"),
        ("set/data.yaml", "names: [fox, hen, dog]", "set/images/new/a.ppm", "set/labels/new/a.txt"),
    ],
)
def test_the_numbers_are_those_of_the_data_set(gloam, model, photo, names, text, image, labels):
    write(Path(names), text)
    Path(labels).parent.mkdir(parents=True)
    photo(image)
    before = files_in("set")
    given = "set/images/new" if "images" in image else "set"
    assert f"numbered as in {names}" in gloam("detect", *model, given, "--save_labels").stderr
    assert files_in("set") == {**before, labels: ("2" + DOG[1:]).encode()}


def test_classes_that_the_names_file_lacks(gloam, model, photo):
    write(Path("set/classes.txt"), "fox\n")
    photo("set/a.ppm")
    before = files_in("set")
    assert (
        "have the classes 'fox'" in gloam("detect", *model, "set", "--save_labels", status=1).stderr
    )
    assert files_in("set") == before

    write(Path("set/classes.txt"), "fox\ncat\n")
    assert "1 object of the class 'dog'" in gloam("detect", *model, "set", "--save_labels").stderr
    assert not Path("set/a.txt").read_text()


def test_labels_without_names_are_not_given_the_models(gloam, model, photo):
    photo("set/a.ppm"), photo("set/b.ppm")
    write(Path("set/b.txt"), "0 0.5 0.5 0.1 0.1\n")
    assert "have no names file" in gloam("detect", *model, "set", "--save_labels").stderr
    assert Path("set/a.txt").read_text() == DOG
    assert not Path("set/classes.txt").exists()
    gloam("detect", *model, "set", "--overwrite_labels")
    assert Path("set/classes.txt").read_text() == "cat\ndog\n"


def test_voc_files_in_a_folder_of_their_own(gloam, model, photo):
    photo("set/JPEGImages/a.ppm")
    mine = Path("set/Annotations/a.xml")
    write(mine, "<annotation/>")
    line = "detect", *model, "set/JPEGImages", "--save_labels", "voc"
    assert "is kept" in gloam(*line).stderr
    gloam(*line, "--overwrite_labels")
    assert list(Path("set").rglob("*.xml")) == [mine]
    assert "<name>dog</name>" in mine.read_text()


@pytest.mark.parametrize("mine", ["set/annotations/instances_val.json", "set/instances_val.json"])
def test_coco_labels_above_the_folder_that_is_given(gloam, model, photo, mine):
    photo("set/val/old.ppm"), photo("set/val/new.ppm")
    fox = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [5, 5, 20, 20]}
    images, categories = [{"id": 1, "file_name": "old.ppm"}], [{"id": 1, "name": "fox"}]
    write(
        Path(mine), json.dumps({"images": images, "annotations": [fox], "categories": categories})
    )
    assert "are kept" in gloam("detect", *model, "set/val", "--save_labels", "coco").stderr
    result = json.loads(gloam("val", *model, "set", "--split", "all", "--json").stdout)
    assert (result["images"], result["objects"], result["unmatched_classes"]) == (2, 1, ["fox"])


def test_names_that_collide(gloam, model, photo):
    photo("set/classes.ppm"), photo("set/a.pgm"), photo("set/a.ppm")
    write(Path("set/classes.names"), "")
    assert "of the same name" in gloam("detect", *model, "set", "--overwrite_labels").stderr
    assert Path("set/classes.txt").read_text() == DOG
    assert Path("set/classes.names").read_text() == "cat\ndog\n"


def test_lines_that_are_refused(gloam, model, photo):
    done = gloam("detect", *model, "a.ppm", "--save_labels=coco", "--overwrite_labels", status=2)
    assert "other images too" in done.stderr
    photo("coco/a.ppm")
    assert "./coco" in gloam("detect", *model, "--save_labels", "coco", status=2).stderr
