"""An env's snapshots as bytes, which have a known size and are copied at once, where records go field by field."""

import pickle

import numpy as np

from ramcade.envs.vector import VectorEnv


def freeze(env: VectorEnv, lanes: list[int]) -> list[bytes]:
    """Snapshots that hold Python objects, as the Atari's do, are pickled. They never leave this process."""
    snapshots = env.snapshot(np.array(lanes, np.int64))
    pack = pickle.dumps if snapshots.dtype.hasobject else np.ndarray.tobytes
    return [pack(snapshots[i : i + 1]) for i in range(len(lanes))]


def thaw(env: VectorEnv, frozen: list[bytes], lanes: list[int], layout: np.dtype[np.void]) -> None:
    """`layout` is the dtype of the env's snapshots."""
    if layout.hasobject:
        snapshots = np.concatenate([pickle.loads(each) for each in frozen])
    else:
        snapshots = np.frombuffer(b"".join(frozen), layout)
    env.restore(snapshots, np.array(lanes, np.int64))
