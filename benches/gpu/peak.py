"""Prints the TFLOP/s that the GPU reaches in a large matrix product, at each precision, as JSON."""

import json

import torch

SIDE, REPEATS = 8192, 20


def tflops(dtype: torch.dtype) -> float:
    a, b = torch.randn(2, SIDE, SIDE, device="cuda", dtype=dtype)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.mm(a, b)
    start.record()
    for _ in range(REPEATS):
        torch.mm(a, b)
    end.record()
    end.synchronize()
    return float(REPEATS * 2 * SIDE**3 / start.elapsed_time(end) / 1e9)


if __name__ == "__main__":
    torch.backends.cuda.matmul.allow_tf32 = True
    print(json.dumps({"f32": tflops(torch.float32), "bf16": tflops(torch.bfloat16)}))
