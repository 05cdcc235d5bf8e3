"""What a user of Ultralytics types either works, or says what to type."""

import pickle
import sys

import numpy as np
import pytest
from PIL import Image, ImageShow

import gloam


@pytest.mark.usefixtures("photo")
def test_those_that_work(model, files):
    from gloam import YOLO  # noqa: PLC0415

    expected = model.detect("a.png")
    assert YOLO(*files).predict(source="a.png", conf=expected[2].score) == expected[:2]
    assert model("a.png", iou=0) == model.detect("a.png", nms_threshold=0) != expected
    assert gloam.load(*files, size=32).input_shape == (3, 32, 32)
    assert model.names[expected.class_ids[0]] == expected[0].name
    assert type(pickle.loads(pickle.dumps(model.names))) is tuple
    with pytest.raises(TypeError, match="only one"):
        model("a.png", threshold=0.5, conf=0.5)


@pytest.mark.parametrize(
    ("guess", "hint"),
    [
        ("model('a.png', imgsz=416)", "gloam.load(MODEL, size=416)"),
        ("model('a.png', imgsz=[352, 608])", "size=(608, 352)"),
        ("model('a.png', size=(608, 352))", "size=(608, 352)"),
        ("model('a.png', imgsz=None)", "size=(WIDTH, HEIGHT)"),
        ("model.export(imgsz=[320])", "size=320"),
        ("gloam.load('m.cfg', imgsz=416)", "give size=416"),
        ("model('a.png', max_det=1)", "model(image)[:1]"),
        ("model('a.png', save_txt=True)", "--csv found.csv"),
        ("model('a.png').save_txt('a.txt')", "--csv found.csv"),
        ("gloam.train(data='data.yaml', imgsz=320)", "give size=320"),
        ("gloam.train('.', time=0.5)", "needs its unit"),
        ("gloam.train('.', 'yolo11n.onnx')", "as model="),
        ("model('a.png', device='cpu', save=True)", "gpu=0)\ndetect() takes no save="),
        ("model('a.png', treshold=0.5)", "unexpected keyword argument 'treshold'"),
        ("gloam.load('m.cfg', device=0)", "gpu=0"),
        ("model.train(data='data.yaml')", "gloam.train(FOLDER, model=MODEL"),
        ("model.names.items()", "dict(enumerate(model.names))"),
        ("model('a.png')[0].boxes", "leave out [0]"),
        ("model('a.png')[0].plot()", "use found.plot"),
        ("model('a.png')[0].conf", "use .score"),
        ("model('a.png').plot()[..., ::-1]", ".to_array()"),
        ("model('a.png').plot().copy()", ".to_array('bgr')"),
        ("model(['a.png'])[0].boxes", "found.xyxy"),
        ("model(['a.png'])[0].show()", "found.plot().show()"),
        ("model(['a.png'])[0].save()", "found.plot().save("),
    ],
)
@pytest.mark.usefixtures("photo")
def test_those_that_get_a_hint(model, guess, hint):
    with pytest.raises((AttributeError, TypeError)) as caught:
        eval(guess, {"gloam": gloam, "model": model})
    assert hint in str(caught.value)


def test_pillow_and_numpy_take_a_picture(model, photo):
    found = model(photo)
    for make in found.plot, lambda: found.crops()[0]:
        # Each outlives its picture.
        image, array = Image.fromarray(make()), np.asarray(make())
        np.testing.assert_array_equal(image, make().to_array())
        np.testing.assert_array_equal(array, make().to_array())


def test_show(model, photo, monkeypatch):
    picture, shown = model(photo).plot(), []
    monkeypatch.setattr(ImageShow, "show", lambda image: shown.append(image) or True)
    picture.show()
    assert gloam.draw(shown[0], []) == picture
    monkeypatch.setattr(ImageShow, "show", lambda _image: False)
    with pytest.raises(gloam.Error, match="no image viewer"):
        picture.show()
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ImportError, match="pip install pillow"):
        picture.show()
