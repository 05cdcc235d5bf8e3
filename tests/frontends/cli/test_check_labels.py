"""`gloam check DATA --model M`: mistakes that are planted in the labels lead the ranking."""

import base64
import dataclasses
import html
import io
import json
import re
import struct
from pathlib import Path

import layouts
import numpy as np
import pytest
from layouts import Photo, lines, write
from PIL import Image

NAMES = ["red", "green", "blue"]
CELL = 32
# Each cell of a 4x4 grid is an object as far as it is bright, and of the class of its colour.
DETECTOR = """[net] width=4 height=4 channels=3
[convolutional] filters=8 activation=linear [yolo] classes=3 anchors=1,1"""
CLASSIFIER = """[net] width=2 height=2 channels=3
[avgpool] [connected] output=3 activation=linear [softmax]"""


def write_model(cfg, biases, filters, names=NAMES):
    values = np.array([*biases, *np.ravel(filters)], "<f4")
    write(Path("m.cfg"), "\n".join(cfg.split()))
    write(Path("m.weights"), struct.pack("<3iq", 0, 2, 5, 0) + values.tobytes())
    write(Path("m.names"), lines(names))


def write_detector(doubt=0, names=NAMES):
    filters = [*np.zeros((4, 3)), [8, 8, 8], *(8 * np.eye(3))]
    write_model(DETECTOR, [0, 0, 0, 0, -5 - doubt, -4, -4, -4], filters, names)


def png(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(content, "png")
    return content.getvalue()


@pytest.fixture
def photos(gloam):  # noqa: ARG001 - it enters the empty folder
    """Rightly labelled images of three bright cells, and one dim cell that is no object."""
    write_detector()
    random = np.random.default_rng(0)
    made = []
    for index in range(40):
        cells = random.uniform(0, 8, (4, 4, 3))
        *objects, dim = (divmod(int(cell), 4) for cell in random.permutation(16)[:4])
        cells[dim][random.integers(3)] = random.uniform(100, 160)
        boxes = []
        for own, (row, column) in enumerate(objects):
            cells[row, column, own] = random.uniform(190, 255)
            boxes.append((own, column * CELL, row * CELL, (column + 1) * CELL, (row + 1) * CELL))
        content = png(cells.repeat(CELL, 0).repeat(CELL, 1))
        part = "val" if index % 4 == 0 else "train"
        made.append(Photo(f"p{index}.png", content, 4 * CELL, 4 * CELL, part, boxes))
    return made


def plant(photos):
    """Returns the kind, the image, the label and the true class of each mistake."""
    planted = set()
    for index in range(6):
        boxes = list(photos[index].boxes)
        own, *corners = boxes.pop(index // 2)
        if index % 2:
            boxes.append(((own + 1) % 3, *corners))
            planted.add(("wrong_class", f"p{index}", NAMES[(own + 1) % 3], NAMES[own]))
        else:
            planted.add(("missing", f"p{index}", None, NAMES[own]))
        photos[index] = dataclasses.replace(photos[index], boxes=boxes)
    return planted


def check(gloam, data="set", **options):
    return json.loads(gloam("check", data, "--model", "m.weights", "--json", **options).stdout)


def rows(suspects):
    return {(one["kind"], Path(one["image"]).stem, one["label"], one["found"]) for one in suspects}


@pytest.mark.parametrize("layout", [layouts.ultralytics, layouts.vocdevkit, layouts.coco])
@pytest.mark.parametrize("as_project", [False, True])
def test_planted_mistakes_lead_in_every_split(gloam, photos, layout, as_project):
    planted = plant(photos)
    layout(Path("set"), photos, NAMES)
    if as_project:
        gloam("init", "set")
    result = check(gloam, "set-project" if as_project else "set")
    assert (result["images"], result["labels"], result["confirmed"]) == (40, 117, 114)
    assert rows(result["suspects"][:6]) == planted


def test_a_model_that_doubts_everything_still_finds_them(gloam, photos):
    """As after a short training, no score reaches `detect`'s threshold."""
    write_detector(doubt=5)
    planted = plant(photos)
    layouts.labelimg_yolo(Path("set"), photos, NAMES)
    assert rows(check(gloam)["suspects"][:6]) == planted


def test_a_stray_label_and_a_badly_placed_one(gloam, photos):
    cells = np.zeros((4, 4, 3))
    cells[0, 0, 0] = 255
    content = png(cells.repeat(CELL, 0).repeat(CELL, 1))
    photos.append(
        Photo("odd.png", content, 128, 128, "val", [(0, 16, 4, 48, 36), (2, 96, 96, 128, 128)])
    )
    layouts.labelimg_yolo(Path("set"), photos, NAMES)
    found = [one for one in check(gloam)["suspects"] if "odd" in one["image"]]
    assert rows(found) == {
        ("nothing_seen", "odd", "blue", None),
        ("misplaced", "odd", "red", "red"),
    }
    (misplaced,) = (one for one in found if one["found"])
    assert list(misplaced["label_box"].values()) == [16, 4, 32, 32]
    assert list(misplaced["found_box"].values()) == [0, 0, 32, 32]


def test_a_crowd_is_no_missing_label(gloam, photos):
    plant(photos)
    layouts.coco(Path("set"), photos, NAMES)
    for file in Path("set").rglob("*.json"):
        coco = json.loads(file.read_text())
        for image in coco["images"]:
            crowd = {"id": -image["id"], "image_id": image["id"], "bbox": [0, 0, 128, 128]}
            coco["annotations"].append({**coco["annotations"][0], **crowd, "iscrowd": 1})
        file.write_text(json.dumps(coco))
    assert {one["kind"] for one in check(gloam)["suspects"]} == {"wrong_class"}


def test_the_page_shows_each_suspect_as_a_crop(gloam, photos):
    names = ["<script>", 'a & "b"', "猫"]
    write_detector(names=names)
    plant(photos)
    photos[1] = dataclasses.replace(photos[1], name="<i>&é.png")
    layouts.labelimg_yolo(Path("set"), photos, names)
    printed = gloam("check", "set", "--model", "m.weights").stdout
    assert re.search(r'<i>&é.png: labelled a & "b", but looks like <script> \(\d+%\)', printed)

    suspects = check(gloam)["suspects"]
    page = Path("suspect_labels.html").read_text()
    assert not re.search("<script|<i>&|http", re.sub(r'base64,[^"]*', "", page))
    cards = re.findall(r"<figure.*?</figure>", page)
    for one, card in zip(suspects, cards, strict=True):
        assert Path(one["image"]).name in html.unescape(card)
        crop = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]*)', card)[1])))
        assert crop.size == (100, 75)
        x, y, width, height = map(float, re.findall(r'[\d.]+(?=")', card.split("box alarm")[1])[:4])
        colour = crop.getpixel(((x + width / 2) / 4, (y + height / 2) / 4))
        assert names[np.argmax(colour)] == one["found"]


