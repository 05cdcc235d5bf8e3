"""`val`, `evaluate` on any data, `check` and `export`, against their commands."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from conftest import CLASSIFIER, noise, write_model
from PIL import Image
from program import BINARY, run

import gloam


@pytest.fixture
def folder(labelled):  # noqa: ARG001
    """The same images and labels, with the classes in the other order."""
    for kind in "images", "labels":
        Path(f"set/{kind}/val").mkdir(parents=True)
    for index in range(4):
        shutil.copy(f"{index}.png", "set/images/val")
        Path(f"set/labels/val/{index}.txt").write_text(f"{1 - index % 2} 0.25 0.25 0.5 0.5\n")
    Path("set/data.yaml").write_text("val: images/val\nnames: [Dog, cat, fox]\n")
    return Path("set")


def test_val_equals_the_command(model, files, folder):
    for options in {}, {"conf": 0.7, "iou": 0.1}:
        flags = [f"--{name}={value}" for name, value in options.items()]
        expected = json.loads(run(BINARY, "val", *files, folder, "--json", *flags).stdout)
        result = model.val(data=folder / "data.yaml", **options)
        for key in "map50", "map50_95", "precision", "recall", "images", "split":
            assert getattr(result, key) == expected[key]
        assert [(c.name, c.objects, c.precision, c.recall, c.ap50) for c in result.classes] == [
            (c["name"], c["objects"], c["precision"], c["recall"], c["map50"])
            for c in expected["classes"]
        ]
        assert model.evaluate(folder, protocol="coco", **options) == result
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(AttributeError, match="map50_95"):
        _ = result.box


def test_a_folder_gives_what_a_list_does(model, folder):
    result = model.evaluate(folder)
    assert result == model.evaluate(image_list="list.txt")
    assert 0 < result.map50 == result.mean_average_precision
    assert result.map50_95 is None


def test_classes_that_the_model_lacks(model, files, folder):
    (folder / "labels/val/0.txt").write_text("2 0.5 0.5 0.5 0.5\n")
    with pytest.warns(gloam.GloamWarning, match="'fox'"):
        assert model.val(folder).unmatched_classes == ("fox",)
    with pytest.raises(gloam.Error, match="none of these classes"):
        gloam.load(*files, names=["ant", "bee"]).evaluate(folder)


def test_the_data_of_the_models_project(files, labelled):
    assert gloam.load(*files).val() == gloam.load(*files).val(labelled)
    Path(labelled).unlink()
    with pytest.raises(ValueError, match="in no project"):
        gloam.load(*files).val()


def test_wrong_arguments(model, folder):
    with pytest.raises(ValueError, match="split is 'dev'"):
        model.val(folder, split="dev")
    with pytest.raises(gloam.Error, match="no labelled test split"):
        model.val(folder, split="test")
    with pytest.raises(ValueError, match="layout is 'csv'"):
        model.val(folder, layout="csv")
    with pytest.raises(TypeError, match="size="):
        model.val(folder, imgsz=640)
    with pytest.raises(FileNotFoundError):
        model.val("absent")


def test_a_classifier():
    files = write_model("c", CLASSIFIER, [0, 0, *(noise(24) / 255 - 0.5)])
    model = gloam.load(*files, names=["cat", "dog"], dialect="alexeyab")
    right = 0
    for index in range(8):
        path = Path("pets", model.names[index % 2], f"{index}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(2, 2, 3, seed=index)).save(path)
        right += model.classify(path)[0].class_id == index % 2
    result = model.evaluate("pets")
    assert 0 < result.top1 == right / 8 < result.top5
    assert [(one.name, one.images) for one in result.classes] == [("cat", 4), ("dog", 4)]
    assert pickle.loads(pickle.dumps(result)) == result == model.val("pets")
    with pytest.raises(ValueError, match="no boxes"):
        model.val("pets", conf=0.5)


def test_check_returns_the_commands_problems(files, labelled):
    before = set(Path().iterdir())
    assert gloam.check(labelled, *files).ok
    Path("1.txt").write_text("0 0.5 0.5 0.5 0.5\n7 0.5 0.5 0.5 0.5\n")
    report = gloam.check(Path(labelled), *files)
    assert set(Path().iterdir()) == before
    printed = run(BINARY, "check", labelled, *files, "--json", "--no_sheet", status=1).stdout
    assert [(one.severity, one.line, one.message) for one in report.problems] == [
        (one["severity"], one["line"], one["message"]) for one in json.loads(printed)["problems"]
    ]
    assert not report
    assert (report.errors[0].file, report.errors[0].line) == (Path("1.txt"), 2)
    assert str(report.errors[0]).startswith("error: 1.txt:2: ")
    assert pickle.loads(pickle.dumps(report)) == report
    assert gloam.check(labelled, contact_sheet="sheet.png").contact_sheet.is_file()
    with pytest.raises(ValueError, match="give a project"):
        gloam.check()


def test_check_with_a_model_gives_the_commands_ranking(model, files, folder):
    before = set(Path().rglob("*"))
    report = gloam.check(folder, model=model)
    assert set(Path().rglob("*")) == before
    printed = json.loads(run(BINARY, "check", folder, "--model", files[1], "--json").stdout)
    assert printed["suspects"]
    for one, expected in zip(report.suspects, printed["suspects"], strict=True):
        assert [one.kind, str(one.image), one.label, one.found] == [
            expected[key] for key in ("kind", "image", "label", "found")
        ]
        assert one.score == pytest.approx(expected["score"])
        box = expected["found_box"]
        assert one.found_box == (box and pytest.approx(tuple(box.values()), abs=0.06))
    assert pickle.loads(pickle.dumps(report)) == report

    assert gloam.check(folder, model=files[1], page="page.html") == report
    assert Path("page.html").read_text().count("<figure") == len(report.suspects)
    with pytest.raises(ValueError, match="give a model too"):
        gloam.check(folder, page="page.html")
    with pytest.raises(ValueError, match="one data set"):
        gloam.check(folder, folder, model=model)
    with pytest.raises(FileNotFoundError):
        gloam.check("absent", model=model)


def test_export_writes_the_commands_file(model, files):
    run(BINARY, "export", *files, "--output", "plain.onnx")
    run(BINARY, "export", *files, "--output", "other.onnx", "--raw", "--dynamic_batch")
    assert model.export() == model.export(format="onnx") == Path("m.onnx")
    assert Path("m.onnx").read_bytes() == Path("plain.onnx").read_bytes()
    path = model.export(Path("new/a.onnx"), raw=True, dynamic_batch=True)
    assert path.read_bytes() == Path("other.onnx").read_bytes()

    Path("link.onnx").symlink_to("m.weights")
    with pytest.raises(gloam.Error, match="not an ONNX model"):
        model.export("link.onnx")
    with pytest.raises(ValueError, match="only format"):
        model.export("m.weights")
    with pytest.raises(ValueError, match="only 'onnx'"):
        model.export(format="engine")
