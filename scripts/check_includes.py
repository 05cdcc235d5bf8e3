#!/usr/bin/env python3
"""Checks that each room includes only what docs/architecture.md allows."""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The rooms of src/ and the folders in them. Each may include itself and those before it.
ORDER = (
    *("core/base", "core/graph", "core/backends", "core/runtime"),
    "model",
    "darknet",
    "onnx",
    *("media/image", "media/video", "media/plot"),
    "engine",
    *("train/distributed", "train/data", "train/score", "train/losses", "train/trainer"),
    *("train/checks", "train/checkpoint", "train/loop", "train"),
    *("tools/project", "tools/check", "tools/validate", "tools/labelling", "tools/audit"),
    *("tools/report", "tools/debug", "tools/explain", "tools/finetune"),
    *("frontends/api", "frontends/capi", "frontends/cli", "frontends/python"),
)
ROOMS = {folder.partition("/")[0] for folder in ORDER}
# What a front end may not include: the compiler, and the inside of `train` and of each tool.
BELOW_FRONT_ENDS = re.compile(r"core/(graph|backends|runtime)/|train/\w+/|tools/(\w+)/(?!\2\.h)")
# The only files outside the runtime that may compile a graph.
PLAN_MAKERS = ("src/engine/session.cpp", "src/train/trainer/", "src/tools/debug/")
# Public headers of plain values, which any folder may include.
VALUE_HEADERS = {
    f"gloam/{name}.h" for name in ("error", "export", "options", "pixels", "results", "suspects")
}
# The C++ standard library, and the part of C's that an interface can need.
STANDARD_HEADER = re.compile(r"[a-z_]+|(std[a-z]+|float|inttypes|limits|math|string|time)\.h")

HEADER_SUFFIXES = (".h", ".hpp", ".cuh", ".inc")
SOURCE_SUFFIXES = (".c", ".cpp", ".cu")
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<quoted>[^"]*)"|<(?P<angled>[^>]*)>|(?P<macro>\w+))')


@dataclass(frozen=True)
class Library:
    """A heavy library, and where it may be seen, be it directly or through a header of ours."""

    prefix: str
    room: str | tuple[str, ...] = ""
    in_headers: bool = True

    def refusal(self, file: str) -> str | None:
        if not file.startswith(self.room):
            rooms = self.room if isinstance(self.room, str) else " or ".join(self.room)
            return f"{self.prefix} belongs in {rooms}"
        if not self.in_headers and file.endswith(HEADER_SUFFIXES):
            return f"{self.prefix} belongs in .cpp files"
        return None