def test_nothing_is_written_into_the_data_set(gloam, photos):
    layouts.ultralytics(Path("set"), photos, NAMES)
    before = set(Path("set").rglob("*"))
    for folder, data in ("set", "mine.yaml"), ("set/images", ".."):
        gloam("check", data, "--model", Path("m.weights").resolve(), cwd=folder)
        Path("suspect_labels.html").unlink()
    assert set(Path("set").rglob("*")) == before


def test_a_classifiers_images_in_the_wrong_folder(gloam):
    write_model(CLASSIFIER, [0, 0, 0], 4 * np.eye(3))
    random = np.random.default_rng(0)
    for index in range(30):
        colour = random.uniform(0, 80, 3) + 170 * np.eye(3)[index % 3]
        folder = NAMES[(index + (index in {4, 15})) % 3]
        write(
            Path(f"set/{'val' if index < 9 else 'train'}/{folder}/{index}.png"),
            png(np.tile(colour, (4, 4, 1))),
        )
    expected = {("wrong_class", "4", "blue", "green"), ("wrong_class", "15", "green", "red")}
    assert rows(check(gloam)["suspects"]) == expected
    assert Path("suspect_labels.html").read_text().count("<figure") == 2


def test_an_unreadable_image_and_a_model_of_other_classes(gloam, photos):
    layouts.labelimg_yolo(Path("set"), photos, NAMES)
    write_detector(names=NAMES[::-1])
    next(Path("set").rglob("p7.png")).write_bytes(b"")
    errors = gloam("check", "set", "--model", "m.weights", status=1).stderr
    assert "only 39 of 40 images" in errors
    assert "agrees with under half" in errors


def test_without_a_trained_model_the_files_are_checked(gloam, photos):
    layouts.labelimg_yolo(Path("set"), photos, NAMES)
    assert "add --model" in gloam("check", "set", status=2).stderr
    gloam("init", "set")
    assert "0 errors" in gloam("check", "set-project", "--model", "set-project/set.cfg").stdout
    assert "--model MODEL" in gloam("check", "set-project", "--page", "a.html", status=2).stderr
