"""Training speed on the CPU and on a GPU, and whether a resumed run on the GPU ends as an uninterrupted one.

python -m benchmarks.devices cuda
"""

import sys
import tempfile

import numpy as np

import ramcade

CASES = [
    ("ppo", "features", 100_000),
    ("ppo", "full", 20_000),
    ("ppo", "pixels", 10_000),
    ("dueling-double-dqn", "features", 100_000),
    ("dueling-double-dqn", "pixels", 10_000),
]


def train(agent, obs, steps, device, halves=False):
    """Return the steps a second, and the weights. With `halves`, the run is stopped halfway and resumed."""
    replay = {"replay_size": steps, "learning_starts": 0} if "dqn" in agent else {}
    with tempfile.TemporaryDirectory() as folder:
        settings = {"obs": obs, "device": device, "threads": 2, "validation_episodes": 0, "quiet": True, **replay}
        run = ramcade.train("cavern", agent, steps=steps // 2 if halves else steps, out=folder, **settings)
        if halves:
            run = ramcade.resume(run, steps=steps, quiet=True)
        return run.steps / run.seconds, ramcade.load(run).weights


def main(device):
    print(f"| Agent | Observation | cpu, steps/s | {device} | Resumes exactly |\n|---|---|---|---|---|")
    for case in CASES:
        _, resumed = train(*case, device, halves=True)  # this also warms the device up
        (cpu, _), (gpu, weights) = train(*case, "cpu"), train(*case, device)
        same = all(np.array_equal(weights[name], resumed[name]) for name in weights)
        print(f"| {case[0]} | {case[1]} | {cpu:,.0f} | {gpu:,.0f} | {'yes' if same else 'no'} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cuda")
