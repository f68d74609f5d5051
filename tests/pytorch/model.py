"""A small model, cut into stages whose passes take a known time."""

import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

WIDTH = 8
MICRO_BATCH = 2


@dataclass(frozen=True)
class Pace:
    """Milliseconds that a stage sleeps. Sleep, unlike arithmetic, holds on a busy machine."""

    forward: float = 0
    backward: float = 0
    weight: float = 0
    """The part of `backward` spent on the weight's gradient."""


def sleep(ms: float) -> None:
    # Even a sleep of 0 gives up the core, which a busy machine is slow to give back.
    if ms:
        time.sleep(ms / 1e3)


class Pause(torch.autograd.Function):
    """The identity, slowed down in either direction."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, forward_ms: float, backward_ms: float) -> Tensor:
        sleep(forward_ms)
        ctx.backward_ms = backward_ms
        return value.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        sleep(ctx.backward_ms)
        return gradients[0], None, None


def pause(value: Tensor, forward_ms: float, backward_ms: float) -> Tensor:
    paused: Tensor = Pause.apply(value, forward_ms, backward_ms)
    return paused


class Stage(nn.Module):
    """One layer, with the same weights in every process."""

    def __init__(self, index: int, pace: Pace) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(index)
        self.weight = nn.Parameter(torch.randn(WIDTH, WIDTH, generator=generator) / WIDTH**0.5)
        self.pace = pace

    def forward(self, hidden: Tensor) -> Tensor:
        weight = pause(self.weight, 0, self.pace.weight)
        output = torch.tanh(hidden @ weight)
        return pause(output, self.pace.forward, self.pace.backward - self.pace.weight)


def batch(microbatches: int) -> tuple[Tensor, Tensor]:
    """Inputs and targets; no two micro-batches are alike, so a mix-up changes the gradients."""
    generator = torch.Generator().manual_seed(1000)
    inputs, targets = torch.randn(2, microbatches * MICRO_BATCH, WIDTH, generator=generator)
    return inputs, targets


@dataclass
class Outcome:
    """What a training step computed."""

    losses: list[float]
    gradients: dict[int, list[float]]


def gradient(stage: Stage) -> list[float]:
    assert stage.weight.grad is not None
    return stage.weight.grad.flatten().tolist()


def train_in_one_process(stages: int, microbatches: int) -> Outcome:
    """The whole batch through the whole model at once."""
    layers = [Stage(index, Pace()) for index in range(stages)]
    inputs, targets = batch(microbatches)
    errors = (nn.Sequential(*layers)(inputs) - targets) ** 2
    errors.mean().backward()
    losses = errors.reshape(microbatches, -1).mean(dim=1).tolist()
    return Outcome(losses, {index: gradient(layer) for index, layer in enumerate(layers)})
