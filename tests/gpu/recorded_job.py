"""A job with known work, for check-gpu to record under torchrun. All ranks share one device.

Usage: recorded_job.py cuda|cpu [taken]; `taken` subscribes to CUPTI first, as another profiler would.
"""

import ctypes
import os
import sys

import torch
import torch.distributed as dist
from torch.cuda import nvtx

device, rank = sys.argv[1], int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU unless they seem to be on different hosts.
os.environ.update(NCCL_HOSTID=f"weft-{rank}", NCCL_NET="Socket", NCCL_SOCKET_IFNAME="lo", NCCL_MAX_CTAS="2")
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
if "taken" in sys.argv:
    ignore = ctypes.CFUNCTYPE(None)(lambda: None)
    assert ctypes.CDLL("libcupti.so.13").cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), ignore, None) == 0

dist.init_process_group("nccl" if device == "cuda" else "gloo")
values = torch.ones(1024, device=device)
graph = torch.cuda.CUDAGraph() if device == "cuda" else None
if graph is not None:
    values.add_(1)
    with torch.cuda.graph(graph):
        values.add_(1)
        values.add_(1)

for step in range(5):
    with nvtx.range(f"iteration {step}"):
        with nvtx.range("three kernels"):
            for _ in range(3):
                values.mul_(0.5)
        with nvtx.range("upload"):
            torch.ones(2048).to(device)
        if graph is not None:
            with nvtx.range("graph"):
                graph.replay()
        dist.all_reduce(values)
        dist.all_gather_into_tensor(torch.empty(1024 * dist.get_world_size(), device=device), values)
        if rank == 0:
            dist.send(values, 1)
        if rank == 1:
            dist.recv(values, 0)
        values.sum().item()
dist.destroy_process_group()
