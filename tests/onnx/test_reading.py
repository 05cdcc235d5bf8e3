"""ONNX files as models: each family against ONNX Runtime, real files, and bad ones."""

import importlib
import json
import random
import re
from pathlib import Path

import families
import numpy as np
import pytest
from exported import forward, read_detections
from families import FAMILIES, Graph
from imported import TOLERANCE, Original
from program import BINARY, IS_SANITIZED, run

pytest.importorskip("onnxruntime", reason="run scripts/install-deps test")
onnx = pytest.importorskip("onnx", reason="run scripts/install-deps test")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).bytes(96 * 40 * 3)
    Path("wide.ppm").write_bytes(b"P6 96 40 255\n" + pixels)


def gloam(*words, status=0):
    return run(BINARY, *words, status=status)


def saved(model, **options):
    onnx.save(model, "m.onnx", **options)
    return Path("m.onnx").absolute()


def refusal(model, *flags):
    return gloam("detect", saved(model), "wide.ppm", *flags, status=1).stderr


def objects(*words):
    return json.loads(gloam("detect", *words, "--no_pictures", "--jsonl").stdout)["objects"]


def cfg_of(model, *flags):
    gloam("convert", saved(model), *flags)
    return Path("m.cfg").read_text().split()


def assert_agrees(path, layout, tmp_path, original=None):
    errors = Original(original or path, layout).errors(path, tmp_path)
    assert max(errors.values()) <= TOLERANCE, errors


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_agrees_with_onnx_runtime(tmp_path, family):
    make, layout = FAMILIES[family]
    assert_agrees(saved(make()), layout, tmp_path)


def test_the_comparison_notices_another_network(tmp_path):
    onnx.save(families.v11(), "other.onnx")
    errors = Original(Path("other.onnx"), "columns").errors(saved(families.v8()), tmp_path)
    assert min(errors.values()) > 10 * TOLERANCE


def test_activations_and_batch_norms_fuse_and_the_tail_becomes_heads():
    sections = [word for word in cfg_of(families.v11()) if word.startswith("[")]
    kinds = "net convolutional route shortcut maxpool upsample attention anchor_free"
    assert set(sections) == {f"[{kind}]" for kind in kinds.split()}
    assert (sections.count("[attention]"), sections.count("[anchor_free]")) == (1, 3)


def test_raw_heads_need_their_anchors(tmp_path):
    assert "--anchors" in refusal(families.v7_raw())
    onnx.save(families.v5(), "decoded.onnx")
    flags = ["--anchors", ",".join(map(str, families.ANCHORS))]
    errors = Original(Path("decoded.onnx"), "rows").errors(Path("m.onnx"), tmp_path, flags)
    assert max(errors.values()) <= TOLERANCE


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    path = saved(families.v8(), save_as_external_data=True, location="m.data")
    assert_agrees(path, "columns", tmp_path)
    model = onnx.load(path, load_external_data=False)
    Path("inner").mkdir()

    def error(location):
        for tensor in model.graph.initializer:
            for entry in tensor.external_data[:1]:
                entry.value = location
        Path("inner/m.onnx").write_bytes(model.SerializeToString())
        return gloam("info", "inner/m.onnx", status=1).stderr

    Path("inner/link").symlink_to("../m.data")
    for location in "../m.data", str(tmp_path / "m.data"), "link":
        assert "only files in the model's own folder" in error(location)
    assert "is not beside the model" in error("m.data")
    Path("inner/m.data").write_bytes(Path("m.data").read_bytes()[:-1])
    assert "ends before its data does" in error("m.data")


def test_halves_are_widened_and_nodes_may_come_in_any_order(tmp_path):
    model = families.v11()
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            rounded = onnx.numpy_helper.to_array(tensor).astype(np.float16)
            cast = onnx.helper.make_node("Cast", [f"half {tensor.name}"], [tensor.name], to=1)
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, cast.input[0]))
            model.graph.node.append(cast)
    assert_agrees(saved(model), "columns", tmp_path)


