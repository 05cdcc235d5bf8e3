"""Training and evaluation."""

import dataclasses
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import CLASSIFIER, RECURRENT, run_script, write_model
from PIL import Image
from program import BINARY, run

import gloam


@pytest.fixture
def train(files, labelled):
    return lambda *weights, **options: gloam.train(
        labelled, files[0], *weights, seed=1, threads=1, **options
    )


def test_a_run_reports_each_iteration_and_equals_the_commands(train):
    seen = []
    with pytest.warns(gloam.GloamWarning, match="no best weights"):
        result = train(callback=seen.append, measure_score=True, chart_folder="charts")
    assert (seen[-1].score_caveat, seen[-1].best_score) == ("a score on training images", None)
    assert [now.iteration for now in seen] == list(range(1, 13))
    assert (result.is_finished, result.seed, result.progress) == (True, 1, seen[-1])
    assert seen[0].score is None
    assert Path("charts/chart.png").exists()
    assert pickle.loads(pickle.dumps(result)) == result
    evaluation = gloam.load("m.cfg", result.weights).evaluate("list.txt")
    assert result.progress.score == pytest.approx(evaluation.mean_average_precision)

    ours = result.weights.read_bytes()
    result.weights.unlink()
    command = [BINARY, "detector", "train", "m.data", "m.cfg", "--seed", "1", "--threads", "1"]
    run(*command)
    assert result.weights.read_bytes() == ours


