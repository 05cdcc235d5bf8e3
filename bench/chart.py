#!/usr/bin/env python3
"""Turns the JSON of peers.py into a Markdown table on stdout and a chart in SVG."""

from __future__ import annotations

import argparse
import json
import math
import statistics
from html import escape
from pathlib import Path
from typing import Any

COLOURS = {
    "gloam": "#5b3cc4",
    "openvino": "#2a9d8f",
    "onnxruntime": "#e9a23b",
    "ncnn": "#4c8fd6",
    "pytorch": "#d9604c",
    "opencv": "#8d99a6",
    "opencv5": "#55606b",
}
WIDTH, LEFT, TOP, BAR, GAP, FULL = 720, 170, 64, 13, 14, 470

# The mAP@0.5:0.95 on COCO that each model's authors state, by its name and size. That of
# yolov7-tiny at this size is from PaddleYOLO's table.
PUBLISHED = {
    ("yolov4-tiny", 416): 21.7,
    ("yolov3", 416): 31.0,
    ("yolov7-tiny", 416): 33.3,
    ("yolov4", 416): 41.2,
    ("yolox-nano", 416): 25.8,
    ("yolov8n", 640): 37.3,
    ("yolo11n", 640): 39.5,
    ("yolo26n", 640): 40.9,
    ("yolo11s", 640): 47.0,
}

Report = dict[str, Any]


def results_of(report: Report) -> dict[str, Any]:
    return {result["name"]: result for result in report["results"]}


def print_table(reports: list[Report]) -> None:
    print(f"| Model | Size | {' | '.join(COLOURS)} | Ratio | gloam, MB | ncnn, MB |")
    print("|---|" + "--:|" * (len(COLOURS) + 4))
    for report in reports:
        results = results_of(report)
        times = [f"{results[n]['median_ms']:.3g}" if n in results else "" for n in COLOURS]
        memory = [
            f"{results[n]['peak_rss_mb']:.0f}" if n in results else "" for n in ("gloam", "ncnn")
        ]
        size, ratio = str(report["input_shape"][-1]), f"**{report['ratio']:.2f}**"
        print(f"| {' | '.join([report['model'], size, *times, ratio, *memory])} |")
    print(f"\nGeometric mean {statistics.geometric_mean(r['ratio'] for r in reports):.2f}")


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def svg(parts: list[str], height: int) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"',
            ' font-family="sans-serif" font-size="12" fill="#222">',
            f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def draw(reports: list[Report]) -> str:
    parts = [
        text(12, 24, "Images per second, relative to the best in each group", 'font-size="16"')
    ]
    for index, (name, colour) in enumerate(COLOURS.items()):
        x = 12 + 100 * index
        parts.append(f'<rect x="{x}" y="38" width="11" height="11" fill="{colour}"/>')
        parts.append(text(x + 16, 48, name))
    y = TOP
    for report in reports:
        results = report["results"]
        label = f"{report['model']}, {report['input_shape'][-1]}"
        parts.append(text(LEFT - 10, y + BAR * len(results) / 2 + 4, label, 'text-anchor="end"'))
        for result in results:
            length = FULL * results[0]["median_ms"] / result["median_ms"]
            size = f'width="{length:.0f}" height="{BAR - 2}"'
            parts.append(f'<rect x="{LEFT}" y="{y}" {size} fill="{COLOURS[result["name"]]}"/>')
            rate = f"{1e3 / result['median_ms']:.1f}"
            parts.append(text(LEFT + length + 5, y + BAR - 4, rate, 'font-size="10"'))
            y += BAR
        y += GAP
    return svg(parts, y)


def draw_accuracy(reports: list[Report]) -> str:
    def place(ms: float, accuracy: float) -> tuple[float, float]:
        return 60 + 135 * math.log(ms / 2), 400 - 11 * (accuracy - 20)

    def dot(x: float, y: float, colour: str) -> str:
        return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{colour}"/>'

    def line(start: tuple[float, float], end: tuple[float, float], colour: str) -> str:
        ends = " ".join(f"{x:.0f},{y:.0f}" for x, y in (start, end))
        return f'<polyline points="{ends}" stroke="{colour}"/>'

    ours, theirs = COLOURS["gloam"], COLOURS["opencv"]
    parts = [
        text(
            12,
            24,
            "Published mAP@0.5:0.95 on COCO, against the time on two cores",
            'font-size="16"',
        ),
        dot(18, 44, ours) + text(28, 48, "gloam"),
        dot(98, 44, theirs) + text(108, 48, "the fastest other runtime"),
    ]
    for ms in 2, 5, 10, 20, 50, 100, 200:
        parts.append(line(place(ms, 20), place(ms, 50), "#eee"))
        parts.append(text(place(ms, 20)[0], 418, f"{ms} ms", 'text-anchor="middle"'))
    for level in range(20, 51, 5):
        parts.append(line(place(2, level), place(200, level), "#eee"))
        parts.append(text(50, place(2, level)[1] + 4, f"{level}%", 'text-anchor="end"'))
    for report in reports:
        results, accuracy = (
            results_of(report),
            PUBLISHED[report["model"], report["input_shape"][-1]],
        )
        start, end = (
            place(results[n]["median_ms"], accuracy) for n in ("gloam", report["fastest_peer"])
        )
        parts += [line(start, end, theirs), dot(*start, ours), dot(*end, theirs)]
        parts.append(text(start[0] - 8, start[1] + 4, report["model"], 'text-anchor="end"'))
    return svg(parts, 430)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    parser.add_argument("--accuracy", action="store_true", help="chart that against the time")
    args = parser.parse_args()
    reports = json.loads(args.json.read_text())
    print_table(reports)
    args.svg.write_text((draw_accuracy if args.accuracy else draw)(reports))


if __name__ == "__main__":
    main()
