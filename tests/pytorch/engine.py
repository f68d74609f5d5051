"""What each rank does: load a schedule into torch.distributed.pipelining, then train or profile."""

import contextlib
import re
import runpy
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
import torch.distributed as dist
from torch.distributed.pipelining import PipelineStage
from torch.distributed.pipelining.schedules import (
    PipelineScheduleSingle,
    _PipelineScheduleRuntime,
    get_schedule_class,
)
from torch.nn.functional import mse_loss

from model import Outcome, Pace, Stage, batch, gradient


@dataclass(frozen=True)
class Job:
    schedule: Path | Literal["GPipe", "1F1B"]
    """A schedule file, or one of PyTorch's own classes."""
    microbatches: int
    paces: list[Pace]
    """One for each stage."""


class Pipeline:
    """This rank's part of a job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.layers = {index: Stage(index, job.paces[index]) for index in self.local_stages()}
        self.schedule = self.load()

    def local_stages(self) -> list[int]:
        if not isinstance(self.job.schedule, Path):
            return [dist.get_rank()]
        row = self.job.schedule.read_text().splitlines()[dist.get_rank()]
        return sorted({int(stage) for stage in re.findall(r"(\d+)F\d", row)})

    def load(self) -> _PipelineScheduleRuntime | PipelineScheduleSingle:
        job, cpu = self.job, torch.device("cpu")
        stages = [PipelineStage(layer, i, len(job.paces), cpu) for i, layer in self.layers.items()]
        if not isinstance(job.schedule, Path):
            built_in = get_schedule_class(job.schedule)
            single: PipelineScheduleSingle = built_in(stages[0], job.microbatches, mse_loss)
            return single
        runtime = _PipelineScheduleRuntime(stages, job.microbatches, mse_loss)  # type: ignore[no-untyped-call]
        lowered = "SEND" in job.schedule.read_text()
        runtime._load_csv(str(job.schedule), "compute_comms" if lowered else "compute_only")
        return runtime

    def step(self) -> list[float]:
        """Runs one step, and gives each micro-batch's loss on the rank of the last stage."""
        inputs, targets = batch(self.job.microbatches)
        losses: list[torch.Tensor] = []
        self.schedule.step(*([inputs] if 0 in self.layers else []), target=targets, losses=losses)
        return [loss.item() for loss in losses]


def train(job: Job) -> Outcome:
    pipeline = Pipeline(job)
    losses = pipeline.step()
    return Outcome(losses, {index: gradient(layer) for index, layer in pipeline.layers.items()})


def train_as_documented(script: str, folder: Path) -> dict[int, list[float]]:
    """Runs the manual's example, with the names that it takes as given."""
    parts = [Stage(index, Pace()) for index in range(4)]
    inputs, targets = batch(4)
    names = {"rank": dist.get_rank(), "device": torch.device("cpu"), "loss_fn": mse_loss}
    with contextlib.chdir(folder):
        runpy.run_path(script, {**names, "parts": parts, "inputs": inputs, "targets": targets})
    return {i: gradient(part) for i, part in enumerate(parts) if part.weight.grad is not None}


def warmed_up(job: Job) -> Pipeline:
    """The first step also infers shapes, so it is never the one measured."""
    pipeline = Pipeline(job)
    pipeline.step()
    return pipeline


def profile(job: Job, folder: Path, steps: int, detailed: bool = False) -> Path:
    pipeline = warmed_up(job)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        record_shapes=detailed,
        profile_memory=detailed,
        with_stack=detailed,
    ) as profiler:
        for _ in range(steps):
            dist.barrier()
            pipeline.step()
    trace = folder / f"rank{dist.get_rank()}.json.gz"
    profiler.export_chrome_trace(str(trace))
    return trace


def step_time_ms(job: Job, steps: int) -> float:
    """The fastest of `steps` steps by the wall clock, from barrier to barrier."""
    pipeline = warmed_up(job)
    times = []
    for _ in range(steps):
        dist.barrier()
        start = time.perf_counter()
        pipeline.step()
        dist.barrier()
        times.append(1e3 * (time.perf_counter() - start))
    return min(times)
