"""Client CPU time of AgentX and five peers on one loopback server. Exits 1 if a ratio is under its target.

Every sample is a fresh process with ten tools, default settings, telemetry off and its answer checked.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
VENVS = Path.home() / ".cache" / "agentx-bench"
PEERS = {
    "agno": ["agno", "openai"],
    "strands": ["strands-agents[openai]"],
    "openai-agents": ["openai-agents"],
    "langchain": ["langchain", "langchain-openai"],
    "pydantic-ai": ["pydantic-ai-slim[openai]"],
}
DURABLE_EXTRAS = {
    "agno": ["agno[sqlite]", "sqlalchemy", "greenlet"],
    "openai-agents": [],
    "langchain": ["langgraph-checkpoint-sqlite"],
    "pydantic-ai": ["pydantic-ai-slim[dbos]"],
}
SCENARIOS = {  # the unit, the target ratio, and the peers that lead it
    "loop20": ("ms a step", 2.5, ["agno"]),
    "loop200": ("ms a step", 6, ["agno"]),
    "stream": ("µs a delta", 6, ["strands", "agno"]),
    "stream_paced": ("µs a delta", 2.5, ["strands", "agno"]),
    "fanout": ("s", 3, ["agno"]),
    "durable20": ("ms a step", 3, ["openai-agents", "agno"]),
    "durable200": ("ms a step", 6, ["openai-agents", "langchain"]),
    "cold": ("ms", 1.3, ["agno", "strands", "openai-agents"]),
}
MEMORY_TARGET = 1 / 0.75


def install(name: str, requirements: list[str], *, fresh: bool = False) -> Path:
    venv = VENVS / name
    if fresh or not (venv / "installed").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", "--python", sys.executable, venv], check=True)
        subprocess.run(
            ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", venv, *requirements], check=True
        )
        (venv / "installed").touch()
    return venv / "bin" / "python"


def install_peer(name: str, durable: bool) -> Path:
    return install(f"{name}-durable", PEERS[name] + DURABLE_EXTRAS[name]) if durable else install(name, PEERS[name])


def install_agentx() -> Path:
    parts = [
        f"{HERE.parents[2]}/packages/agentx-{part}" for part in ("core", "components", "runtime", "providers[openai]")
    ]
    return install("agentx", [argument for part in parts for argument in ("-e", part)], fresh=True)


def sample(python: Path, name: str, scenario: str, url: str) -> tuple[float, float]:
    """CPU time, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as home:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [python, HERE / "drivers" / f"on-{name}.py", scenario, url]
        run = subprocess.run(command, cwd=home, env={"HOME": home, "LANG": "C.UTF-8"}, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{run.stderr}\n{name} failed in {scenario}")
    whole, report = (
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
        json.loads(run.stdout.splitlines()[-1]),
    )
    return whole * 1e3 if scenario == "cold" else report["cpu"], report["rss_mb"]


def chart(rows: dict[str, tuple[float, float, str]]) -> str:
    """Each row's ratio as a bar, with a tick at its target."""
    scale, height = 400 / max(max(ratio, target) for ratio, target, _ in rows.values()), 28 * len(rows) + 44
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="720" height="{height}" fill="#fff"/>',
        '<text x="130" y="20">The best peer\'s figure divided by AgentX\'s. The tick is the target.</text>',
    ]
    for index, (name, (ratio, target, peer)) in enumerate(rows.items()):
        y = 34 + 28 * index
        svg += [
            f'<text x="120" y="{y + 15}" text-anchor="end">{name}</text>',
            f'<rect x="130" y="{y}" width="{ratio * scale:.0f}" height="20" fill="#5b8fe0"/>',
            f'<rect x="{129 + target * scale:.0f}" y="{y - 2}" width="2" height="24"/>',
            f'<text x="{138 + max(ratio, target) * scale:.0f}" y="{y + 15}">{ratio:.2f}x {peer}</text>',
        ]
    return "\n".join([*svg, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), help=", ".join(SCENARIOS))
    parser.add_argument("--peers", choices=["best", "all"], default="best")
    parser.add_argument("--samples", type=int, default=3, help="cold takes ten times as many, as it is short and noisy")
    parser.add_argument("--chart", type=Path, help="write the ratios to this SVG file")
    args = parser.parse_args()
    ours, rows = install_agentx(), {}

    def report(name: str, unit: str, target: float, samples: dict[str, list[float]]) -> None:
        medians = {runtime: statistics.median(values) for runtime, values in samples.items()}
        best = min(medians.keys() - {"agentx"}, key=medians.__getitem__)
        rows[name] = medians[best] / medians["agentx"], target, best
        figures = "  ".join(f"{runtime} {value:.2f}" for runtime, value in medians.items())
        print(f"{name} ({unit}): {figures}  ratio {rows[name][0]:.2f}x (target {target:.2f}x)", flush=True)

    with subprocess.Popen([sys.executable, HERE / "mock_server.py"], stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
            for scenario in args.scenarios:
                (unit, target, leaders), durable = SCENARIOS[scenario], scenario.startswith("durable")
                peers = leaders if args.peers == "best" else DURABLE_EXTRAS if durable else PEERS
                pythons = {"agentx": ours} | {name: install_peer(name, durable) for name in peers}
                count = args.samples * (10 if scenario == "cold" else 1)
                rounds = [{n: sample(p, n, scenario, url) for n, p in pythons.items()} for _ in range(count)]
                report(scenario, unit, target, {name: [each[name][0] for each in rounds] for name in pythons})
                if scenario == "fanout":
                    report("fanout memory", "MB", MEMORY_TARGET, {n: [each[n][1] for each in rounds] for n in pythons})
        finally:
            server.terminate()
    if args.chart:
        args.chart.write_text(chart(rows), "utf-8")
    if missed := [name for name, (ratio, target, _) in rows.items() if ratio < target]:
        print("Under target:", ", ".join(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
