"""Shared by the benchmarks: time whole processes, and print the rows as a Markdown table."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

SEQCLOCK = [str(Path(sys.executable).with_name("seqclock"))]


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--work", type=Path, required=True, help="where inputs are made and kept")
    return parser


def peer(program: str) -> str | None:
    """A peer's path, or None with a note that it is left out."""
    found = shutil.which(program)
    if not found:
        print(f"{program} is not on PATH: left out", file=sys.stderr)
    return found


def measure(
    command: Sequence[object],
    repeats: int = 3,
    statuses: Sequence[int] = (0,),
    cwd: Path | None = None,
) -> Timing:
    """The median wall time and the peak memory of a command."""
    seconds, kilobytes = [], []
    with tempfile.NamedTemporaryFile("r") as usage:
        for _ in range(repeats):
            # GNU time, because a child of this process would inherit its peak memory.
            words = ["time", "-f", "%M", "-o", usage.name, *map(str, command)]
            start = time.perf_counter()
            done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=cwd)
            seconds.append(time.perf_counter() - start)
            if done.returncode not in statuses:
                sys.exit(f"{command} ended with {done.returncode}: {done.stderr.decode()[-2000:]}")
            kilobytes.append(int(Path(usage.name).read_text().split()[-1]))
    return Timing(statistics.median(seconds), max(kilobytes) / 1024)


def print_header() -> None:
    print("| Job | Seconds | Peak MB | Peer | Its seconds | Its MB | Speed-up |")
    print("|---|--:|--:|---|--:|--:|--:|")


def print_row(job: str, ours: Timing, peer_name: str = "", theirs: Timing | None = None) -> None:
    beside = "| | |"
    if theirs:
        ratio = theirs.seconds / ours.seconds
        beside = f"{peer_name} | {theirs.seconds:.2f} | {theirs.megabytes:.0f} | {ratio:.1f}x"
    print(f"| {job} | {ours.seconds:.2f} | {ours.megabytes:.0f} | {beside} |", flush=True)
