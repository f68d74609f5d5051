"""Times PyTorch's own schedule generator and simulator on interleaved 1F1B, and prints JSON.

`cargo bench --bench targets -- pytorch` runs this and sets it against pipeplan's time.
Schedule1F1B is no use here: its table of actions is not the order that it runs, and deadlocks.
"""

import argparse
import json
import timeit
from types import SimpleNamespace

import torch
from torch.distributed.pipelining import schedules

CHUNKS = 2


def simulate(schedule: schedules.ScheduleInterleaved1F1B, pp: int) -> int:
    """Only what the simulator needs: no validation, no sharding passes. Counts the actions."""
    order = {
        rank: [action for action in schedule._calculate_single_rank_operations(rank) if action]
        for rank in range(pp)
    }
    actions = sum(map(len, order.values()))
    with_comms = schedules._add_send_recv(order, lambda stage: stage % pp, CHUNKS * pp)
    schedules._simulate_comms_compute(with_comms, lambda stage: stage % pp, CHUNKS * pp)
    return actions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pp", type=int, default=16)
    parser.add_argument("--microbatches", type=int, default=256)
    options = parser.parse_args()
    pp = options.pp
    # Generating an order reads only these fields of a stage, so no process group is needed.
    stage = SimpleNamespace(group_size=pp, group_rank=0, num_stages=CHUNKS * pp, group=None)
    schedule = schedules.ScheduleInterleaved1F1B([stage] * CHUNKS, options.microbatches)
    result = {
        "release": torch.__version__.split("+")[0],
        "actions": simulate(schedule, pp),
        "seconds": min(timeit.repeat(lambda: simulate(schedule, pp), repeat=5, number=1)),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
