"""A vector env's `info`, in Gymnasium's form: an array for each key, and under `_key` the envs for which it holds."""

from typing import Any

import numpy as np

from ramcade.types import Info, Mask


def with_masks(values: Info, mask: Mask) -> Info:
    """Return arrays that hold for the masked envs as an `info`."""
    return values | {f"_{key}": mask for key in values}


def batch_info(infos: list[Info]) -> Info:
    """Return the `info` of a vector env, given that of each env."""
    batch: Info = {}
    for key in dict.fromkeys(key for info in infos for key in info):
        present = np.array([key in info for info in infos])
        values = [info[key] for info in infos if key in info]
        if all(isinstance(value, dict) for value in values):
            batch[key] = batch_info([info.get(key, {}) for info in infos])
        else:
            stacked = _stack(values)
            batch[key] = np.full(
                (len(infos), *stacked.shape[1:]), None if stacked.dtype.hasobject else 0, stacked.dtype
            )
            batch[key][present] = stacked
        batch[f"_{key}"] = present
    return batch


def unbatch_info(info: Info, num_envs: int) -> list[Info]:
    """Return each env's part of a vector env's `info`."""
    infos: list[Info] = [{} for _ in range(num_envs)]
    for key, values in info.items():
        if (present := info.get(f"_{key}")) is None:
            continue
        if isinstance(values, dict):
            values = unbatch_info(values, num_envs)
        elif values.ndim == 1:
            values = values.tolist()
        for each, value, is_present in zip(infos, values, present.tolist(), strict=True):
            if is_present:
                each[key] = value
    return infos


def _stack(values: list[Any]) -> Any:
    """Return numbers, or arrays of one shape, as one array, and anything else as an array of objects."""
    are_numbers = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
    if are_numbers or all(isinstance(value, np.ndarray) and value.shape == values[0].shape for value in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))
