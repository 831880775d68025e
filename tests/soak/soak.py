"""Watches the memory of a workbench that trains, and of all that it starts. See ./run in this folder."""

import collections
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The example, thinned so that an hour holds many steps.
OVERRIDES = [
    "train.steps=10000000",
    "model.llm.layers=2",
    "model.encoders.vision.layers=1",
    "model.encoders.audio.layers=1",
    "train.seq_len=128",
    "train.global_batch=4",
    "checkpoint.every=100",
    "checkpoint.keep=2",
]
SAMPLES = 240
MOST_GROWTH = 0.10


def processes():
    for file in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # It has just ended.
            yield {key: value.strip() for key, value in (line.split(":", 1) for line in file.open())}


def megabytes_by_program(root):
    """Of `root` and its descendants. Mapped files are left out, since the kernel takes them back."""
    everyone = list(processes())
    family = [process for process in everyone if process["Pid"] == str(root)]
    sums = collections.Counter()
    for member in family:
        family.extend(process for process in everyone if process["PPid"] == member["Pid"])
        sums[member["Name"]] += int(member.get("RssAnon", "0 kB").split()[0]) / 1000
    return sums


def show_view(window, number):
    """With no window manager, a window takes no keys until it is given the focus."""
    search = ["xdotool", "search", "--sync", "--onlyvisible", "--pid", str(window.pid)]
    main_window = subprocess.check_output(search, text=True, timeout=60).split()[0]
    subprocess.run(["xdotool", "windowfocus", "--sync", main_window, "key", f"alt+{number}"], check=True)


def watch(window, seconds):
    subprocess.run(["xdotool", "mousemove", "700", "10"], check=True)  # Where no tooltip opens.
    samples = []
    for index in range(SAMPLES):
        time.sleep(seconds / SAMPLES)
        if window.poll() is not None:
            sys.exit(f"The workbench ended early, with status {window.returncode}.")
        samples.append(megabytes_by_program(window.pid))
        show_view(window, index % 9 + 1)
    return samples


def report(samples):
    """Returns the programs that grew. The first quarter fills the caches, and is not judged."""
    print("| MB, median of the quarter | First | Second | Third | Last |\n|---|---:|---:|---:|---:|")
    quarters = [samples[i * SAMPLES // 4 : (i + 1) * SAMPLES // 4] for i in range(4)]
    grown = []
    for name in sorted(samples[SAMPLES // 2]):
        medians = [statistics.median(sample[name] for sample in quarter) for quarter in quarters]
        print(f"| `{name}` | " + " | ".join(f"{median:.0f}" for median in medians) + " |")
        if medians[3] > medians[1] * (1 + MOST_GROWTH):
            grown.append(name)
    return grown


def main(programs, minutes):
    with tempfile.TemporaryDirectory(prefix="weft-soak-") as scratch:
        changes = [f"--set={change}" for change in [*OVERRIDES, f"checkpoint.dir={scratch}/saved"]]
        command = [programs / "weft-gui", "resources/examples/stamps.toml", "--start", "--runs", scratch]
        with subprocess.Popen(command + changes, env=os.environ | {"XDG_CONFIG_HOME": scratch}) as window:
            try:
                samples = watch(window, 60 * minutes)
            finally:
                window.terminate()
        (run,) = Path(scratch).glob("*.weft")
        query = [programs / "weft", "query", run, "SELECT count(*) AS steps FROM steps", "--json"]
        steps = json.loads(subprocess.check_output(query))[0]["steps"]
        print(f"{steps} steps in {minutes:g} minutes, and a run file of {run.stat().st_size / 1e6:.0f} MB.\n")
    grown = report(samples)
    if not all(sample["weft-worker"] for sample in samples[SAMPLES // 4 :]):
        sys.exit("The job did not train throughout.")
    if grown:
        sys.exit(f"Memory grew by more than {MOST_GROWTH:.0%} in: {', '.join(grown)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
