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
    """Return the return of one episode. The graph normalises its own input, so it takes raw observations."""
    session = onnxruntime.InferenceSession(path)
    env = gymnasium.make("CartPole-v1")
    observation, _ = env.reset(seed=0)
    episode_return = 0.0
    done = False
    while not done:
        (actions,) = session.run(["action"], {"observation": observation[None]})
        observation, reward, terminated, truncated, _ = env.step(actions[0])
        episode_return += reward
        done = terminated or truncated
    return episode_return


def main(steps=40_000):
    with TemporaryDirectory() as folder:
        run = ramcade.train("CartPole-v1", steps=steps, out=Path(folder, "run"))
        return play(ramcade.export_onnx(run, Path(folder, "cartpole.onnx")))


if __name__ == "__main__":
    print(f"The pole stood for {main():.0f} steps.")
