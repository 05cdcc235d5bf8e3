"""detector map, valid, recall and calc_anchors, mostly with a model whose one box is known."""

import base64
import json
import math
import re
import struct
from html.parser import HTMLParser
from pathlib import Path

import pytest

ON_THE_BOX = "0.5 0.5 0.5 0.25"


@pytest.fixture
def files(model, photo, tmp_path, monkeypatch):
    """The three arguments. a.ppm has a dog where the model says; b7.ppm a cat elsewhere."""
    monkeypatch.chdir(tmp_path)
    photo("b7.ppm")
    Path("a.txt").write_text(f"1 {ON_THE_BOX}\n")
    Path("b7.txt").write_text("0 0.1 0.1 0.2 0.2\n")
    Path("list.txt").write_text("a.ppm\nb7.ppm\n")
    add_keys("valid=list.txt", "train=list.txt")
    return "m.data", *model


def add_keys(*lines):
    with Path("m.data").open("a") as data:
        data.write("\n".join(lines) + "\n")


def mean_of(output):
    return float(re.search(r"mean average precision .* = ([\d.]+), or", output)[1])


@pytest.mark.parametrize("backend", ["cpu", "cuda-host"])
def test_map_prints_darknets_report(gloam, files, backend):
    output = gloam("detector", "map", *files, "--backend", backend).stdout
    head, protocol, report = output.split("\n", 2)
    assert head == " Detection layer: 2 - type = 28 "
    assert protocol.startswith(" Protocol: Darknet, against label files; stretched images")
    assert report == (
        "\n detections_count = 4, unique_truth_count = 2  \n"
        "class_id = 0, name = cat, ap = 0.00%   \t (TP = 0, FP = 2) \n"
        "class_id = 1, name = dog, ap = 100.00%   \t (TP = 1, FP = 1) \n"
        "\n for conf_thresh = 0.25, precision = 0.25, recall = 0.50, F1-score = 0.33 \n"
        " for conf_thresh = 0.25, TP = 1, FP = 3, FN = 1, average IoU = 25.00 % \n"
        "\n IoU threshold = 50 %, used Area-Under-Curve for each unique Recall \n"
        " mean average precision (mAP@0.50) = 0.500000, or 50.00 % \n"
    )


def test_map_takes_darknets_flags(gloam, files):
    flags = "-points", "11", "-iou_thresh", ".75", "-thresh", ".6"
    output = gloam("detector", "map", *flags, *files).stdout
    assert "for conf_thresh = 0.60, TP = 1, FP = 1, FN = 1," in output
    assert (
        "IoU threshold = 75 %, used 11 Recall-points \n mean average precision (mAP@0.75)" in output
    )
    assert "recall points" in gloam("detector", "map", *files, "-points", "1", status=2).stderr


def test_difficult_boxes_follow_the_list_past_a_missing_image(gloam, files):
    Path("list.txt").write_text("gone.ppm\n\nb7.ppm\na.ppm\n")
    Path("hard.txt").write_text("x.jpg\ndifficult_b7.jpg\ndifficult_a.jpg\n")
    Path("difficult_b7.txt").write_text(f"1 {ON_THE_BOX}\n")
    Path("difficult_a.txt").write_text("")
    assert mean_of(gloam("detector", "map", *files).stdout) == 0.25
    add_keys("difficult=hard.txt")
    done = gloam("detector", "map", *files)
    assert mean_of(done.stdout) == 0.5
    assert "1 of 3 images are missing" in done.stderr
    Path("hard.txt").write_text("x.jpg\n")
    assert "needs one for each of the 3" in gloam("detector", "map", *files, status=1).stderr


def test_letter_box_moves_the_boxes(gloam, files):
    Path("a.txt").write_text("1 0.5 0.5 0.5 0.6667\n")
    assert mean_of(gloam("detector", "map", *files).stdout) == 0
    assert mean_of(gloam("detector", "map", *files, "-letter_box").stdout) == 0.5
    Path("m.cfg").write_text(Path("m.cfg").read_text().replace("[net]", "[net]\nletter_box=1"))
    assert mean_of(gloam("detector", "map", *files).stdout) == 0.5


