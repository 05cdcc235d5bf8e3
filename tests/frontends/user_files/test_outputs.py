"""Every command against the rule for outputs.

An output never replaces an input, a checkpoint or a file of another kind, and a run that fails
keeps earlier results. Each line of the table is first run as it is, to learn which files it writes.
"""

import functools
import json
import re
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import CFG, HEADER, User
from program import BINARY, run

MODEL = "m.cfg m.weights"
FILES = f"m.data {MODEL}"
CLASSIFIER = "c.cfg c.weights"
IMAGE = "images/0.png"

# For each command, lines that between them make it write every kind of file that it can.
LINES = {
    "detect": [
        f"{MODEL} {IMAGE} -out r.json",
        f"{MODEL} images",
        f"{MODEL} {IMAGE} --output found.png",
        f"{MODEL} new.png --no_pictures --save_labels",
        f"{MODEL} new.png --no_pictures --save_labels voc",
        f"{MODEL} new.png --no_pictures --save_labels coco",
        f"{MODEL} pets/cat.png --no_pictures --save_labels",
        f"{MODEL} v.y4m",
        f"{MODEL} {IMAGE} --no_pictures --save_crop --conf 0 --classes 0 --iou 0",
        f"{MODEL} {IMAGE} --no_pictures --json r.json --jsonl r.jsonl --csv r.csv",
    ],
    "classify": [f"{CLASSIFIER} {IMAGE}"],
    "detector test": [f"{FILES} {IMAGE} -out r.json"],
    "detector demo": [f"{FILES} v.y4m -out_filename o.mkv", f"{FILES} v.y4m -prefix f -out r.json"],
    "classifier demo": [f"c.data {CLASSIFIER} v.y4m -dont_show -out_filename o.avi"],
    "init": ["images"],
    "train": ["images --model m.weights --iterations 2 --size 32"],
    "check": [
        "m.data m.cfg",
        "m.data m.cfg --sheet sheet.png",
        "m.data --model m.weights",
        "c.data --model c.weights --page p/a.html",
    ],
    "val": [f"{MODEL} m.data --report report", f"{CLASSIFIER} c.data --report report"],
    "detector train": ["m.data m.cfg -map -show_imgs -seed 1"],
    "classifier train": ["c.data c.cfg -topk -seed 1"],
    "rnn train": ["r.cfg -file list.txt -seed 1"],
    "detector calc_anchors": ["m.data m.cfg -show"],
    "detector map": [f"{FILES} --report report"],
    "detector valid": [FILES, f"coco.data {MODEL}"],
    "detector valid2": [FILES],
    "partial": [f"{MODEL} m.conv.1 1"],
    "average": ["m.cfg new.weights m.weights m.weights"],
    **{
        name: [f"{MODEL} new.weights"]
        for name in ("denormalize", "reset", "normalize", "rgbgr", "rescale")
    },
    "export": [f"{MODEL} --output m.onnx", MODEL],
    "convert": ["given.onnx"],
    "explain": ["m.cfg --layer 0 --figure layer.png"],
    "forward": [f"{MODEL} --input one.npy --thresh 0.5"],
    "step": [f"{MODEL} --input x.npy --truth t.npy --output new.weights"],
    "trace": [f"{CLASSIFIER} one.npy --dump dump"],
    "visualize": [f"{MODEL} {IMAGE} --maps 0"],
    **{f"{set_} test": [f"{MODEL} {IMAGE}"] for set_ in ("yolo", "coco")},
    **{f"{set_} demo": [f"{MODEL} v.y4m -out_filename o.mp4"] for set_ in ("yolo", "coco")},
    **{f"{set_} train": ["m.cfg -seed 1"] for set_ in ("yolo", "coco")},
    **{f"{set_} valid": [MODEL] for set_ in ("yolo", "coco")},
}
# These write only to stdout.
PRINTING = {
    "classifier predict": f"c.data {CLASSIFIER} {IMAGE}",
    **{
        f"classifier {name}": f"c.data {CLASSIFIER}"
        for name in ("valid", "valid10", "validmulti", "validcrop", "validfull", "label", "test")
    },
    "rnn generate": "r.cfg r.weights -len 3",
    "rnn valid": "r.cfg r.weights",
    "detector recall": FILES,
    "yolo recall": MODEL,
    "coco recall": MODEL,
    "info": "m.cfg",
    "ops": "m.cfg",
    "bench": "m.cfg --runs 1",
    "speed": "m.cfg 1",
    "gradcheck": "c.cfg",
    "compare": "c.cfg",
    "models": "",
    "devices": "",
    "completion": "bash",
}
BUILT_IN_LISTS = """voc/train.txt voc/2007_test.txt voc.2007.test coco.trainval.txt coco_val_5k.list
    voc/test/2007_test.txt"""
