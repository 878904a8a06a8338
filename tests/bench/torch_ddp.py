"""One rank of the medium ENAS weight step under DistributedDataParallel: FILE RANK BATCH SECONDS."""

import json
import random
import statistics
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch_reference import Cell, SharedRnn

RANKS, VOCABULARY, STEPS, HIDDEN, NODES = 2, 10_000, 35, 200, 8


def main() -> None:
    rank, lanes, seconds = int(sys.argv[2]), int(sys.argv[3]) // RANKS, float(sys.argv[4])
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=RANKS)
    model = nn.parallel.DistributedDataParallel(
        SharedRnn(VOCABULARY, HIDDEN, NODES, True, 0.025),
        find_unused_parameters=True,
        gradient_as_bucket_view=True,
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=20.0, weight_decay=1e-7)
    rng, state = random.Random(0), torch.zeros(lanes, HIDDEN)
    times: list[float] = []
    total = torch.zeros(1)
    while len(times) < 4 or total < seconds:
        start = time.perf_counter()
        tokens = torch.randint(VOCABULARY, (STEPS + 1, lanes))
        loss, state = model(tokens[:-1], tokens[1:], state.detach(), Cell.sample(NODES, rng))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        optimizer.step()
        times.append(time.perf_counter() - start)
        total[0] = sum(times[1:])
        dist.broadcast(total, 0)
    if rank == 0:
        print(json.dumps({"ms_per_step": 1e3 * statistics.median(times[1:])}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
