"""glob and grep against bare ripgrep on a tree of 50,000 files, and reading ten lines of a 2 GB file."""

import asyncio
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import tracemalloc
from pathlib import Path

from agentx.components.testing import FakeContext
from agentx.tools import files

FILES = 50_000
ROUNDS = 9
MAX_RATIO = 1.5
MAX_READ_MB = 10
RIPGREP = shutil.which("rg") or shutil.which("rg", path=sysconfig.get_path("scripts")) or "rg"
CASES = [
    ("grep", {"pattern": "rare_needle"}, ["-n", "rare_needle"]),
    ("grep", {"pattern": r"def \w+_absent\($"}, ["-n", r"def \w+_absent\($"]),
    ("grep", {"pattern": "rare_needle", "path": "*.py"}, ["-n", "-g", "*.py", "rare_needle"]),
    ("grep", {"pattern": "word7 "}, ["-n", "word7 "]),
    ("glob", {"pattern": "**/file_4999?.py"}, ["--files", "-g", "**/file_4999?.py"]),
    ("glob", {"pattern": "**/part_7_7/*"}, ["--files", "-g", "**/part_7_7/*"]),
    ("glob", {"pattern": "**/*.py"}, ["--files", "-g", "**/*.py"]),
]


def grow_tree(root: Path) -> None:
    generator = random.Random(1)
    lines = [" ".join(f"word{generator.randrange(5000)}" for _ in range(8)) + "\n" for _ in range(5000)]
    (root / ".git").mkdir()
    (root / ".gitignore").write_text("*.log\n")
    for number in range(FILES):
        folder = root / f"package_{number // 1000}" / f"part_{number // 1000}_{number // 50 % 20}"
        folder.mkdir(parents=True, exist_ok=True)
        text = "".join(generator.choices(lines, k=generator.randint(5, 80))) + "rare_needle\n" * (number % 1001 == 0)
        (folder / f"file_{number}.{('py', 'ts', 'md')[number % 3]}").write_text(text)


async def compare(root: Path, name: str, arguments: dict[str, str], flags: list[str]) -> bool:
    toolset, ours, bare = files(root), [], []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        found = (await FakeContext().call(toolset, name, **arguments)).text.splitlines()
        between = time.perf_counter()
        expected = subprocess.run([RIPGREP, *flags], cwd=root, stdin=subprocess.DEVNULL, capture_output=True).stdout
        ours.append(between - began)
        bare.append(time.perf_counter() - between)
    lines, cut = set(expected.decode().splitlines()), found[-1].startswith("[")
    assert set(found[:-1]) < lines if cut else set(found) == (lines or {"No matches."}), "The results differ."
    mine, theirs = statistics.median(ours), statistics.median(bare)
    label = f"{name} {' in '.join(arguments.values())}" + " (stops at 200)" * cut
    print(f"{label:40} {mine * 1000:6.0f} ms   ripgrep {theirs * 1000:6.0f} ms   {mine / theirs:.2f}x")
    return mine / theirs <= MAX_RATIO


async def read_huge(root: Path) -> bool:
    with (root / "huge.log").open("wb") as file:
        for _ in range(2048):
            file.write((b"x" * 63 + b"\n") * 2**14)
    peaks = []
    for start in (1, 2**25 - 20):
        tracemalloc.start()
        began = time.perf_counter()
        text = (await FakeContext().call(files(root), "read_file", path="huge.log", start=start, lines=10)).text
        seconds = time.perf_counter() - began
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
        assert text.count("x\n") == 10
        print(f"ten lines of 2 GB from line {start}: {seconds * 1000:.0f} ms, {peaks[-1]:.1f} MB allocated at most")
    return max(peaks) <= MAX_READ_MB


async def main() -> bool:
    print(subprocess.check_output([RIPGREP, "--version"], text=True).splitlines()[0], f"{FILES} files", sep=", ")
    with tempfile.TemporaryDirectory() as folder:
        grow_tree(root := Path(folder))
        return all([*[await compare(root, *case) for case in CASES], await read_huge(root)])


if __name__ == "__main__":
    sys.exit(None if asyncio.run(main()) else f"Missed a target: {MAX_RATIO}x ripgrep, or {MAX_READ_MB} MB.")