@pytest.mark.parametrize("family", ["v5", "11", "26", "YOLOX", "ResNet"])
@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_quantised_files_stay_near_the_floats(tmp_path, family, form):
    quantization = importlib.import_module("onnxruntime.quantization")
    make, layout = FAMILIES[family]
    original = Original(saved(make()), layout)
    if form == "dynamic":
        quantization.quantize_dynamic("m.onnx", "q.onnx", weight_type=quantization.QuantType.QUInt8)
    else:

        class Samples(quantization.CalibrationDataReader):
            left = iter([{"images": original.input}])

            def get_next(self):
                return next(self.left, None)

        kind = quantization.QuantFormat[form]
        quantization.quantize_static("m.onnx", "q.onnx", Samples(), kind, per_channel=True)
    # What is left is the rounding of the weights to 8 bits.
    assert 0 < original.error_of(original.run_in_gloam(tmp_path, ["q.onnx"])) < 0.05


def test_another_size_and_a_batch_give_what_a_file_of_that_size_does(tmp_path, monkeypatch):
    onnx.save(families.v11(), "small.onnx")
    monkeypatch.setattr(families, "SIDE", 96)
    original = Original(saved(families.v11()), "columns")
    assert original.error_of(original.run_in_gloam(tmp_path, ["small.onnx"])) <= TOLERANCE
    flags = ["--size", "96x64", "--no_pictures", "--jsonl", "--conf", "0.6"]
    [alone] = gloam("detect", "small.onnx", "wide.ppm", *flags).stdout.splitlines()
    Path("same.ppm").write_bytes(Path("wide.ppm").read_bytes())
    both = gloam("detect", "small.onnx", "wide.ppm", "same.ppm", *flags).stdout.splitlines()
    scores = [[each["score"] for each in json.loads(line)["objects"]] for line in (alone, *both)]
    assert scores[0]
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "top", "order", "scale"),
    [(families.v8, 18, slice(None), 1 / 255), (families.yolox, 0, slice(None, None, -1), 1)],
)
def test_an_image_is_prepared_as_its_family_does(tmp_path, make, top, order, scale):
    """At twice the size, OpenCV's bilinear sampling takes the mean of each four pixels."""
    pixels = np.random.default_rng(0).integers(0, 256, (54, 128, 3), np.uint8)
    Path("big.ppm").write_bytes(b"P6 128 54 255\n" + pixels.tobytes())
    canvas = np.full((64, 64, 3), 114, np.float32)
    canvas[top : top + 27] = pixels.reshape(27, 2, 64, 2, 3).mean((1, 3))
    tensor = np.ascontiguousarray(canvas[..., order].transpose(2, 0, 1)[None] * np.float32(scale))
    forward(tmp_path, [saved(make()), "--thresh", "0"], tensor)
    expected = read_detections(tmp_path / "detections.json")
    found = [each["score"] for each in objects("m.onnx", "big.ppm", "--iou", "1", "--conf", "0.1")]
    scores = np.sort(expected["scores"], axis=None)[::-1]
    np.testing.assert_allclose(found, scores[scores > 0.1], atol=2e-3)


def test_names_come_from_the_metadata_and_survive_convert_and_export():
    def names(model):
        return {each["name"] for each in objects(model, "wide.ppm", "--conf", "0.01")}

    assert names(saved(families.v8())) == {"ant", "bee's", "céleri"}
    gloam("convert", "m.onnx", "--output", "new/m")
    gloam("export", "new/m.cfg", "--output", "back.onnx")
    assert names("new/m.cfg") == names("back.onnx") == names("m.onnx")
    assert objects("back.onnx", "wide.ppm") == objects("m.onnx", "wide.ppm")


def test_an_end_to_end_model_gets_its_count_and_no_nms():
    flags = "wide.ppm", "--conf", "0.01", "--iou", "0"
    assert len(objects(saved(families.v26(count=20)), *flags)) == 20


def test_preprocessing_is_never_guessed():
    assert "--preprocessing" in refusal(families.libre_v9())
    assert objects("m.onnx", "wide.ppm", "--preprocessing", "libreyolo") == objects(
        saved(families.libre_v9({"model_family": "yolo9"})), "wide.ppm"
    )
    saved(families.resnet())
    for words in ["classify", "wide.ppm"], ["trace", "wide.ppm"], ["convert"], ["export"]:
        assert "--preprocessing" in gloam(words[0], "m.onnx", *words[1:], status=1).stderr


