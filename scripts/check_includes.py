#!/usr/bin/env python3
"""Checks that each folder includes only what the architecture allows."""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The folders of src/. Each may include itself and those before it.
FOLDERS = (
    "base",
    "ranks",
    "graph",
    "backends",
    "runtime",
    "darknet",
    "vision",
    "media",
    "data",
    "eval",
    "project",
    "train",
    "check",
    "loop",
    "debug",
    "export",
    "api",
    "capi",
    "cli",
)
# Public headers of plain values, which any folder may include.
VALUE_HEADERS = {f"gloam/{name}.h" for name in ("error", "export", "options", "pixels", "results")}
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
    Library("hwy/", "src/backends/cpu/simd/"),
    Library("opencv2/", ("src/media/module/opencv_module.cpp", "src/media/video_module/")),
    Library("libav", "src/media/video_module/"),
    Library("libsw", "src/media/video_module/"),
    Library("libyuv/", "src/media/video_module/"),
    Library("httplib.h", "src/media/video_module/http_poster.cpp"),
    Library("cairo", "src/media/"),
    Library("cuda_runtime", "src/backends/cuda/gpu/"),
    Library("cudnn", "src/backends/cuda/gpu/"),
    Library("cublas", "src/backends/cuda/gpu/"),
    Library("onnx/", "src/export/module/"),
    Library("nccl", "src/backends/cuda/gpu/nccl.cpp"),
    Library("mpi.h", "src/ranks/module/"),
    Library("yaml-cpp/", "src/project/module/"),
    Library("pugixml", "src/project/module/"),
    Library("CLI/", "src/cli/"),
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
        return "/" in self.name and self.folder in {*FOLDERS, "gloam"}

    @property
    def file(self) -> str:
        """The path from the root, if the header is ours."""
        return f"include/{self.name}" if self.folder == "gloam" else f"src/{self.name}"

    @property
    def library(self) -> Library | None:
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
        for top in ("include", "src")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in HEADER_SUFFIXES + SOURCE_SUFFIXES
    }


def spelling_refusal(include: Include) -> str | None:
    """Refuses the spellings that would hide a header from the other rules."""
    if include.form == "macro":
        return "name the header itself, not a macro"
    if {"", ".", ".."}.intersection(include.name.split("/")):
        return 'write the path from src/, as in "graph/graph.h"'
    if include.form == "angled" and include.is_ours:
        return "write our own headers in quotes"
    if include.form == "quoted" and not include.is_ours and not include.library:
        return 'write the path from src/, as in "graph/graph.h", or a library\'s header in <>'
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
    match = re.match(r"src/backends/([^/]+)/", file)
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
    folder = file.split("/")[1]
    if not include.is_ours or include.name in VALUE_HEADERS:
        return None
    if include.folder == "gloam":
        is_interface = folder in {"api", "capi", "cli"}
        return None if is_interface else "only api, capi and cli may include this header"
    if FOLDERS.index(include.folder) > FOLDERS.index(folder):
        return f"{folder} may not include {include.folder}, which is built on it"
    return back_end_refusal(file, include) if folder == "backends" else None


def library_refusal(file: str, include: Include, tree: Tree) -> str | None:
    pending, seen = [include], set()
    while pending:
        reached = pending.pop()
        if reached.library and (refusal := reached.library.refusal(file)):
            return refusal if reached is include else f"it brings in {reached.name}, and {refusal}"
        if reached.is_ours and reached.file not in seen:
            seen.add(reached.file)
            pending += tree.get(reached.file, [])
    return None


def find_problems(root: Path) -> Iterator[str]:
    tree = read_tree(root)
    for file, includes in tree.items():
        is_public = file.startswith("include/")
        if not is_public and file.split("/")[1] not in FOLDERS:
            yield f"{file}: not in a known folder of src/ (see FOLDERS in {Path(__file__).name})"
            continue
        for include in includes:
            refusal = (
                spelling_refusal(include)
                or (public_refusal if is_public else folder_refusal)(file, include)
                or library_refusal(file, include, tree)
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