def test_a_hidden_class_is_in_no_output(gloam, files):
    Path("m.names").write_text("dont_show_cat\ndog\n")
    done = gloam("detector", "map", *files, "--report", "r")
    assert mean_of(done.stdout) == 1
    assert "left out of the score" in done.stderr
    assert "dont_show" not in done.stdout + Path("r/index.html").read_text()
    gloam("detector", "valid", *files)
    assert [path.name for path in Path("results").iterdir()] == ["comp4_det_test_dog.txt"]


def test_the_data_files_map_picks_classes_of_a_tree(gloam, files):
    Path("t.tree").write_text("cat -1\ndog -1\n")
    region = "[region]\nsoftmax=1\ntree=t.tree\nanchors=0.5,0.25\nclasses=2\n"
    Path("m.cfg").write_text(Path("m.cfg").read_text().split("[yolo]")[0] + region)
    Path("dogs.map").write_text("1\n")
    Path("a.txt").write_text(f"0 {ON_THE_BOX}\n")
    add_keys("map=dogs.map", "eval=imagenet")
    assert "class_id = 0, name = dog, ap = 50.00%" in gloam("detector", "map", *files).stdout
    gloam("detector", "valid", *files)
    assert Path("results/imagenet-detection.txt").read_text() == "".join(
        f"{image} 1 0.750000 50.000000 36.000000 150.000000 60.000000\n" for image in (1, 2)
    )


def test_an_image_that_is_broken_inside_is_skipped(gloam, files):
    gloam("detect", *files[1:], "a.ppm")
    jpeg = Path("predictions.jpg").read_bytes()
    Path("b7.jpg").write_bytes(jpeg[: jpeg.index(b"\xff\xda") + 40] + b"\xff\xd9")
    Path("list.txt").write_text("b7.jpg\na.ppm\n")
    done = gloam("detector", "map", *files)
    assert "unique_truth_count = 1 " in done.stdout
    assert "1 of 2 images cannot be decoded" in done.stderr
    assert "lack 1 of the 2" in gloam("detector", "valid", *files, status=1).stderr
    assert Path("results/comp4_det_test_dog.txt").read_text().startswith("a 0.75")


@pytest.mark.parametrize(
    ("kind", "file", "start"),
    [
        (
            "voc",
            "comp4_det_test_dog.txt",
            "a 0.750000 51.000000 37.000000 151.000000 61.000000\nb7 ",
        ),
        (
            "coco",
            "coco_results.json",
            (
                '[\n{"image_id":1, "category_id":2, '
                '"bbox":[50.000000, 36.000000, 100.000000, 24.000000], "score":0.750000},\n{'
            ),
        ),
        (
            "kitti",
            "kitti_results/data/b7.txt",
            (
                "dog -1 -1 -10 50.000000 36.000000 150.000000 60.000000 "
                "-1 -1 -1 -1000 -1000 -1000 -10 0.750000\ncat "
            ),
        ),
        (
            "bdd",
            "bdd_results.json",
            (
                '[\n\t{\n\t\t"name":"a",\n\t\t"category":"dog",\n\t\t'
                '"bbox":[50.000000, 36.000000, 150.000000, 60.000000],\n'
                '\t\t"score":0.750000\n\t},\n'
            ),
        ),
    ],
)
@pytest.mark.parametrize("command", ["valid", "valid2"])
def test_valid_writes_darknets_formats(gloam, files, command, kind, file, start):
    add_keys(f"eval={kind}", "results=my results/new")
    gloam("detector", command, *files, "--backend", "cuda-host")
    text = Path("my results/new", file).read_text()
    assert text.startswith(start)
    assert not file.endswith(".json") or len(json.loads(text)) == 4


def set_biases(*biases):
    Path("m.weights").write_bytes(struct.pack("<3iq28f", 0, 2, 5, 0, *biases, *[0] * 21))


def test_valid_clips_and_valid2_averages_with_the_mirror(gloam, files):
    set_biases(math.log(9), 0, 0, 0, 40, 0, 0)  # the centre is at 0.9
    add_keys("eval=coco")
    for command, box in ("valid", [130, 36, 70, 24]), ("valid2", [50, 36, 100, 24]):
        gloam("detector", command, *files, "-out", "r")
        assert json.loads(Path("results/r.json").read_text())[0]["bbox"] == pytest.approx(box)