@pytest.mark.parametrize("make", [families.v8, families.yolox])
@pytest.mark.parametrize(("op", "operand"), [("Gather", [2, 1, 0]), ("Div", np.float32(255))])
def test_a_graph_that_prepares_its_own_input_has_no_familys_preprocessing(make, op, operand):
    model = make()
    model.graph.input[0].name = "given"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(operand), "k"))
    axis = {"axis": 1} if op == "Gather" else {}
    model.graph.node.append(onnx.helper.make_node(op, ["given", "k"], ["images"], **axis))
    assert "--preprocessing" in refusal(model)


def test_yoloxs_tail_without_its_stem_is_not_taken_for_it():
    assert "--preprocessing" in refusal(families.yolox(focuses=False))


def test_a_top_k_that_only_shortens_the_table_leaves_nms_to_do():
    g = Graph(13)
    table = families.columns(g)
    _, places = g.TopK(g.ReduceMax(g.split(table, [4, 3], 1)[1], axes=[1]), [9], axis=2, count=2)
    short = g.GatherElements(table, g.Tile(places, [1, 7, 1]), axis=2)
    found = objects(saved(g.model(short, metadata=families.NAMES)), "wide.ppm")
    assert found == objects(saved(families.v8()), "wide.ppm")


def test_with_one_class_yolov7s_score_is_its_objectness(tmp_path, monkeypatch):
    monkeypatch.setattr(families, "CLASSES", 1)
    assert_agrees(saved(families.v7_with_nms()), "suppressed", tmp_path)


def test_one_logit_gets_a_logistic_and_a_map_is_no_classifier():
    flags = "wide.ppm", "--preprocessing", "stretch"
    g = Graph()
    logit = g.Gemm(g.Flatten(g.GlobalAveragePool("images")), np.zeros((3, 1)), [np.log(3)])
    assert "0: 0.75" in gloam("classify", saved(g.model(logit)), *flags).stdout
    g = Graph()
    assert (
        "gives a map"
        in gloam("classify", saved(g.model(g.conv("images", 2))), *flags, status=1).stderr
    )


def test_an_export_leaves_the_file_that_its_model_came_from():
    original = saved(families.v8()).read_bytes()
    gloam("convert", "m.onnx")
    for model in "m.cfg", "m.onnx":
        assert "m-exported.onnx" in gloam("export", model).stderr
    assert Path("m.onnx").read_bytes() == original


def test_a_classifiers_logits_become_probabilities():
    flags = "--preprocessing", "imagenet", "--top", "10"
    printed = gloam("classify", saved(families.resnet()), "wide.ppm", *flags).stdout
    assert sum(map(float, re.findall(r"^\d: (\S+)", printed, re.MULTILINE))) == pytest.approx(
        1, abs=1e-4
    )


@pytest.mark.parametrize(
    "line",
    [
        "info",
        "bench --runs 1",
        "trace wide.ppm",
        "trace wide.ppm --backward",
        "compare",
        "compare --backend cuda-host --inference",
        "explain --layer 0 --input wide.ppm",
    ],
)
def test_the_tools_take_the_file(line):
    command, *flags = line.split()
    assert gloam(command, saved(families.v11()), *flags).stdout


def test_the_commands_for_cfgs_say_what_to_do():
    saved(families.v8())
    assert "gloam convert m.onnx" in gloam("check", "m.onnx", status=1).stderr
    assert "gloam train" in gloam("init", ".", "--from", "m.onnx", status=1).stderr


def test_convert_replaces_no_edited_file():
    gloam("convert", saved(families.v8()))
    gloam("convert", "m.onnx")
    Path("m.weights").write_text("trained")
    assert "m.weights: this file exists, and differs" in gloam("convert", "m.onnx", status=1).stderr
    assert Path("m.weights").read_text() == "trained"


def test_what_is_not_supported_is_named_with_its_node():
    g = Graph()
    odd = g.conv(g.Sin(g.conv("images", 4)), 4)
    assert "the Sin node 'n1'" in refusal(g.model(odd))

    g = Graph()
    masks = g.model(families.columns(g), g.block("images", 4, 3, 4), metadata=families.NAMES)
    assert "segmentation" in refusal(masks)
    g = Graph()
    assert "'pose'" in refusal(g.model(families.columns(g), metadata={"task": "pose"}))
    g = Graph()
    halved = g.Mul(families.columns(g), 0.5)
    assert f"the Mul node '{g.nodes[-1].name}'" in refusal(g.model(halved))


