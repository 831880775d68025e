"""Runs collectives on two Gloo ranks, and dumps their flight recorders into FOLDER/pickle and FOLDER/json."""

import json
import os
import sys
import time
from pathlib import Path

os.environ["TORCH_FR_BUFFER_SIZE"] = "100"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"

import torch
import torch.distributed as dist


def run_rank(rank: int, folder: Path) -> None:
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=2)
    dist.all_reduce(torch.ones(4, 8))
    dist.broadcast(torch.ones(3, dtype=torch.int64), 0)
    c10d = torch._C._distributed_c10d
    # Gloo's threads retire an entry a moment after its collective has returned.
    while not all(entry["retired"] for entry in json.loads(c10d._dump_fr_trace_json())["entries"]):
        time.sleep(0.01)
    for name, dump in (("pickle", c10d._dump_fr_trace()), ("json", c10d._dump_fr_trace_json())):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / f"trace_{rank}").write_bytes(dump)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run_rank, (Path(sys.argv[1]),), nprocs=2, start_method="fork")
