"""The pages in docs/layers show what their commands print and draw, and name real tests."""

import re
import shlex
import sys

import numpy as np
import pytest
from PIL import Image
from program import BINARY, ROOT, run

FOLDER = ROOT / "docs/layers"
HAZARDS = {
    "convolution": ("CONV", 18),
    "maxpool": ("POOL", 14),
    "region": ("REGION", 33),
    "rnn": ("RNN", 14),
}

each_page = pytest.mark.parametrize("name", HAZARDS)


def blocks(name, language):
    text = (FOLDER / f"{name}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def on_any_processor(text):
    """Without the instruction set, and with errors of mere rounding all alike."""
    return re.sub(
        r"\d\.\de-(0[6-9]|[1-9]\d)|0\.0e\+00", "tiny", re.sub(r"cpu \(.*?\)", "cpu", text)
    )


@each_page
def test_the_commands_print_and_draw_what_the_page_shows(name, tmp_path):
    run(sys.executable, "-c", "\n".join(blocks(name, "python")), cwd=tmp_path)
    for block in blocks(name, "console"):
        command, _, shown = block.partition("\n")
        status = 1 if "The first to differ" in shown else 0
        done = run(BINARY, *shlex.split(command)[2:], cwd=tmp_path, status=status)
        assert on_any_processor(done.stdout) == on_any_processor(shown)
        assert done.stderr == ""

    drawn, shown = (Image.open(folder / f"{name}.png") for folder in (tmp_path, FOLDER))
    assert drawn.size == shown.size
    # Another version of Cairo may smooth the edges differently.
    assert np.abs(np.asarray(drawn, int) - np.asarray(shown)).mean() < 0.5


@each_page
def test_each_hazard_has_a_row_that_names_its_tests(name):
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.cpp"))
    rows = re.findall(
        r"^\| ([A-Z]+-\d+) \|.*\|(.*)\|$", (FOLDER / f"{name}.md").read_text(), re.MULTILINE
    )
    prefix, count = HAZARDS[name]
    assert [hazard for hazard, _ in rows] == [f"{prefix}-{n + 1}" for n in range(count)]
    for hazard, cell in rows:
        tests = re.findall(rf"TEST\(\w+,\s*({hazard.replace('-', '_')}_\w+)", sources)
        assert tests
        assert sorted(re.findall(r"`(\w+)`", cell)) == sorted(tests)


def test_explain_names_only_hazards_that_have_a_row():
    sources = "".join(path.read_text() for path in (ROOT / "src/tools/explain").glob("*.cpp"))
    named = re.findall(r'"([A-Z]+)-(\d+)"', sources)
    assert len(named) > len(HAZARDS)
    assert all(1 <= int(number) <= dict(HAZARDS.values())[prefix] for prefix, number in named)
