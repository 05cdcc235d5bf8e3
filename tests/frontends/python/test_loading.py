"""Each way to say which model, and its download."""

import os
import pickle
import pty
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import CLASSIFIER, PACKAGES, RECURRENT, run_script, write_model

import gloam

DEFAULT = "yolo-fastest-1.1-xl"


def test_a_folder_or_either_file(model, photo, monkeypatch):
    Path("project").mkdir()
    for file in Path().glob("m.*"):
        shutil.move(file, "project")
    loaded = [
        gloam.load("project"),
        gloam.load(Path("project/m.cfg")),
        gloam.load("project/m.weights"),
        gloam.load(weights="project/m.weights"),
        gloam.load(cfg="project/m.cfg", weights="project/m.weights"),
    ]
    monkeypatch.chdir("/")
    for each in (*loaded, *pickle.loads(pickle.dumps(loaded))):
        assert each(photo) == model.detect(photo)


def test_a_name_is_fetched_once_and_quietly(mirror, data, capfd, monkeypatch):
    model = gloam.load("yolo-fastest-1.1")
    assert "dog" in {d.name for d in model(data / "images/dog.jpg")}
    assert repr(model).startswith("<gloam.Model 'yolo-fastest-1.1':")
    assert len(mirror.fetched) == 3
    monkeypatch.setenv("GLOAM_OFFLINE", "1")
    assert gloam.load("yolo-fastest-1.1").names == model.names
    assert capfd.readouterr() == ("", "")


@pytest.mark.usefixtures("mirror")
def test_the_default_and_its_pickle_ignore_a_folder_of_that_name(files, model_cache):
    Path(DEFAULT).mkdir()
    for file in files:
        shutil.move(file, DEFAULT)
    model = gloam.load()
    pickled = pickle.dumps(model)
    shutil.rmtree(model_cache)
    for each in (model, pickle.loads(pickled)):
        assert (each.task, each.names[0]) == ("detect", "person")


def test_a_model_that_cannot_be_had(files):
    with pytest.raises(OSError, match="GLOAM_OFFLINE"):
        gloam.load()
    with pytest.raises(FileNotFoundError, match="gloam models"):
        gloam.load("yolo-fastest")
    with pytest.raises(FileNotFoundError) as caught:
        gloam.load("https://me:sesame@127.0.0.1/m.weights")
    assert "sesame" not in str(caught.value)
    Path(files[1]).unlink()
    with pytest.raises(FileNotFoundError, match="weights"):
        gloam.load(files[0])


@pytest.mark.usefixtures("mirror")
def test_a_terminal_shows_the_download():
    screen, terminal = pty.openpty()
    variables = {**os.environ, "PYTHONPATH": str(PACKAGES), "TERM": "xterm"}
    command = [sys.executable, "-B", "-c", "import gloam; gloam.load()"]
    subprocess.run(command, stderr=terminal, env=variables, check=True, timeout=100)
    os.close(terminal)
    shown = os.read(screen, 4096).decode(errors="replace")
    os.close(screen)
    assert DEFAULT in shown
    assert "[#" in shown


@pytest.mark.usefixtures("model_cache")
def test_ctrl_c_ends_a_stalled_download(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.delenv("GLOAM_OFFLINE")
        monkeypatch.setenv("GLOAM_MODEL_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        printed = run_script("""
            import signal
            from gloam import load
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.4)
            try:
                load()
            except KeyboardInterrupt as error:
                print("interrupted", error.__context__)
        """)
    assert printed == "interrupted None\n"


def test_calling_a_model_does_its_task(model, photo):
    classifier = gloam.load(*write_model("c", CLASSIFIER, range(26)), dialect="alexeyab")
    rnn = gloam.load(*write_model("r", RECURRENT, [0.5] * 123), dialect="alexeyab")
    assert (model.task, classifier.task, rnn.task) == ("detect", "classify", "text")
    assert model(photo, 0.6) == model.detect(photo, 0.6)
    assert classifier(photo, top=1) == classifier.classify(photo)[:1]
    with pytest.raises(ValueError, match="call forward or step"):
        rnn(photo)


def test_an_onnx_file_keeps_its_preprocessing_in_a_pickle(data):
    file, photo = data / "onnx/squeezenet-fp16.onnx", data / "images/dog.jpg"
    with pytest.raises(ValueError, match="`preprocessing` in Python"):
        gloam.load(file)
    with pytest.raises(ValueError, match="must be one of"):
        gloam.load(file, preprocessing="guess")
    model = pickle.loads(pickle.dumps(gloam.load(file, preprocessing="caffe")))
    best = model(photo)[0]
    assert (best.class_id, best.score) == (537, pytest.approx(0.74, abs=0.02))
