"""Times `weft import` against its peers and against itself. Exits with 1 if a target is missed."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
"""
LAUNCHES_PER_STEP = 2000


@dataclass
class Cost:
    seconds: float
    megabytes: float
    spread: str = ""


def measure(*commands: Sequence[object]) -> Cost:
    """The wall time of the commands, one after another, and the largest peak of their memory."""
    start, peak_kib = time.perf_counter(), 0
    for command in commands:
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                output.seek(0)
                sys.exit(f"{command[0]} failed:\n{output.read().decode(errors='replace')[-2000:]}")
        peak_kib = max(peak_kib, usage.ru_maxrss)
    return Cost(time.perf_counter() - start, peak_kib * 1024 / 1e6)


def medians(repeats: int, *contenders: Callable[[], Cost]) -> list[Cost]:
    """They take turns, so that other load on the machine falls on all alike."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    results = []
    for costs in zip(*rounds, strict=True):
        times = [cost.seconds for cost in costs]
        peak = max(cost.megabytes for cost in costs)
        results.append(Cost(statistics.median(times), peak, f"{min(times):.2f} to {max(times):.2f} s"))
    return results


def step_template() -> bytes:
    """One second of training as Kineto writes it, with `@` for the step's number."""

    def span(category: str, name: str, place: str, micros: int, dur: float, args: str) -> str:
        return (
            f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
            f'    "ts": @{micros:06}.125, "dur": {dur},\n    "args": {{\n      {args}\n    }}\n  }},\n'
        )

    def arrow(phase: str, place: str, micros: int, launch: int) -> str:
        return (
            f'  {{\n    "ph": "{phase}", "id": @{launch:04}, {place}, "ts": @{micros:06}.125,\n'
            '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n'
        )

    host = '"pid": 4037, "tid": 4037'
    events = [span("user_annotation", "ProfilerStep#@", host, 0, 999000.5, '"External id": @0000')]
    for launch in range(LAUNCHES_PER_STEP):
        at, ids = 10 + launch * 490, f'"External id": @{launch:04}'
        shapes = f'{ids}, "Input Dims": [[4096, 1024], [1024, 4096]], "Input type": ["float", "float"]'
        ids += f', "correlation": @{launch:04}'
        communicates = launch % 50 == 49
        stream = 20 if communicates else 7
        device = f'"pid": 0, "tid": {stream}'
        kernel = (
            f"void at::native::vectorized_elementwise_kernel<4, Functor{launch % 97}<float> >(int, float*)"
        )
        if communicates:
            kernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*, unsigned long, ncclWork*)"
        grid = (
            f'{ids}, "device": 0, "context": 1, "stream": {stream}, "registers per thread": 32, '
            '"shared memory": 0, "blocks per SM": 37.925926, "grid": [4096, 1, 1], "block": [128, 1, 1]'
        )
        events += [
            span("cpu_op", "aten::linear", host, at, 60.5, shapes),
            span("cpu_op", "aten::addmm", host, at + 5, 50.25, shapes),
            span("cuda_runtime", "cudaLaunchKernel", host, at + 20, 9.75, f'{ids}, "cbid": 211'),
            arrow("s", host, at + 20, launch),
            span("kernel", kernel, device, at + 40, 700.5 if communicates else 400.5, grid),
            arrow("f", device, at + 40, launch),
        ]
    return "".join(events).encode()


def generate(path: Path, size: float) -> int:
    """Writes a trace of at least `size` bytes, and returns the number of its events."""
    template, steps = step_template(), 0
    with path.open("wb") as file:
        file.write(b'{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": [\n')
        while file.tell() < size:
            file.write(template.replace(b"@", str(10000 + steps).encode()))
            steps += 1
        file.write(b'{"ph": "M", "name": "process_name", "pid": 4037, "args": {"name": "python"}}]}\n')
    return steps * (6 * LAUNCHES_PER_STEP + 1) + 1


def import_and_summarize(weft: Path, trace: Path, scratch: Path) -> Cost:
    run = scratch / "run.weft"
    run.unlink(missing_ok=True)
    return measure([weft, "import", trace, "-o", run], [weft, "summary", run])


def verdict(met: bool, text: str) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {text}", flush=True)
    return met


def peers(options: argparse.Namespace, scratch: Path) -> bool:
    folder = options.traces
    if not folder.is_dir():
        print(f"There is no {folder}, so the peers read a generated trace.")
        folder = scratch / "generated"
        folder.mkdir()
        generate(folder / "rank0.json", 50e6)
    contenders = [
        lambda: import_and_summarize(options.weft, folder, scratch),
        lambda: measure([sys.executable, "-c", HTA, folder]),
    ]
    if processor := shutil.which("trace_processor_shell") or shutil.which("trace_processor"):
        query = scratch / "query.sql"
        query.write_text("SELECT category, count(*), sum(dur) FROM slice GROUP BY 1;")
        contenders.append(lambda: measure(*([processor, "-q", query, file] for file in folder.iterdir())))
    else:
        print("Perfetto is left out: its trace_processor is not on the PATH.")
    medians(1, *contenders)  # Fills the page cache, and compiles HTA's Python.
    costs = medians(options.repeats, *contenders)
    for name, cost in zip(("weft", "HTA", "Perfetto"), costs, strict=False):
        print(f"{name:9}{cost.seconds:7.3f} s {cost.megabytes:5.0f} MB  ({cost.spread})")
    ratio = costs[1].seconds / costs[0].seconds
    return verdict(ratio >= 10, f"{folder.name}: {ratio:.1f} times as fast as HTA (target: 10)")


def scaling(options: argparse.Namespace, scratch: Path) -> bool:
    small, large = scratch / "small.json", scratch / "large.json"
    few = generate(small, 100e6)
    many = generate(large, 10 * small.stat().st_size - 1e6)
    short, long = medians(
        min(options.repeats, 3),
        lambda: import_and_summarize(options.weft, small, scratch),
        lambda: import_and_summarize(options.weft, large, scratch),
    )
    for events, cost in ((few, short), (many, long)):
        print(f"{events:9} events{cost.seconds:7.2f} s {cost.megabytes:5.0f} MB  ({cost.spread})")
    ratio = long.seconds / short.seconds
    return verdict(
        ratio <= 12, f"{many / few:.1f} times the events take {ratio:.1f} times as long (target: 12)"
    )


def memory(options: argparse.Namespace, scratch: Path) -> bool:
    trace = scratch / "huge.json"
    events = generate(trace, 5e9)
    cost = import_and_summarize(options.weft, trace, scratch)
    return verdict(
        cost.megabytes < 500,
        f"5 GB, {events} events: {cost.megabytes:.0f} MB (target: 500), {cost.seconds:.1f} s, "
        f"a run file of {(scratch / 'run.weft').stat().st_size / 1e9:.1f} GB",
    )


def main() -> int:
    parts = {part.__name__: part for part in (peers, scaling, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="memory needs 10 GB of disk")
    build = ROOT / os.environ.get("WEFT_BUILD_DIR", "build")
    parser.add_argument("--weft", type=Path, default=build / "bin/weft")
    parser.add_argument("--traces", type=Path, default=ROOT.parent / "shared/traces/kineto-large-rank1")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    met = True
    for name in options.only or parts:
        with tempfile.TemporaryDirectory(prefix="weft-import-bench-") as scratch:
            met &= parts[name](options, Path(scratch))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
