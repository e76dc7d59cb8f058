"""The learner for dense networks on the CPU: backpropagation by hand, in NumPy.

For networks this small, torch takes seconds to load and much of each gradient step for its own bookkeeping.
"""

import math
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ramcade.agents.embedding import ActiveRows, Embedding, RowFinder, row_rates
from ramcade.agents.learner import ADAM_EPSILON, Learner, Prediction
from ramcade.jit import f32, kernel
from ramcade.parallel import one_blas_thread
from ramcade.policies.inference import encode
from ramcade.policies.spec import ACTOR_GAIN, CRITIC_GAIN, HIDDEN_GAIN, Parts, PolicySpec
from ramcade.types import Arrays, Floats32, Mask, with_prefix

BETA_1, BETA_2 = 0.9, 0.999
NEGLIGIBLE = 1e-30
"""Adam's moments are set to 0 below this. They would decay to subnormal numbers, on which processors are slow."""


class Layer(NamedTuple):
    weight: Floats32
    """Shape (inputs, outputs)."""
    bias: Floats32
    weight_gradient: Floats32
    bias_gradient: Floats32
    embedding: Embedding | None
    """For the sparse parts of the observation, in a first layer."""

    def forward(self, inputs: Floats32, active: ActiveRows | None) -> Floats32:
        outputs: Floats32 = inputs @ self.weight
        outputs += self.bias
        if self.embedding and active:
            self.embedding.add_to(outputs, active)
        return outputs


