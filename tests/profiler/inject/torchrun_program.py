"""Two ranks of PyTorch on the CPU, marked with torch's own NVTX and, through ctypes, with the C API."""

import ctypes
import os

import torch
import torch.distributed as dist

weft = ctypes.CDLL(os.environ["WEFT_CAPTURE_LIBRARY"])
weft.weftCounter.argtypes = [ctypes.c_char_p, ctypes.c_double]

dist.init_process_group("gloo")
for step in range(5):
    with torch.cuda.nvtx.range(f"iteration {step}"):
        total = torch.tensor([dist.get_rank() + 1.0])
        weft.weftRangePush(b"all-reduce")
        dist.all_reduce(total)
        weft.weftRangePop()
        weft.weftCounter(b"total", total.item() * step + dist.get_rank())
dist.destroy_process_group()
