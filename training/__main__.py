"""Train the network for months and the one for weeks, each on one core, and write their weights."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from longcast._core.options import PeriodName, Workers
from longcast._core.parallel import parallel_map
from longcast._core.seeds import generator
from training.examples import CHUNK, examples
from training.network import Network, loss_of
from training.optimiser import Optimiser

SEED, STEPS = 1, 2300
NETWORKS = 3  # they agree on simulations, and differ on real series in ways that their mean cancels
BATCH = 1024  # each step simulates one more chunk, so an example is used about four times
FIRST_CHUNKS, KEPT_CHUNKS = 200, 1200
RATE, WARM_UP_STEPS = 5e-3, 50
SHIPPED = Path(__file__).parents[1] / "forecasting" / "network"


def train(
    period: PeriodName, steps: int = STEPS, seed: int = SEED, count: int = NETWORKS
) -> torch.nn.ModuleList:
    """Train `count` networks, each on its own draws from one stream of simulations."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    stream = examples(period, generator(seed, "training", period))
    first = next(stream)
    kept = [np.empty((KEPT_CHUNKS, *part.shape), part.dtype) for part in first]
    optimisers = [Optimiser(Network(first[0].shape[-1], first[1].shape[-1])) for _ in range(count)]
    ahead, losses = min(FIRST_CHUNKS, steps), []
    for made, chunk in zip(range(ahead + steps), stream, strict=False):
        for store, part in zip(kept, chunk, strict=True):
            store[made % KEPT_CHUNKS] = part
        if (step := made - ahead + 1) < 1:
            continue
        for optimiser in optimisers:
            rows = torch.randint(min(made + 1, KEPT_CHUNKS) * CHUNK, (BATCH,))
            batch = [torch.as_tensor(store).flatten(0, 1).index_select(0, rows).float() for store in kept]
            loss = loss_of(optimiser.network, *batch)
            optimiser.step(loss, RATE * min(step / WARM_UP_STEPS, 1, 1.3 * (1 - step / steps) + 0.01))
        losses.append(loss.item())
        if step % 300 == 0:
            print(
                f"{period}: step {step}, loss {np.mean(losses[-300:]):.4f}, {time.process_time():.0f} s",
                flush=True,
            )
    return torch.nn.ModuleList(optimiser.network for optimiser in optimisers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--period", choices=["month", "week"], action="append", help="default: both")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--out", type=Path, default=SHIPPED, help="the folder for month.npz and week.npz")
    options = parser.parse_args()

    def write(period: PeriodName) -> None:
        torch.set_flush_denormal(True)  # for speed; it would leak into a caller's process from `train`
        weights = train(period, options.steps, options.seed).state_dict()
        np.savez_compressed(
            options.out / period, **{name: values.half().numpy() for name, values in weights.items()}
        )

    periods = options.period or ["month", "week"]
    list(parallel_map(write, periods, Workers(jobs=len(periods)), is_long=True))


if __name__ == "__main__":
    main()