class DenseLearner(Learner):
    """The same network as `Network` builds from a spec with no images and no GRU."""

    def __init__(self, spec: PolicySpec, seed: int) -> None:
        self._spec = spec
        widths = [spec.dense_width, *spec.hidden]
        sizes = {"actor": [*widths, spec.actions], "critic": [widths[-1], 1] if spec.shared else [*widths, 1]}
        self._shapes: dict[str, tuple[int, ...]] = {}
        for name, its_sizes in sizes.items():
            for index, (inputs, outputs) in enumerate(pairwise(its_sizes)):
                self._shapes[f"{name}.{2 * index}.weight"] = (inputs, outputs)
                self._shapes[f"{name}.{2 * index}.bias"] = (outputs,)

        # Each of these is one flat array for the whole network, so that Adam is one loop.
        count = sum(map(math.prod, self._shapes.values()))
        self._parameters, self._gradients, self._mean, self._mean_square = np.zeros((4, count), np.float32)
        self._steps = 0
        self.weights = self._split(self._parameters)
        self.gradients = self._split(self._gradients)

        rng = np.random.default_rng(seed)
        self._first_rows = spec.first_rows()
        self._find_rows = RowFinder(list(self._first_rows.values()))
        self._embeddings: dict[str, Embedding] = {}
        if spec.embedding_rows:
            for name in ["actor"] if spec.shared and spec.hidden else sizes:
                self._embeddings[f"{name}.0.embedding"] = Embedding(row_rates(spec), sizes[name][1], rng)
        self._actor, self._critic = (self._layers(name, len(sizes[name]) - 1) for name in ("actor", "critic"))
        with one_blas_thread():
            for layers, output_gain in ((self._actor, ACTOR_GAIN), (self._critic, CRITIC_GAIN)):
                for layer in layers:
                    gain = output_gain if layer is layers[-1] else HIDDEN_GAIN
                    layer.weight[:] = gain * _orthogonal(len(layer.weight), len(layer.bias), rng)
        self._normalization = [_initial_statistics(part.kind, part.width) for part in spec.inputs.values()]
        self._actor_inputs: list[Floats32] = []
        self._critic_inputs: list[Floats32] = []
        self._active: ActiveRows | None = None
        self._embedding_gradients: list[tuple[Embedding, Floats32]] = []  # Of the outputs of each one's layer.

    def predict(self, observations: Parts, state: Floats32, episode_starts: Mask | None = None) -> Prediction:
        return self.forward(observations, state)

    def forward(self, observations: Parts, state: Floats32, episode_starts: Mask | None = None) -> Prediction:
        spec = self._spec
        parts = zip(spec.inputs.values(), self._normalization, observations, strict=True)
        encoded = [encode(*part, spec.scaling) for part in parts]
        features = encoded[0] if len(encoded) == 1 else np.concatenate(encoded, axis=1)
        if self._first_rows:
            self._active = self._find_rows([observations[index] for index in self._first_rows])
        self._actor_inputs = self._layer_inputs(self._actor, features)
        self._critic_inputs = self._layer_inputs(self._critic, self._actor_inputs[-1] if spec.shared else features)
        logits = self._actor[-1].forward(self._actor_inputs[-1], self._active)
        values = self._critic[-1].forward(self._critic_inputs[-1], self._active)[:, 0]
        return Prediction(logits, values, state)

    def _layer_inputs(self, layers: list[Layer], features: Floats32) -> list[Floats32]:
        """Return the input of each layer: the features, and then each hidden layer's activations."""
        inputs = [features]
        for layer in layers[:-1]:
            outputs = layer.forward(inputs[-1], self._active)
            if self._spec.activation == "relu":
                inputs.append(np.maximum(outputs, 0, out=outputs))
            else:
                inputs.append(np.tanh(outputs, out=outputs))
        return inputs

    def step(self, logit_gradients: Floats32, value_gradients: Floats32, learning_rate: float, max_norm: float) -> None:
        actor, critic = self._actor, self._critic
        value_gradients = value_gradients[:, None]
        self._store_gradients(actor[-1], self._actor_inputs[-1], logit_gradients)
        self._store_gradients(critic[-1], self._critic_inputs[-1], value_gradients)
        if self._spec.shared:  # The two heads act as one layer on the hidden ones.
            heads = np.hstack([actor[-1].weight, critic[-1].weight])
            self._backpropagate(actor, self._actor_inputs, np.hstack([logit_gradients, value_gradients]), heads)
        else:
            self._backpropagate(actor, self._actor_inputs, logit_gradients, actor[-1].weight)
            self._backpropagate(critic, self._critic_inputs, value_gradients, critic[-1].weight)

        norm = float(np.linalg.norm(self._gradients))
        self._steps += 1
        clipping = min(max_norm / (norm + 1e-6), 1.0)
        _adam(self._parameters, self._gradients, self._mean, self._mean_square, clipping, learning_rate, self._steps)
        while self._embedding_gradients and self._active:
            embedding, gradients = self._embedding_gradients.pop()
            embedding.step(self._active, clipping * gradients, learning_rate)

    def _store_gradients(self, layer: Layer, inputs: Floats32, output_gradients: Floats32) -> None:
        np.matmul(inputs.T, output_gradients, out=layer.weight_gradient)
        np.matmul(np.ones(len(inputs), np.float32), output_gradients, out=layer.bias_gradient)
        if layer.embedding:
            self._embedding_gradients.append((layer.embedding, output_gradients))

    def _backpropagate(self, layers: list[Layer], inputs: list[Floats32], gradients: Floats32, above: Floats32) -> None:
        """Store the hidden layers' gradients, from those of the outputs of the layer whose weights are `above`."""
        for index in reversed(range(len(layers) - 1)):
            activations = inputs[index + 1]
            gradients = np.dot(gradients, above.T)
            gradients *= activations > 0 if self._spec.activation == "relu" else 1 - activations**2
            self._store_gradients(layers[index], inputs[index], gradients)
            above = layers[index].weight

    def update_normalization(self, observations: Parts) -> None:
        """Merge a batch's mean and variance into the running ones, as `Normalizer.update` does."""
        for statistics, part in zip(self._normalization, observations, strict=True):
            if statistics and self._spec.scaling == "standard":
                batch = part.reshape(len(part), -1).astype(np.float32)
                average = np.full(len(batch), 1 / len(batch), np.float32)
                shift = average @ (batch := np.subtract(batch, statistics["mean"], out=batch))
                variance = average @ np.square(np.subtract(batch, shift, out=batch), out=batch)
                statistics["seen"] += len(batch)
                share = len(batch) / statistics["seen"]
                statistics["variance"] += share * (variance - statistics["variance"] + (1 - share) * shift**2)
                statistics["mean"] += share * shift

    # Checkpoints

    def get_weights(self) -> Arrays:
        return {name: array.copy() for name, array in self._all_weights().items()}

    def set_weights(self, weights: Arrays) -> None:
        _load(self._all_weights(), weights)
        for embedding in self._embeddings.values():
            embedding.changed[:] = True

    def rollout_weights(self) -> Arrays:
        weights = self._all_weights()
        if embedding := self._actor[0].embedding:
            weights["actor.0.embedding"] = embedding.published()
        return weights

    def optimizer_state(self) -> Arrays:
        if not self._steps:
            return {}
        steps = {f"{index}.step": np.array(self._steps, np.float32) for index in range(len(self._shapes))}
        return self._moments() | steps

    def load_optimizer_state(self, state: Arrays) -> None:
        if state:
            _load(self._moments(), {name: array for name, array in state.items() if not name.endswith("step")})
            self._steps = int(state["0.step"])

    def compute_context(self) -> AbstractContextManager[object]:
        return one_blas_thread()

    def _all_weights(self) -> Arrays:
        weights: Arrays = {}
        for index, statistics in enumerate(self._normalization):
            weights |= with_prefix(f"encoder.parts.{index}", statistics)
        return weights | self.weights | {name: embedding.table for name, embedding in self._embeddings.items()}

    def _moments(self) -> Arrays:
        means, squares = self._split(self._mean), self._split(self._mean_square)
        moments: Arrays = {name: embedding.mean_squares for name, embedding in self._embeddings.items()}
        for index, name in enumerate(self._shapes):
            moments |= {f"{index}.exp_avg": means[name], f"{index}.exp_avg_sq": squares[name]}
        return moments

    def _split(self, flat: Floats32) -> Arrays:
        """Return views of a flat array, with the name and shape of each parameter."""
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        pieces = np.split(flat, ends[:-1])
        return {name: piece.reshape(shape) for (name, shape), piece in zip(self._shapes.items(), pieces, strict=True)}

    def _layers(self, name: str, count: int) -> list[Layer]:
        layers = []
        for prefix in (f"{name}.{2 * index}" for index in range(count)):
            weight, bias, embedding = f"{prefix}.weight", f"{prefix}.bias", self._embeddings.get(f"{prefix}.embedding")
            gradients = self.gradients[weight], self.gradients[bias]
            layers.append(Layer(self.weights[weight], self.weights[bias], *gradients, embedding))
        return layers