def test_a_cut_file_or_a_huge_shape_is_refused():
    whole = families.v8().SerializeToString()
    for size in 0, 1, 100, len(whole) // 2:
        Path("m.onnx").write_bytes(whole[:size])
        assert "m.onnx: " in gloam("info", "m.onnx", status=1).stderr
    g = Graph()
    huge = g.Add("images", g.ConstantOfShape([1, 3, 2**20, 2**20]))
    assert "past the limit" in refusal(g.model(huge))


def damage(model, chance):
    node = chance.choice(model.graph.node)
    tensor = chance.choice([each for each in model.graph.initializer if len(each.dims) < 2])
    odd = chance.choice([0, 1, 2, 3, -1, -7, 1000, 2**31, 2**62])
    match chance.randrange(6):
        case 0:
            node.op_type = chance.choice(model.graph.node).op_type
        case 1:
            other = chance.choice(model.graph.node)
            node.input[chance.randrange(len(node.input))] = chance.choice([*other.input, ""])
        case 2:
            del node.input[-1]
        case 3 if node.attribute:
            attribute = chance.choice(node.attribute)
            attribute.i = odd
            attribute.ints[:1] = [odd][: len(attribute.ints)]
        case 4 if np.prod(tensor.dims):
            values = onnx.numpy_helper.to_array(tensor).copy()
            values.flat[chance.randrange(values.size)] = odd
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
        case _:
            chance.choice(model.graph.initializer).dims.append(1)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_damaged_graph_runs_or_is_explained(family):
    whole = FAMILIES[family][0]().SerializeToString()
    refused = 0
    for seed in range(25):
        model = onnx.load_from_string(whole)
        damage(model, random.Random(f"{family} {seed}"))
        Path("m.onnx").write_bytes(model.SerializeToString())
        done = gloam("bench", "m.onnx", "--runs", "1", "--threads", "1", status=None)
        assert done.returncode == 0 or done.stderr.startswith("error: m.onnx"), (seed, done.stderr)
        refused += done.returncode
    assert refused > 0


# From ONNX Runtime, with each family's own preprocessing.
REAL_FILES = {
    "yolox-nano": (40.7, "dog 86 133 207 193 336, bicycle 80 52 137 521 286, car 80 466 78 226 93"),
    "yolov5n-fp16": (
        47.2,
        "dog 76 132 215 181 331, car 70 468 80 221 89, bicycle 48 208 135 367 300",
    ),
    "yolov8n-int8": (
        52.2,
        "dog 96 131 219 177 321, bicycle 89 131 137 437 283, car 61 468 74 226 96",
    ),
    "yolo26n-int8": (
        52.9,
        "bicycle 94 126 128 439 301, dog 90 133 220 176 325, truck 81 461 71 224 99",
    ),
}


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_find_what_onnx_runtime_does(data, name):
    found = objects(data / f"onnx/{name}.onnx", data / "images/dog.jpg")
    for each, expected in zip(found[:3], REAL_FILES[name][1].split(", "), strict=True):
        label, percent, *box = expected.split()
        assert each["name"] == label
        assert 100 * each["score"] == pytest.approx(int(percent), abs=2)
        assert list(each["box"].values()) == pytest.approx(list(map(int, box)), abs=3)


@pytest.mark.skipif(IS_SANITIZED, reason="it takes minutes there")
@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_score_as_in_onnx_runtime(data, name):
    files = data / f"onnx/{name}.onnx", data / "datasets/coco-val/coco-val.data"
    table = gloam("val", *files, "--conf", "0.005", "--iou", "0.45").stdout
    score = float(re.search(r"(\S+) +\S+ +all$", table, re.MULTILINE)[1])
    assert 100 * score == pytest.approx(REAL_FILES[name][0], abs=0.5)


def test_the_real_classifier_takes_its_preprocessing_by_name(data):
    files = data / "onnx/squeezenet-fp16.onnx", data / "images/dog.jpg"
    printed = gloam("classify", *files, "--preprocessing", "caffe", "--top", "1").stdout
    dogsled = re.search(r"^537: (\S+)", printed, re.MULTILINE)
    assert float(dogsled[1]) == pytest.approx(0.74, abs=0.02)


def test_yolox_nano_is_fetched_by_name_and_has_cocos_names(data, mirror):
    assert objects("yolox-nano", data / "images/dog.jpg")[0]["name"] == "dog"
    assert mirror.fetched == ["yolox-nano.onnx"]
