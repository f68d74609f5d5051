"""Processes that form one gloo group over loopback and stay up, since importing torch is slow."""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from datetime import timedelta
from pathlib import Path
from typing import ParamSpec, TypeVar

import torch
import torch.distributed as dist

P = ParamSpec("P")
T = TypeVar("T")

# A schedule that hangs fails its test after this long.
PATIENCE = timedelta(minutes=2)


def join_group(rank: int, size: int, meeting_point: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", init_method=meeting_point.as_uri(), rank=rank, world_size=size, timeout=PATIENCE
    )


class Ranks:
    def __init__(self, size: int, folder: Path) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.processes = [
            ProcessPoolExecutor(1, spawn, join_group, (rank, size, folder / "rendezvous"))
            for rank in range(size)
        ]

    def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        """Calls `work` on every rank at once."""
        calls = [process.submit(work, *args, **kwargs) for process in self.processes]
        # The first failure is the cause; the other ranks only time out after it.
        for call in as_completed(calls):
            call.result()
        return [call.result() for call in calls]

    def close(self) -> None:
        self.run(dist.destroy_process_group)
        for process in self.processes:
            process.shutdown()