ALL_LINES = [f"{command} {line}" for command, lines in LINES.items() for line in lines]
every_line = pytest.mark.parametrize("line", ALL_LINES)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def start(line, **options):
    words = [*line.split(), "--threads", "1"]
    done = run(BINARY, *words, status=None, input=b"some text", text=False, **options)
    assert done.returncode in {0, 1, 2}, done.stderr
    return done


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with the inputs of every line."""
    user = User(tmp_path_factory.mktemp("project"), "command")
    folder, random = user.folder, np.random.default_rng(0)
    user.write("coco.data", "classes=2\nvalid=list.txt\nnames=m.names\neval=coco\n")
    for name in BUILT_IN_LISTS.split():
        user.write(f"data/{name}", (folder / "list.txt").read_text())
    for name in "new.png", "pets/cat.png", "pets/dog.png":
        user.write(name, (folder / IMAGE).read_bytes())
    user.write("v.y4m", b"YUV4MPEG2 W16 H16 F25:1 C420\n" + 2 * (b"FRAME\n" + random.bytes(384)))
    np.save(folder / "x.npy", random.random((4, 3, 16, 16), np.float32))
    np.save(folder / "one.npy", random.random((1, 3, 16, 16), np.float32))
    np.save(folder / "t.npy", np.full((4, 1, 5), [0.5, 0.5, 0.3, 0.3, 1], np.float32))

    user.write("pets.txt", "pets/cat.png\npets/dog.png\n")
    user.write("c.data", "train=pets.txt\nvalid=pets.txt\ntest=pets.txt\nlabels=m.names\n")
    net = CFG[: CFG.index("[convolutional]")]
    user.write("c.cfg", f"{net}[conv]\nfilters=2\nactivation=linear\n[avgpool]\n[softmax]\n")
    user.write("c.weights", HEADER + random.random(8, np.float32).tobytes())
    user.write("r.cfg", "[net]\ninputs=128\nmax_batches=2\n[connected]\noutput=128\n[softmax]\n")
    user.write("r.weights", HEADER + random.random(129 * 128, np.float32).tobytes())
    run(BINARY, "export", *MODEL.split(), "--output", "given.onnx", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def finished(project, tmp_path_factory):
    """A copy of the project in which a line has been run."""

    @functools.cache
    def folder_after(line):
        folder = shutil.copytree(project, tmp_path_factory.mktemp("run"), dirs_exist_ok=True)
        done = start(line, cwd=folder)
        assert done.returncode == 0, done.stderr
        return folder

    return folder_after


@pytest.fixture
def outputs(line, project, finished):
    """The line's files: of those in one folder with one extension, the first."""
    written = sorted(contents(finished(line)).keys() - contents(project).keys(), reverse=True)
    assert written
    return list({(path.parent, path.suffix): path for path in written}.values())


@pytest.fixture
def fresh(project, tmp_path_factory, monkeypatch):
    """Moves into a new copy of the project, and makes the folder for an output."""

    def enter(output=Path(), source=project):
        monkeypatch.chdir(shutil.copytree(source, tmp_path_factory.mktemp("t"), dirs_exist_ok=True))
        output.parent.mkdir(parents=True, exist_ok=True)

    return enter


def assert_nothing_is_lost(line, **options):
    """Training may move an earlier run's files aside. Otherwise each stays where it is."""
    before = contents(".")
    done = start(line, **options)
    after = contents(".")
    for path, content in before.items():
        is_moved = " train " in line and content in after.values()
        assert after.get(path) == content or is_moved, f"{path} is lost; {done.stderr}"
    return done


