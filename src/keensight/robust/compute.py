"""Where torch runs, and in what precision."""

import os

import numpy as np
import torch

from keensight.core.errors import SettingsError


def own_cores() -> int:
    """This process's share, under torchrun."""
    return max(1, len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


def worker_count(wanted: int | None, device: torch.device) -> int:
    """A GPU takes batches faster than one core can make them."""
    if wanted is not None:
        return wanted
    return own_cores() - 1 if device.type == "cuda" else 0


def choose_device(name: str) -> torch.device:
    torch.set_num_threads(own_cores())  # Ultralytics would leave it at one
    if name == "cuda" and not torch.cuda.is_available():
        raise SettingsError("torch sees no CUDA device. Use --device cpu, or install a CUDA build of torch.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def numpy_generator(generator: torch.Generator) -> np.random.Generator:
    return np.random.default_rng(int(torch.randint(1 << 62, (), generator=generator, device=generator.device)))


def seeded(device: torch.device, *keys: int) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))
