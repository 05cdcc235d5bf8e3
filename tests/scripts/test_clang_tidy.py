"""scripts/clang_tidy.py: its cache must save work and never hide a finding."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/clang_tidy.py"
CONFIG = "Checks: '-*,modernize-use-nullptr'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"

pytestmark = pytest.mark.skipif(
    not shutil.which("clang-tidy-22"), reason="needs scripts/install-deps lint"
)


class Project:
    """Two units, of which one includes a header. Projects side by side share a cache."""

    def __init__(self, root):
        self.root = root
        self.cache = root.parent / "cache"
        (root / "build").mkdir(parents=True)
        self.write(".clang-tidy", CONFIG)
        self.write("header.h", "int* pointer = 0;  // NOLINT\n")
        self.write("user.cpp", "#include <header.h>\n")
        self.write("other.cpp", "#ifdef FAULT\nint* pointer = 0;\n#endif\n")
        self.configure()

    def write(self, name, text):
        (self.root / name).write_text(text)

    def configure(self, *flags):
        compiler = ["g++", f"-I{self.root}", *flags]
        commands = [
            {
                "directory": str(self.root / "build"),
                "command": shlex.join([*compiler, "-o", "unit.o", "-c", source]),
                "file": source,
            }
            for source in map(str, self.root.glob("*.cpp"))
        ]
        self.write("build/compile_commands.json", json.dumps(commands))

    def lint(self):
        """Returns the summary, and keeps the rest in self.output."""
        command = [sys.executable, SCRIPT, "--cache", self.cache, *self.root.glob("*.cpp")]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)
        self.output, _, summary = done.stdout.strip().rpartition("clang-tidy: ")
        assert (done.returncode, done.stderr) == (0 if summary.endswith(" 0 failed") else 1, "")
        return summary


@pytest.fixture
def project(tmp_path):
    """A project that has passed once."""
    project = Project(tmp_path / "a checkout's #1 $path")
    assert project.lint() == "0 cached, 2 passed, 0 failed"
    return project


def test_a_clone_in_another_folder_shares_the_passes(project):
    assert Project(project.root.with_name("clone")).lint() == "2 cached, 0 passed, 0 failed"


def test_a_changed_header_lints_its_users_again(project):
    project.write("header.h", "int* pointer = nullptr;\n")
    assert project.lint() == "1 cached, 1 passed, 0 failed"


def test_a_removed_nolint_fails_every_time(project):
    project.write("header.h", "int* pointer = 0;\n")
    for _ in range(2):
        assert project.lint() == "1 cached, 0 passed, 1 failed"
        assert "header.h:1:16: error: use nullptr" in project.output


def test_changed_flags_lint_again(project):
    project.configure("-DFAULT")
    assert project.lint() == "0 cached, 1 passed, 1 failed"


def test_werror_changes_nothing(project):
    project.configure("-Werror")
    assert project.lint() == "2 cached, 0 passed, 0 failed"


def test_a_changed_configuration_lints_again(project):
    project.write(".clang-tidy", CONFIG.replace("-*,", "-*,misc-unused-parameters,"))
    assert project.lint() == "0 cached, 2 passed, 0 failed"


def test_a_malformed_configuration_fails(project):
    project.write(".clang-tidy", CONFIG + "NoSuchKey: 1\n")
    assert project.lint() == "0 cached, 0 passed, 2 failed"


def test_a_missing_header_fails(project):
    (project.root / "header.h").unlink()
    assert project.lint() == "1 cached, 0 passed, 1 failed"
    assert "'header.h' file not found" in project.output


def test_a_source_that_is_not_built_fails(project):
    project.write("forgotten.cpp", "")
    assert project.lint() == "2 cached, 0 passed, 1 failed"
    assert "forgotten.cpp belongs to no CMake target" in project.output


def test_only_unused_passes_are_pruned(project):
    (project.cache / "unused").touch()
    for entry in project.cache.iterdir():
        os.utime(entry, (0, 0))
    assert project.lint() == "2 cached, 0 passed, 0 failed"
    assert len(list(project.cache.iterdir())) == 2
    assert not (project.cache / "unused").exists()