def test_the_table_has_every_command():
    usage = run(BINARY, "--help").stdout + run(BINARY, "help", "darknet").stdout
    rows = [
        re.split(r" +(?=[A-Z])", row)[0] for row in re.findall(r"^  (\S.*)", usage, re.MULTILINE)
    ]
    names = {name.strip() for row in rows for name in row.split(",") if name}
    assert names == LINES.keys() | PRINTING.keys()


@pytest.mark.parametrize("command", PRINTING)
def test_the_others_write_no_file(command, project, finished):
    assert contents(finished(f"{command} {PRINTING[command]}")) == contents(project)


@every_line
def test_a_file_of_another_kind_is_kept(line, outputs, fresh):
    for output in outputs:
        for foreign in b"[net]\nwidth=32\n", b"PK\3\4\0\0 an archive":
            fresh(output)
            output.write_bytes(foreign)
            assert_nothing_is_lost(line)


@every_line
def test_an_input_is_kept(line, outputs, fresh):
    """Each output is a link to an input of its own kind, if the line has one."""
    kinds = {
        ".png": ".jpg .png",
        ".weights": ".weights .1",
        ".npy": ".npy",
        ".y4m": ".mp4 .mkv .avi",
    }
    inputs = [Path(word) for word in line.split() if Path(word).suffix in kinds]
    if re.search(r"(m|coco)\.data|images( |$)", line) and not re.search("test|demo", line):
        inputs.append(Path(IMAGE))
    for output in outputs:
        fresh(output)
        alike = [path for path in inputs if output.suffix in kinds[path.suffix].split()]
        output.symlink_to(next(filter(Path.exists, [*alike, Path("m.cfg")])).resolve())
        assert_nothing_is_lost(line)


@every_line
def test_a_checkpoint_is_kept(line, outputs, fresh, finished):
    backup = finished(f"detector train {LINES['detector train'][0]}") / "backup"
    for output in outputs:
        fresh(output)
        shutil.copy(backup / "m_last.weights", output)
        shutil.copy(backup / "m_last.weights.state", f"{output}.state")
        assert_nothing_is_lost(line)


@every_line
def test_a_full_disk_keeps_earlier_results(line, fresh, finished):
    fresh(source=finished(line))
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (5, 5))
    done = assert_nothing_is_lost(line, preexec_fn=limit)
    # A label file that exists is not written again, and `check` needs no picture for its verdict.
    assert done.returncode != 0 or re.search("save_labels|^check", line)
    assert not list(Path().rglob("*.part"))


# A new training run and `init` replace nothing.
@pytest.mark.parametrize(
    "line", [line for line in ALL_LINES if not re.search(" train |^init", line)]
)
def test_a_replaced_file_keeps_its_permissions(line, outputs, fresh, finished):
    fresh(source=finished(line))
    for output in outputs:
        output.chmod(0o600)
    done = start(line)
    assert done.returncode == 0, done.stderr
    assert {output.stat().st_mode & 0o777 for output in outputs} == {0o600}


def test_a_log_is_added_to(fresh):
    fresh()
    for name in "run.log", "run.txt":
        for _ in range(2):
            assert start(f"ops m.cfg --log {name}").stdout == b""
        assert Path(name).read_bytes() == 2 * start("ops m.cfg").stdout


@pytest.mark.parametrize(
    "log",
    ["list.txt", "pets.txt", "images/1.txt", "v.y4m", "x.npy", "m.cfg", "names.txt", "classes.txt"],
)
def test_a_log_is_never_another_file(fresh, log):
    fresh()
    for names in "names.txt", "classes.txt":
        shutil.copy("m.names", names)
    done = assert_nothing_is_lost(f"detector map {FILES} --names names.txt --log {log}")
    assert done.returncode != 0
    assert log.encode() in done.stderr


def test_the_list_on_stdin_is_an_input(typist):
    with Path("list.txt").open() as paths:
        done = typist.command("detect", *MODEL.split(), "-out", "list.txt", stdin=paths, status=2)
    assert "list.txt is an input of this run" in done.stderr


def test_an_image_further_down_that_list_is_an_input(typist):
    before = contents(".")
    with Path("list.txt").open() as paths:
        typist.command("detect", *MODEL.split(), "--output", "images/2.png", stdin=paths, status=2)
    assert contents(".") == before


