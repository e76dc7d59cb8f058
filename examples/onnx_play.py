"""Export a run to ONNX, and play it with onnxruntime and Gymnasium alone.

python examples/onnx_play.py
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Without this, onnxruntime reports its use over the network.

import gymnasium
import onnxruntime

import ramcade


def play(path):
    """The graph scales its own input, so it takes observations just as the env gives them."""
    session, env = onnxruntime.InferenceSession(path), gymnasium.make("CartPole-v1")
    (observation, _), total, over = env.reset(seed=0), 0.0, False
    while not over:
        (actions,) = session.run(["action"], {"observation": observation[None]})
        observation, reward, terminated, truncated, _ = env.step(actions[0])
        total, over = total + reward, terminated or truncated
    return total


def main(steps=40_000):
    with TemporaryDirectory() as folder:
        run = ramcade.train("CartPole-v1", steps=steps, out=Path(folder, "run"))
        return play(ramcade.export_onnx(run, Path(folder, "cartpole.onnx")))


if __name__ == "__main__":
    print(f"The pole stood for {main():.0f} steps.")