LIBRARIES = (
    Library("hwy/", "src/core/backends/cpu/simd/"),
    Library("opencv2/", "src/media/video/module/"),
    Library("libav", "src/media/video/module/"),
    Library("libsw", "src/media/video/module/"),
    Library("libyuv/", "src/media/video/module/"),
    Library("httplib.h", "src/media/video/module/http_module.cpp"),
    Library("cairo", "src/media/"),
    Library("cuda_runtime", "src/core/backends/cuda/gpu/"),
    Library("cudnn", "src/core/backends/cuda/gpu/"),
    Library("cublas", "src/core/backends/cuda/gpu/"),
    Library("onnx/", "src/onnx/module/"),
    Library("nccl", "src/core/backends/cuda/gpu/nccl.cpp"),
    Library("mpi.h", "src/train/distributed/module/"),
    Library("yaml-cpp/", "src/tools/project/module/"),
    Library("pugixml", "src/tools/project/module/"),
    Library("curl/", "src/engine/module/"),
    Library("CLI/", "src/frontends/cli/"),
    Library("unicode/", "src/", in_headers=False),
    Library("nlohmann/json.hpp", in_headers=False),
)


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    form: str  # the group of INCLUDE that matched

    @property
    def folder(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_ours(self) -> bool:
        is_library = self.form == "angled" and self.folder == "onnx"
        return "/" in self.name and self.folder in {*ROOMS, "gloam"} and not is_library

    @property
    def file(self) -> str:
        """The path from the root, if the header is ours."""
        return f"include/{self.name}" if self.folder == "gloam" else f"src/{self.name}"

    @property
    def library(self) -> Library | None:
        if self.is_ours:
            return None
        return next((lib for lib in LIBRARIES if self.name.startswith(lib.prefix)), None)


Tree = dict[str, list[Include]]  # by the file's path from the root


def read_includes(path: Path) -> list[Include]:
    return [
        Include(number, name, form)
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if (match := INCLUDE.match(line))
        for form, name in match.groupdict().items()
        if name
    ]


def read_tree(root: Path) -> Tree:
    return {
        path.relative_to(root).as_posix(): read_includes(path)
        for top in ("include", "src", "python/src")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in HEADER_SUFFIXES + SOURCE_SUFFIXES
    }


def folder_of(file: str) -> str | None:
    """The entry of ORDER that holds a file."""
    name = re.sub("^python/src/", "src/frontends/python/", file).removeprefix("src/")
    folder = next((folder for folder in ORDER if name.startswith(f"{folder}/")), None)
    return None if folder == "train" and name.count("/") > 1 else folder


def reached_from(include: Include, tree: Tree) -> Iterator[Include]:
    """The include itself, and all that our headers bring in with it."""
    pending, seen = [include], set()
    while pending:
        reached = pending.pop()
        yield reached
        if reached.is_ours and reached.file not in seen:
            seen.add(reached.file)
            pending += tree.get(reached.file, [])


def spelling_refusal(file: str, include: Include) -> str | None:
    """Refuses the spellings that would hide a header from the other rules."""
    if include.form == "macro":
        return "name the header itself, not a macro"
    if {"", ".", ".."}.intersection(include.name.split("/")):
        return 'write the path from src/, as in "core/graph/graph.h"'
    if include.form == "angled" and include.is_ours:
        return "write our own headers in quotes"
    is_beside = file.startswith("python/") and "/" not in include.name
    if include.form == "quoted" and not (include.is_ours or include.library or is_beside):
        return 'write the path from src/, as in "core/graph/graph.h", or a library\'s header in <>'
    return None


def public_refusal(file: str, include: Include) -> str | None:
    if include.folder != "gloam":
        if STANDARD_HEADER.fullmatch(include.name):
            return None
        return "public headers include only each other and the standard library"
    if file.removeprefix("include/") in VALUE_HEADERS and include.name not in VALUE_HEADERS:
        return "headers of plain values include only each other, as every folder sees them"
    return None


def back_end_of(file: str) -> str | None:
    match = re.match(r"src/core/backends/([^/]+)/", file)
    return match[1] if match else None


def back_end_refusal(file: str, include: Include) -> str | None:
    ours, theirs = back_end_of(file), back_end_of(include.file)
    if ours and theirs not in {None, ours, "reference"}:
        return f"the {ours} back end may not include the {theirs} back end"
    # A .cpp file of the interface may, in order to make a back end by name.
    if not ours and theirs and file.endswith(HEADER_SUFFIXES):
        return "the headers that all back ends share may not include one of them"
    return None


def folder_refusal(file: str, include: Include) -> str | None:
    ours, theirs = folder_of(file), folder_of(include.file)
    if not ours or not include.is_ours or include.name in VALUE_HEADERS:
        return None
    is_front_end = ours.startswith("frontends/")
    if include.folder == "gloam":
        return None if is_front_end else "only front ends may include this header"
    if not theirs:
        return "it is in no known folder"
    # The settings of a run and what it reports are plain values, for all of train.
    if include.name == "train/training.h" and ours.startswith("train/"):
        return None
    if ORDER.index(theirs) > ORDER.index(ours):
        return f"{ours} may not include {theirs}, which is built on it"
    if is_front_end and BELOW_FRONT_ENDS.match(include.name):
        return "a front end uses engine, the headers directly in train/, and tools/NAME/NAME.h"
    if is_front_end and theirs.startswith("frontends/") and theirs not in {ours, "frontends/api"}:
        return "one front end may not include another"
    return back_end_refusal(file, include) if ours == "core/backends" else None


def indirect_refusal(file: str, include: Include, tree: Tree) -> str | None:
    """For what a file may not see even through a header of ours."""
    loader = ("src/engine/loader", "src/engine/model_files.cpp")
    is_past_loader = file.startswith("src/engine/") and not file.startswith(loader)
    for reached in reached_from(include, tree):
        refusal = reached.library and reached.library.refusal(file)
        if is_past_loader and reached.is_ours and reached.folder in {"darknet", "onnx"}:
            refusal = "in engine only the loader may know a file format"
        if refusal:
            return refusal if reached is include else f"it brings in {reached.name}, and {refusal}"
    return None


def find_problems(root: Path) -> Iterator[str]:
    tree = read_tree(root)
    for file, includes in tree.items():
        is_public = file.startswith("include/")
        if not is_public and not folder_of(file):
            yield f"{file}: not in a known folder of src/ (see ORDER in {Path(__file__).name})"
            continue
        may_plan = file.startswith(("src/core/runtime/", *PLAN_MAKERS))
        if not may_plan and re.search(r"\bmake_plan\w*\(", (root / file).read_text("utf-8")):
            yield f"{file}: only a Session, the trainer and the debugging tools make plans"
        for include in includes:
            refusal = (
                spelling_refusal(file, include)
                or (public_refusal if is_public else folder_refusal)(file, include)
                or indirect_refusal(file, include, tree)
            )
            if refusal:
                yield f"{file}:{include.line}: {include.name}: {refusal}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "root",
        nargs="?",
        type=Path,
        default=Path(__file__).resolve().parents[1],
        help="the checkout (default: this one)",
    )
    problems = list(find_problems(parser.parse_args().root))
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