def test_a_log_is_no_other_output(fresh):
    fresh()
    done = start(f"detect {MODEL} {IMAGE} -out r.json --log r.json")
    assert done.returncode == 1
    assert b"r.json is being written" in done.stderr


def test_an_empty_label_file_is_no_log(fresh):
    fresh()
    Path("images/1.txt").write_text("")
    assert assert_nothing_is_lost(f"detector map {FILES} --log images/1.txt").returncode != 0


@pytest.mark.parametrize(
    ("line", "output", "earlier"),
    [
        (f"detect {MODEL} images -out r.json --no_pictures", "r.json", "r.previous.json"),
        (f"detector map {FILES} --report r", "r/index.html", "r/index.previous.html"),
    ],
)
def test_a_run_that_skips_images_keeps_the_earlier_results(fresh, line, output, earlier):
    fresh()
    assert start(line).returncode == 0
    whole = Path(output).read_bytes()
    Path("images/1.png").write_text("")
    assert start(line).returncode == 1
    assert Path(earlier).read_bytes() == whole != Path(output).read_bytes()


def test_a_run_without_images_keeps_the_earlier_results(typist):
    typist.command("detect", *MODEL.split(), IMAGE, "-out", "r.json")
    before = contents(".")
    typist.command("detect", *MODEL.split(), "-out", "r.json")
    assert contents(".") == before


def test_a_second_run_cannot_take_a_growing_file(fresh):
    fresh()
    line = f"detect {MODEL} -out r.json --no_pictures"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([BINARY, *line.split()], **pipes) as first:
        first.stdin.write(f"{IMAGE}\n".encode())
        assert any(b"Predicted" in printed for printed in first.stdout)
        second = start(f"{line} images")
        first.communicate(b"images/1.png\n")
    assert (first.returncode, second.returncode) == (0, 1)
    assert b"r.json is being written by another run" in second.stderr
    assert len(json.loads(Path("r.json").read_text())) == 2


def test_an_output_keeps_its_name_unless_it_is_an_address(fresh):
    fresh()
    assert start(f"detector map {FILES} --report 12:30_mAP@0.5").returncode == 0
    assert Path("12:30_mAP@0.5/index.html").exists()
    done = start(f"detect {MODEL} images --output http://me:sesame@127.0.0.1/out")
    assert b"looks like an address" in done.stderr
    assert b"sesame" not in done.stderr
    assert not Path("http:").exists()


def test_annotations_are_not_taken_for_results(fresh):
    fresh()
    Path("r.json").write_text('[{"image": "a.jpg", "annotations": []}]')
    assert assert_nothing_is_lost(f"detect {MODEL} {IMAGE} -out r.json").returncode == 1


@pytest.mark.parametrize("name", ["m_best.weights", "m_1000.weights", "m.backup"])
def test_darknets_own_checkpoints_are_kept(fresh, name):
    fresh()
    shutil.copy("m.weights", name)
    assert b"name of a checkpoint" in assert_nothing_is_lost(f"rgbgr {MODEL} {name}").stderr


def test_a_run_without_a_result_keeps_the_earlier_ones(fresh):
    fresh()
    start(f"detect {MODEL} {IMAGE} -out r.json")
    for rest in f"{MODEL} gone.png", f"{MODEL} gone.png lost.png", f"m.cfg gone.weights {IMAGE}":
        assert assert_nothing_is_lost(f"detect {rest} -out r.json").returncode == 1
    assert list(Path().glob("r.*json")) == [Path("r.json")]


@pytest.mark.parametrize("has_earlier", [False, True])
def test_json_that_fills_the_disk_parses_up_to_there(fresh, has_earlier):
    fresh()
    line = f"detect {MODEL} images --no_pictures -out r.json"
    start(line)
    whole = Path("r.json").read_bytes()
    if not has_earlier:
        Path("r.json").unlink()
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (len(whole) - 9,) * 2)
    done = assert_nothing_is_lost(line, preexec_fn=limit)
    current = "r.partial.json" if has_earlier else "r.json"
    assert current.encode() in done.stderr
    assert json.loads(Path(current).read_text()) == json.loads(whole)[:2]