def test_valid_without_detections_writes_an_empty_array(gloam, files):
    set_biases(0, 0, 0, 0, -40, 0, 0)
    add_keys("eval=coco")
    gloam("detector", "valid", *files)
    assert json.loads(Path("results/coco_results.json").read_text()) == []


def test_outputs_that_cannot_be_written_are_errors(gloam, files):
    done = gloam("detector", "map", *files, "--report", "a.ppm/r", status=1)
    assert "cannot create the folder a.ppm/r" in done.stderr
    assert done.stdout == ""
    Path("results").mkdir()
    Path("results/comp4_det_test_cat.txt").symlink_to("/dev/full")
    assert "No space left" in gloam("detector", "valid", *files, status=1).stderr


def test_recall_counts_boxes_of_any_class(gloam, files):
    set_biases(0, 0, 0, 0, 0, -40, -40)
    assert gloam("detector", "recall", *files).stderr == (
        "    0     1     1\tRPs/Img: 1.00\tIOU: 100.00%\tRecall:100.00%\n"
        "    1     1     2\tRPs/Img: 1.00\tIOU: 50.00%\tRecall:50.00%\n"
    )


@pytest.mark.usefixtures("files")
def test_calc_anchors(gloam):
    def anchors(*arguments):
        return gloam(
            "detector", "calc_anchors", "m.data", "-num_of_clusters", "2", *arguments
        ).stdout

    assert anchors("-width", "400", "-height", "200", "-show").endswith(
        "\ncounters_per_class = 1, 1\n\n avg IoU = 100.00 % \n"
        "\nSaving anchors to the file: anchors.txt \nanchors =  80, 40, 200, 50\n"
    )
    assert Path("anchors.txt").read_text() == " 80, 40, 200, 50"
    assert Path("counters_per_class.txt").read_text() == "counters_per_class = 1, 1"
    assert Path("cloud.png").read_bytes().startswith(b"\x89PNG")
    assert anchors("-width", "400", "-height", "400", "-letter_box").endswith(
        "=  80, 38, 200, 48\n"
    )
    assert anchors("m.cfg").endswith("= 1.6000,1.6000, 4.0000,2.0000\n")
    Path("m.cfg").write_text(Path("m.cfg").read_text().replace("[net]", "[net]\nletter_box=1"))
    assert anchors("m.cfg").endswith("= 1.6000,0.7680, 4.0000,0.9600\n")
    assert "-width 416" in gloam("detector", "calc_anchors", "m.data", status=2).stderr


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts, self.open = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag not in {"meta", "br"}:
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("flags", [[], ["--coco"]])
def test_the_report_stands_alone_and_names_stay_text(gloam, files, flags):
    name = '<i>"é" & {}'
    Path("m.names").write_text(f"{name}\ndog\n")
    gloam("detector", "map", *files, "--report", "new/report", *flags)
    page = Page(Path("new/report/index.html").read_text())
    assert page.open == []
    assert name in page.texts
    assert "50.0%" in page.texts
    assert not {"script", "link"} & {tag for tag, _ in page.elements}
    links = [attributes["href"] for _, attributes in page.elements if "href" in attributes]
    assert len(links) == 2
    for link in links:
        jpeg = base64.b64decode(link.removeprefix("data:image/jpeg;base64,"), validate=True)
        assert (jpeg[:2], jpeg[-2:]) == (b"\xff\xd8", b"\xff\xd9")
    kinds = [attributes.get("class") for _, attributes in page.elements]
    assert [kinds.count(f"box {kind}") for kind in ("hit", "miss", "alarm")] == [1, 1, 3]


@pytest.mark.parametrize(
    ("name", "darknets"),
    [("yolo-fastest-1.1", 22.59), ("yolo-fastest-1.1-xl", 32.61), ("mobilenetv2-nano-coco", 25.96)],
)
def test_map_of_published_models_is_darknets(gloam, data, name, darknets):
    model = [data / "models" / name / f"{name}.{kind}" for kind in ("cfg", "weights")]
    output = gloam("detector", "map", data / "datasets/coco-val/coco-val.data", *model).stdout
    assert 100 * mean_of(output) == pytest.approx(darknets, abs=0.2)
