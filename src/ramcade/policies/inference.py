"""A network's forward pass in NumPy, so that a trained policy acts without torch.

It mirrors `Network` layer by layer, and reads the weights under the names that `Network` gives them.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ramcade.policies.spec import CLIP_OBSERVATION, CONVOLUTIONS, VARIANCE_EPSILON, InputSpec, Parts, PolicySpec
from ramcade.types import Arrays, strip_prefix

Floats32 = NDArray[np.float32]


class NumPyNetwork:
    def __init__(self, spec: PolicySpec, weights: Arrays) -> None:
        self._spec = spec
        self._weights = weights
        self._encoder_weights = [strip_prefix(f"encoder.parts.{index}", weights) for index in range(len(spec.inputs))]

    def forward(self, observations: Parts, state: Floats32) -> tuple[Floats32, Floats32]:
        """Return the logits or Q-values, shape (batch, actions), and the next recurrent state, shape (batch, core)."""
        spec = self._spec
        if spec.head == "uniform":
            return np.zeros((len(state), spec.actions), np.float32), state
        if spec.head == "table":
            return self._weights["actor.values"][spec.table_rows(observations)], state

        inputs = zip(spec.inputs.values(), self._encoder_weights, observations, strict=True)
        features = np.concatenate([self._encode(*each) for each in inputs], axis=1)
        if spec.core:
            embedding = _relu(self._dense("core.inlet", features))
            state = self._gru(embedding, state)
            features = np.concatenate([embedding, state], axis=1)
        # Each hidden layer is two modules of a `Sequential`: the dense layer and its activation.
        for layer in range(len(spec.hidden)):
            features = self._dense(f"actor.{2 * layer}", features)
            features = _relu(features) if spec.activation == "relu" else np.tanh(features)
        scores = self._dense(f"actor.{2 * len(spec.hidden)}", features)
        if spec.head == "dueling":
            value, advantages = scores[:, :1], scores[:, 1:]
            scores = value + advantages - advantages.mean(axis=1, keepdims=True)
        return scores, state

    def _encode(self, spec: InputSpec, weights: Arrays, batch: NDArray[np.generic]) -> Floats32:
        if spec.kind == "picture":
            return _cnn(spec, weights, batch)
        flat = batch.reshape(len(batch), -1)
        if spec.kind == "choices":
            choices, values = spec.one_hot_columns()
            one_hot: Floats32 = (flat[:, choices] == values).astype(np.float32)
            return one_hot
        numbers: NDArray[Any] = flat.astype(np.float32)
        if self._spec.scaling == "standard":
            numbers = (numbers - weights["mean"]) / np.sqrt(weights["variance"] + VARIANCE_EPSILON)
            return np.asarray(np.clip(numbers, -CLIP_OBSERVATION, CLIP_OBSERVATION))
        return numbers / 255 if self._spec.scaling == "unit" and spec.dtype == "uint8" else numbers

    def _dense(self, name: str, batch: Floats32) -> Floats32:
        outputs: Floats32 = batch @ self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return outputs

    def _gru(self, inputs: Floats32, state: Floats32) -> Floats32:
        """Take one step of `torch.nn.GRUCell`, whose weights are the reset, update and new gates in that order."""
        weights = self._weights
        from_inputs = inputs @ weights["core.unit.weight_ih"].T + weights["core.unit.bias_ih"]
        from_state = state @ weights["core.unit.weight_hh"].T + weights["core.unit.bias_hh"]
        input_reset, input_update, input_new = np.split(from_inputs, 3, axis=1)
        state_reset, state_update, state_new = np.split(from_state, 3, axis=1)
        reset = _sigmoid(input_reset + state_reset)
        update = _sigmoid(input_update + state_update)
        next_state: Floats32 = (1 - update) * np.tanh(input_new + reset * state_new) + update * state
        return next_state


def _cnn(spec: InputSpec, weights: Arrays, batch: NDArray[np.generic]) -> Floats32:
    if spec.channels == "last":
        batch = np.moveaxis(batch, -1, -3)
    low, high = spec.value_range
    images = (batch.reshape(len(batch), -1, *batch.shape[-2:]).astype(np.float32) - low) / (high - low)
    for layer, (_, size, stride) in enumerate(CONVOLUTIONS):
        patches = sliding_window_view(images, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]
        outputs = np.tensordot(patches, weights[f"layers.{2 * layer}.weight"], axes=((1, 4, 5), (1, 2, 3)))
        images = np.moveaxis(_relu(outputs + weights[f"layers.{2 * layer}.bias"]), -1, 1)
    return images.reshape(len(images), -1)


def _relu(x: Floats32) -> Floats32:
    return np.maximum(x, 0)


def _sigmoid(x: Floats32) -> Floats32:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2), np.float32)  # The usual form overflows for large negative inputs.