@pytest.mark.usefixtures("labelled")
def test_a_folder_trains_and_resumes_as_with_the_command(files):
    Path("pets").mkdir()
    for index in range(10):
        pixels = np.random.default_rng(index).integers(256, size=(32, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(f"pets/{index}.png")
        Path(f"pets/{index}.txt").write_text(f"{index % 2} .5 .5 .4 .3")
    Path("pets/classes.txt").write_text("cat\ndog\n")
    options = {"model": files[1], "iterations": 6, "size": 32, "threads": 1}
    stopped = gloam.train("pets", **options, callback=lambda now: now.iteration < 2)
    assert (stopped.is_finished, stopped.map50, stopped.report) == (False, None, None)
    seen = []
    result = gloam.train([Path("pets")], **options, callback=seen.append)
    assert [now.iteration for now in seen] == [3, 4, 5, 6]
    assert (result.project, result.batch, result.size) == (Path("pets-project"), 8, (32, 32))
    assert result.map50_95 == gloam.load(result.project).val().map50_95
    assert result.report.is_file()
    assert pickle.loads(pickle.dumps(result)) == result

    flags = [word for key, value in options.items() for word in (f"--{key}", str(value))]
    run(BINARY, "train", "pets", *flags, "--output", "other")
    assert Path("other/backup/pets_final.weights").read_bytes() == result.weights.read_bytes()
    with pytest.raises(TypeError, match="epochs= is only for training without a cfg"):
        gloam.train("m.data", files[0], epochs=2)
    with pytest.raises(TypeError, match="clear= is only for training with a cfg"):
        gloam.train("pets", clear=True)
    with pytest.raises(ValueError, match="with its unit"):
        gloam.train("pets", time="5")
    with pytest.raises(gloam.Error, match="give only one"):
        gloam.train("pets", time="5m", epochs=2)
    with pytest.raises(FileNotFoundError):
        gloam.train("absent")


def test_a_stopped_or_failed_run_goes_on_exactly(train):
    def fail_at_8(now):
        if now.iteration == 8:
            raise KeyError("mine")

    whole = train(backup_folder="whole").weights.read_bytes()
    stopped = train(callback=lambda now: np.int64(now.iteration) < 5)
    assert (stopped.is_finished, stopped.progress.iteration) == (False, 5)
    with pytest.raises(KeyError, match="mine"):
        train(stopped.weights, callback=fail_at_8)
    seen = []
    assert train(stopped.weights, callback=seen.append).weights.read_bytes() == whole
    assert seen[0].iteration == 9


def test_a_new_run_moves_the_earlier_one_aside_and_a_second_at_once_is_refused(train):
    def start_another(_):
        with pytest.raises(gloam.Error, match="another training run"):
            train()
        return False

    first = train(callback=start_another).weights
    weights = first.read_bytes()
    with pytest.warns(gloam.GloamWarning, match="moved to backup/earlier-run-1"):
        train()
    assert Path("backup/earlier-run-1", first.name).read_bytes() == weights


def test_a_classifier_learns():
    for colour in ("red", "blue"):
        Image.new("RGB", (2, 2), colour).save(f"{colour}.png")
        Image.new("RGB", (3, 3), colour).save(f"{colour}2.png")
    Path("valid.txt").write_text("red2.png\nblue2.png\n")
    Path("list.txt").write_text("red.png\nblue.png\n")
    Path("c.names").write_text("red\nblue\n")
    Path("c.data").write_text("train=list.txt\nvalid=valid.txt\nlabels=c.names\n")
    cfg, _ = write_model("c", CLASSIFIER, [])
    result = gloam.train("c.data", cfg, seed=1, measure_score=True, dialect="alexeyab")
    assert result.progress.best_score == 1
    model = gloam.load(cfg, result.weights, dialect="alexeyab")
    assert model.classify("blue.png")[0].name == "blue"


def test_a_recurrent_model_learns_a_cycle():
    Path("cycle.txt").write_text("0 1 2")
    cfg, _ = write_model("r", RECURRENT, [])
    result = gloam.train(
        "cycle.txt", cfg, tokenized=True, validation_text="cycle.txt", seed=1, threads=1
    )
    assert result.progress.validation_loss < 0.2
    model = gloam.load(cfg, result.weights, dialect="alexeyab")
    assert [model.step(symbol).argmax() for symbol in np.eye(3)] == [1, 2, 0]
    with pytest.raises(ValueError, match="no score"):
        gloam.train("cycle.txt", cfg, measure_score=True)


def test_faults_in_training(train):
    with pytest.raises(FileNotFoundError):
        train("absent.weights")
    with pytest.raises(TypeError, match="callback"):
        train(callback=3)
    with pytest.raises(ValueError, match="is a detector"):
        train(tokenized=True)
    Path("3.png").unlink()
    with pytest.warns(gloam.GloamWarning) as caught:
        train()
    assert "list.txt:4" in str(caught[0].message)
    assert caught[0].filename == __file__
    Path("0.txt").write_text("7 0.5 0.5 0.5 0.5\n")
    with pytest.warns(gloam.GloamWarning), pytest.raises(gloam.Error, match=r"0\.txt:1"):
        train()


@pytest.mark.usefixtures("files", "labelled")
def test_lack_of_memory_in_training():
    Path("big.cfg").write_text(Path("m.cfg").read_text().replace("=16", "=12000"))
    assert "of memory" in run_script("""
        import gloam, resource
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        try:
            gloam.train("m.data", "big.cfg", threads=1)
        except MemoryError as error:
            print(error)
    """)


def test_evaluation_equals_the_commands(model, files, labelled):
    report = run(BINARY, "detector", "map", labelled, *files).stdout
    expected = float(re.search(r"mAP@0\.50\) = ([\d.]+)", report)[1])
    result = model.evaluate(Path("list.txt"))
    assert 0 < result.mean_average_precision == pytest.approx(expected, abs=1e-6)
    assert (result.images, result.listed_images, result.training_images) == (4, 4, 0)
    assert model.evaluate(labelled) == dataclasses.replace(result, training_images=4)
    counts = [(one.name, one.true_positives + one.false_negatives) for one in result.classes]
    assert counts == [("cat", 2), ("dog", 2)]
    assert pickle.loads(pickle.dumps(result)) == result
    coco = model.evaluate("list.txt", protocol="coco")
    assert coco.mean_average_precision < result.mean_average_precision
    with pytest.raises(ValueError, match="recall points"):
        model.evaluate("list.txt", recall_points=1)
    with pytest.raises(FileNotFoundError):
        model.evaluate("absent.txt")
