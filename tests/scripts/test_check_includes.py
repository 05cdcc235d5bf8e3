"""scripts/check_includes.py, on small made-up source trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_includes.py"


def problems(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run(
        [sys.executable, SCRIPT, root], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (1 if done.stdout else 0, "")
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/graph/a.cpp", '"graph/a.h"'),
        ("src/darknet/layers/a.cpp", '"base/a.h"'),
        ("src/base/a.h", "<fmt/core.h>"),
        ("src/base/a.h", '"gloam/pixels.h"'),
        ("src/api/a.cpp", '"gloam/model.h"'),
        ("src/cli/a.cpp", '"gloam/model.h"'),
        ("src/runtime/a.cpp", '"backends/cpu/a.h"'),
        ("src/backends/a.cpp", '"backends/cpu/a.h"'),
        ("src/backends/cpu/a.h", '"backends/a.h"'),
        ("src/backends/cpu/a.h", '"backends/reference/a.h"'),
        ("src/backends/cpu/a.h", '"backends/cpu/simd/a.h"'),
        ("src/backends/cpu/simd/a.h", "<hwy/highway.h>"),
        ("src/backends/cpu/simd/a.cpp", '"hwy/highway.h"'),
        ("src/media/module/opencv_module.cpp", "<opencv2/core.hpp>"),
        ("src/media/a.h", "<cairo.h>"),
        ("src/cli/a.h", "<CLI/CLI.hpp>"),
        ("src/base/a.cpp", "<unicode/ucnv.h>"),
        ("src/cli/a.cpp", "<nlohmann/json.hpp>"),
        ("src/cli/a.h", "<nlohmann/json_fwd.hpp>"),
        ("include/gloam/model.h", '"gloam/image.h"'),
        ("include/gloam/model.h", "<string_view>"),
        ("include/gloam/model.h", "<stddef.h>"),
        ("include/gloam/results.h", '"gloam/export.h"'),
    ],
)
def test_allows(tmp_path, file, header):
    assert problems(tmp_path, {file: f"#include {header}\n"}) == []


@pytest.mark.parametrize(
    ("file", "header", "reason"),
    [
        ("src/base/a.cpp", '"graph/a.h"', "base may not include graph"),
        ("src/backends/cuda/a.cu", '"darknet/a.h"', "backends may not include darknet"),
        ("src/base/a.cpp", '"../graph/a.h"', "from src/"),
        ("src/base/a.cpp", '"base/../graph/a.h"', "from src/"),
        ("src/base/a.cpp", "<./graph/a.h>", "from src/"),
        ("src/base/a.cpp", "</src/graph/a.h>", "from src/"),
        ("src/base/a.cpp", '"a.h"', "from src/"),
        ("src/backends/a.h", '"cpu/a.h"', "from src/"),
        ("src/base/a.cpp", "<graph/a.h>", "in quotes"),
        ("src/base/a.cpp", "HEADER", "not a macro"),
        ("src/backends/cpu/a.h", '"backends/cuda/a.h"', "the cuda back end"),
        ("src/backends/reference/a.cpp", '"backends/cpu/a.h"', "the cpu back end"),
        ("src/backends/a.h", '"backends/cpu/a.h"', "all back ends share"),
        ("src/vision/a.cpp", '"gloam/model.h"', "only api, capi and cli"),
        ("include/gloam/model.h", '"base/a.h"', "standard library"),
        ("include/gloam/model.h", "<fmt/core.h>", "standard library"),
        ("include/gloam/model.h", "<unistd.h>", "standard library"),
        ("include/gloam/results.h", '"gloam/model.h"', "plain values"),
        ("src/backends/cpu/a.cpp", "<hwy/highway.h>", "belongs in src/backends/cpu/simd/"),
        ("src/vision/a.cpp", '"opencv2/core.hpp"', "belongs in src/media/"),
        ("src/cli/a.cpp", "<cairo/cairo.h>", "belongs in src/media/"),
        ("src/api/a.cpp", "<CLI/CLI.hpp>", "belongs in src/cli/"),
        ("src/base/a.h", "<unicode/ucnv.h>", "belongs in .cpp files"),
        ("src/cli/a.h", "<nlohmann/json.hpp>", "belongs in .cpp files"),
    ],
)
def test_refuses(tmp_path, file, header, reason):
    [problem] = problems(tmp_path, {file: f"// A comment.\n #  include {header}  // Another.\n"})
    assert problem.startswith(f"{file}:2: ")
    assert reason in problem


@pytest.mark.parametrize("file", ["src/utilities/a.cpp", "src/a.cpp"])
def test_refuses_a_file_in_no_known_folder(tmp_path, file):
    [problem] = problems(tmp_path, {file: ""})
    assert problem.startswith(f"{file}: not in a known folder")


def test_a_library_cannot_leave_its_room_through_our_headers(tmp_path):
    files = {
        "src/media/canvas.h": '#include <cairo.h>\n#include "media/labels.h"\n',
        "src/media/labels.h": '#include "media/canvas.h"\n',
        "src/media/labels.cpp": '#include "media/labels.h"\n',
        "src/api/image.cpp": '#include "media/labels.h"\n',
    }
    assert problems(tmp_path, files) == [
        "src/api/image.cpp:1: media/labels.h: it brings in cairo.h, and cairo belongs in src/media/"
    ]
