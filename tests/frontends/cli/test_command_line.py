"""Flags, help and mistakes; and info, forward and bench."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

COMMANDS = ["detect", "classify", "detector test", "classifier predict", "info", "forward", "bench"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(gloam, command):
    assert command in gloam("help", "darknet" if " " in command else "gloam").stdout
    for flag in ("--help", "-help", "-h"):
        assert f"Example:\n  gloam {command} " in gloam(*command.split(), flag).stdout
    assert "--help" in gloam(*command.split(), status=2).stderr


@pytest.mark.parametrize(
    "line",
    [
        "detector test m.data m.cfg m.weights a.ppm -thresh 0.6 -ext_output",
        "detector test --thresh .6 m.data --ext-output m.cfg m.weights a.ppm",
        "-thresh 0.6 detector -ext_output test m.data m.cfg -nogpu m.weights a.ppm",
        "detector test m.data m.cfg m.weights -thresh=0.6 --ext_output -- a.ppm",
        "detector test m.data m.cfg m.weights a.ppm --Thresh 0.6 --EXTOUTPUT --dont-show -noshow",
        "Detector test m.data m.cfg m.weights a.ppm -thresh 0.6 -ext.output --no-colour --color",
    ],
)
@pytest.mark.usefixtures("model")
def test_flags_have_any_spelling_and_place(gloam, line):
    done = gloam(*line.split())
    assert "dog: 75%\t(left_x" in done.stdout
    assert "cat" not in done.stdout
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("detect m.cfg m.weights a.ppm -thresh 25", 2, "'25' is not a number from 0 to 1"),
        ("detect m.cfg m.weights a.ppm -thresh 0,5", 2, "'0,5' is not a number"),
        ("detect m.cfg m.weights a.ppm -out -ext_output", 2, "-out needs a value"),
        ("detect m.cfg m.weights a.ppm -threads 9999", 1, "the limit of 1024"),
        ("detect m.cfg m.weights a.ppm -backend gpu", 2, "{cpu,reference,cuda,cuda-host}"),
        ("detect m.cfg m.weights a.ppm -precision fp16 -nogpu", 1, "only a GPU has fp16"),
        ("detect m.cfg m.weights a.ppm -i -1", 0, "Wrote predictions.jpg"),
        ("detect m.cfg m.weights -gpus 0,1 a.ppm", 2, "unknown flag -gpus 0,1"),
        ("detect m.cfg m.weights a.ppm -out no/r.json", 1, "cannot write no/r.json"),
        ("detect m.cfg absent.weights a.ppm", 1, "cannot open absent.weights"),
        ("detect m.data m.cfg m.weights a.ppm", 2, "`gloam detector test` does"),
        ("detector test m.cfg m.weights a.ppm", 2, "`gloam detect` needs none"),
        ("detect m.cfg m.weights list.txt", 2, "on stdin: < list.txt"),
        ("detect m.cfg m.weights -out a.ppm", 2, "would write JSON to a.ppm"),
        ("detect m.cfg m.weights a.ppm -out m.weights", 2, "would write JSON to m.weights"),
        ("info m.cfg --size 32by32", 2, "not a width and height"),
    ],
)
@pytest.mark.usefixtures("model")
def test_mistakes_are_explained(gloam, line, status, message):
    assert message in gloam(*line.split(), status=status).stderr


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("start", ["forward m.cfg", "bench m.cfg", "detect m.cfg m.weights"])
def test_an_empty_argument_is_a_mistake(gloam, start):
    assert "the argument is empty" in gloam(*start.split(), "", status=2).stderr


def test_the_first_of_two_values_wins(gloam, model):
    done = gloam("detector", "test", "m.data", *model, "a.ppm", "-thresh", "0.6", "-thresh", "0.1")
    assert "cat" not in done.stdout
    assert "ignoring the second --thresh: it is already given, as 0.6" in done.stderr


def test_warnings_stay_out_of_the_result_file_when_stderr_is_closed(gloam, model):
    images = ["a.ppm", "absent.jpg"]
    gloam("detect", *model, *images, "-out", "r.json", status=1, preexec_fn=lambda: os.close(2))
    assert len(json.loads(Path("r.json").read_text())) == 1


def test_a_full_disk_is_a_failure(gloam, model):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in gloam("info", model[0], stdout=full, status=1).stderr


def test_info(gloam, model):
    info = json.loads(gloam("info", model[0], "--json").stdout)
    assert info["weights_bytes"] == Path(model[1]).stat().st_size
    assert [layer["type"] for layer in info["layers"]] == ["avgpool", "convolutional", "yolo"]
    assert info["layers"][1]["output"] == {"width": 1, "height": 1, "channels": 7}
    assert (info["parameters"], info["flops"]) == (28, 42)
    assert gloam("info", model[0]).stdout.splitlines()[3].split()[:5] == [
        "1",
        "convolutional",
        "1x1/1",
        "1x1x7",
        "28",
    ]


def test_info_allocates_no_network(gloam):
    layers = "[conv]\nfilters=40000\n" * 1000
    Path("huge.cfg").write_text("[net]\nwidth=200\nheight=200\nchannels=40000\n" + layers)
    assert json.loads(gloam("info", "huge.cfg", "--json").stdout)["weights_bytes"] > 6e12


def test_forward_takes_its_batch_from_the_input(gloam, model):
    batch = np.random.default_rng(0).random((3, 3, 8, 8), np.float32)
    np.save("x.npy", batch)
    gloam("forward", *model, "--input", "x.npy", "--layers", "0,2", "--output", "out")
    np.testing.assert_allclose(np.load("out/0.npy"), batch.mean((2, 3), keepdims=True), rtol=1e-5)
    assert np.load("out/2.npy").shape == (3, 7, 1, 1)


def test_forward_does_not_take_nan_for_an_image_without_objects(gloam, model):
    np.save("x.npy", np.full((1, 3, 8, 8), np.nan, np.float32))
    done = gloam("forward", *model, "--input", "x.npy", "--thresh", "0.5", status=1)
    assert "NaN or infinite" in done.stderr


def test_forward_explains_a_wrong_input(gloam, model):
    def error(*flags, status=1):
        return gloam("forward", *model, "--input", "x.npy", *flags, status=status).stderr

    np.save("x.npy", np.zeros((1, 3, 8, 8), np.int16))
    assert "must be float" in error()
    np.save("x.npy", np.zeros((1, 8, 8, 3), np.float32))
    assert "(1, 8, 8, 3), but the network takes (batch, 3, 8, 8)" in error()
    np.save("x.npy", np.zeros((1, 3, 8, 8), np.float32))
    assert "has layers 0 to 2" in error("--layers", "3", status=2)
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert "needs 768 bytes of values, but it has 767" in error()


def test_bench(gloam, model):
    report = json.loads(
        gloam("bench", *model, "--runs", "3", "--threads", "2", "--profile", "--json").stdout
    )
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert report["peak_rss_mb"] > 0
    assert [(row["layer"], row["kernel"]) for row in report["profile"]] == [
        (0, "mean pool 8x8"),
        (1, "direct 1x1"),
    ]
    product = report["profile"][1]
    assert product["share_of_peak"] == pytest.approx(product["gflops"] / report["peak_gflops"])
    assert "GFLOP/s" in gloam("bench", model[0], "--runs", "1", "--batch", "2", "--profile").stdout