def _initial_statistics(kind: str, width: int) -> Arrays:
    if kind != "numbers":
        return {}
    return {
        "seen": np.zeros((), np.float32),
        "mean": np.zeros(width, np.float32),
        "variance": np.ones(width, np.float32),
    }


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Floats32:
    """Return a random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns)), np.float32))
    q *= np.sign(r.diagonal())
    return np.asarray(q if rows >= columns else q.T, np.float32)


def _load(targets: Arrays, arrays: Arrays) -> None:
    """Copy arrays into those of the same names, or raise ValueError if any name or shape differs."""
    for name in sorted(targets.keys() | arrays.keys()):
        if name not in targets or name not in arrays or targets[name].shape != arrays[name].shape:
            raise ValueError(f"{name} is missing, unexpected or of another shape")
    for name, target in targets.items():
        target[...] = arrays[name]


@kernel
def _adam(
    parameters: Floats32, gradients: Floats32, mean: Floats32, square: Floats32, scale: float, rate: float, step: int
) -> None:
    """Take a step of Adam (Kingma and Ba, 2015) with the gradients times `scale`."""
    step_size = f32(rate / (1 - BETA_1**step))
    correction = f32(1 / math.sqrt(1 - BETA_2**step))
    for i in range(len(parameters)):
        gradient = f32(scale) * gradients[i]
        first = f32(BETA_1) * mean[i] + f32(1 - BETA_1) * gradient
        second = f32(BETA_2) * square[i] + f32(1 - BETA_2) * gradient * gradient
        mean[i] = f32(0) if abs(first) < f32(NEGLIGIBLE) else first
        square[i] = f32(0) if second < f32(NEGLIGIBLE) else second
        parameters[i] -= step_size * first / (np.sqrt(second) * correction + f32(ADAM_EPSILON))
