#!/usr/bin/env python3
"""Turns the benchmark's results into the table and the chart of docs/performance.md."""

import argparse
import json
import os
import platform
import re
import subprocess
from html import escape
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
START, END = "<!-- results -->", "<!-- end of results -->"
# The benchmarks that have a peer, and which of their reports are drawn.
CHARTED = {"lifecycle": [0], "latency": [0, 1], "memory": [1]}

Report = dict[str, Any]
Results = dict[str, list[Report]]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def setting(build: Path) -> str:
    model = re.search(r"Model name: *(.*)", output("env", "LC_ALL=C", "lscpu"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [
        output("dpkg-deb", "--show", "--showformat=${Package} ${source:Upstream-Version}", package)
        for package in sorted(build.glob("peers/*.deb"))
        if not package.name.startswith("redis-tools")
    ]
    modules = json.loads((ROOT / "tests/bench/drivers/package.json").read_text())["dependencies"]
    versions += [f"{name} {version}" for name, version in modules.items()]
    return (
        f"Measured on {os.cpu_count()} cores ({model[1] if model else platform.machine()}) with "
        f"{memory:.0f} GiB of memory and {output('findmnt', '-no', 'FSTYPE', '-T', build)}, on "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}.\n"
        f"The peers are {', '.join(versions)} and Node.js {output('node', '--version')}."
    )


def table(results: Results) -> str:
    rows = ["| Name | Measures | Median (range) | Ratio | Target |", "|---|---|---|---|---|"]
    for name, reports in results.items():
        for report in reports:
            series = report["series"]
            alone = [each["name"] for each in series] == ["Weir"]
            cells = [
                f"`{name}`" if report is reports[0] else "",
                report["what"],
                "<br>".join(s["text"] if alone else f"{s['name']}: {s['text']}" for s in series),
                f"{report['ratio']:.2f}" if "ratio" in report else "",
                f"{report['target']}: {'met' if report['met'] else '**missed**'}"
                if "target" in report
                else "",
            ]
            rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def chart(results: Results) -> str:
    left, longest, y = 180, 340, 0
    parts = []
    for report in (results[name][i] for name in CHARTED if name in results for i in CHARTED[name]):
        y += 34
        better = "more" if report["unit"].endswith("/s") else "less"
        title = f"{escape(report['what'])} ({better} is better)"
        parts.append(f'<text x="16" y="{y}" font-weight="bold">{title}</text>')
        scale = longest / max(max(series["rounds"]) for series in report["series"])
        for series in report["series"]:
            y += 24
            least, most = (left + scale * pick(series["rounds"]) for pick in (min, max))
            colour = "#1769aa" if series["name"] == "Weir" else "#b4bcc4"
            parts += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{escape(series["name"])}</text>',
                f'<rect x="{left}" y="{y - 13}" width="{scale * series["median"]:.1f}" height="17" '
                f'fill="{colour}"/>',
                f'<path d="M{least:.1f} {y - 4.5}H{most:.1f}" stroke="#111" stroke-width="1.5"/>',
                f'<text x="{most + 8:.1f}" y="{y}">{escape(series["text"])}</text>',
            ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y + 20}" '
            'font-family="sans-serif" font-size="13" fill="#111">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=ROOT / "build/bench-results")
    parser.add_argument("--write", action="store_true", help="update the docs instead of printing")
    arguments = parser.parse_args()
    results: Results = {
        file.stem.partition("-")[2]: json.loads(file.read_text())
        for file in sorted(arguments.results.glob("*.json"))
    }
    if not results:
        parser.error(f"{arguments.results} has no results; run `make bench`")
    text = f"{setting(arguments.results.parent)}\n\n{table(results)}"
    if not arguments.write:
        print(text)
        return
    (ROOT / "docs/performance.svg").write_text(chart(results))
    page = ROOT / "docs/performance.md"
    before, _, rest = page.read_text().partition(START)
    image = "![Weir and its peers: bars are medians, and lines are ranges](performance.svg)"
    page.write_text(f"{before}{START}\n{image}\n\n{text}\n{END}{rest.partition(END)[2]}")


if __name__ == "__main__":
    main()
