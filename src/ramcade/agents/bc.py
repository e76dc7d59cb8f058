"""Behavioural cloning: supervised learning of the actions that the demonstrations took."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from ramcade.agents.base import LayerWidths, Metrics, NetworkSettings
from ramcade.agents.neural import NeuralAgent
from ramcade.demos.dataset import NO_ACTION, DemoDataset
from ramcade.envs.wrapped import AnyEnvs
from ramcade.policies.spec import ActionMode, Activation, InputSpecs, Scaling
from ramcade.types import Arrays, Indices, Mask

ACCURACY_ROWS = 1024
"""Accuracy is measured on up to this many steps."""
ACCURACY_STREAMS = 8
"""For a recurrent network, those steps are from the starts of this many episodes."""


class BCSettings(NetworkSettings):
    envs: int = Field(16, ge=1, le=1024)
    """Number of parallel envs. Their episodes only show progress, and are not learned from."""
    schedule_steps: int = Field(50_000, ge=1)
    """Env steps over which the learning rate anneals, and the length of a run that has no other limit."""
    horizon: int = Field(32, ge=1, le=100_000)
    """Steps of each env in one iteration."""
    updates: int = Field(32, ge=1)
    """Gradient steps in one iteration."""
    batch_size: int = Field(256, ge=1, le=2**20)
    """Minibatch size."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's initial learning rate."""
    final_rate: float = Field(1, gt=0)
    """The learning rate anneals linearly to this fraction of its initial value."""
    smoothing: float = Field(0, ge=0, lt=1)
    """Label smoothing. It keeps a sampling policy from staying stuck."""
    held_out: float = Field(0.1, ge=0, le=0.5)
    """The fraction held out for validation accuracy: whole episodes if there are enough, or else single steps."""
    hidden: LayerWidths = Field([128, 128])
    """Hidden layer sizes."""
    shared: bool = False
    """Whether a PPO run that starts from this one has a critic that shares the actor's hidden layers."""
    recurrent: bool = False
    """Put a GRU before those layers."""
    core_size: int = Field(128, ge=1, le=8192)
    """The GRU's hidden size."""
    unroll: int = Field(16, ge=1, le=1024)
    """Sequence length of truncated backpropagation through time."""
    activation: Activation = "relu"
    """Activation function of the hidden layers."""
    scaling: Scaling = "standard"
    """Observation normalisation."""
    rule: ActionMode = "greedy"
    """How the policy picks actions."""


class DemoStreams:
    """Positions in the demonstrations that each move on step by step, and to a random episode when theirs ends.

    Each keeps its recurrent state from one minibatch to the next, so the network can remember beyond one unroll.

    Args:
        rows: the steps to use, which are whole episodes.
        from_starts: begin at the start of an episode. Otherwise the streams are spread out, with cleared states.
    """

    def __init__(
        self,
        demos: DemoDataset,
        rows: Indices,
        count: int,
        width: int,
        rng: np.random.Generator,
        from_starts: bool = False,
    ) -> None:
        self._has_action = demos.actions != NO_ACTION
        self._first_rows = np.intersect1d(demos.episode_starts, rows)
        self.rows: Indices = rng.choice(self._first_rows if from_starts else rows, count)
        self.states = np.zeros((count, width), np.float32)

    def advance(self, length: int, rng: np.random.Generator) -> tuple[Indices, Mask]:
        """Return each stream's next rows, and which of them start an episode, both of shape (streams, length)."""
        rows = np.empty((len(self.rows), length), np.int64)
        episode_starts = np.empty(rows.shape, bool)
        for t in range(length):
            episode_starts[:, t] = ended = ~self._has_action[self.rows]
            rows[:, t] = np.where(ended, rng.choice(self._first_rows, len(rows)), self.rows)
            self.rows = rows[:, t] + 1
        return rows, episode_starts


class BC(NeuralAgent):
    Settings = BCSettings
    settings: BCSettings
    needs_demonstrations = True
    learns_from_rewards = False

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: BCSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        # The critic is not trained. It is there so that PPO can fine-tune this network.
        self.network = self.build_network(head="actor-critic", core=settings.core_size if settings.recurrent else 0)
        parameters = [*self.network.encoder.parameters(), *self.network.actor.parameters()]
        if self.network.core:
            parameters += self.network.core.parameters()
        self.optimizer = torch.optim.Adam(parameters, settings.learning_rate, fused=True)
        self.env_states = np.zeros((envs.num_envs, self.spec.core), np.float32)
        """The recurrent state of each env that shows progress."""

    def set_demonstrations(self, demos: DemoDataset) -> None:
        """Split the demonstrations into a training set and a held-out set."""
        self.demos = demos
        self.demo_actions = demos.actions
        rows = np.flatnonzero(self.demo_actions != NO_ACTION)
        if self.spec.core or len(demos.episode_starts) * self.settings.held_out >= 1:
            groups = np.searchsorted(demos.episode_starts, rows, "right") - 1
        else:
            groups = np.arange(len(rows))
        num_groups = int(groups[-1]) + 1
        rng = np.random.default_rng(self.seed)
        is_held_out = np.isin(groups, rng.permutation(num_groups)[: int(num_groups * self.settings.held_out)])
        self.training_rows = rng.permutation(rows[~is_held_out])
        self.held_out_rows = rng.permutation(rows[is_held_out])
        self.fit_normalization(demos, self.training_rows)
        if self.spec.core:
            count = max(self.settings.batch_size // self.settings.unroll, 1)
            self.streams = DemoStreams(demos, self.training_rows, count, self.spec.core, rng)

    def train_iteration(self) -> Metrics:
        """Take some gradient steps on the cross-entropy loss, and then play a little to show progress."""
        settings = self.settings
        rng = self.iteration_rng()
        self.anneal_learning_rate()
        losses = []
        for _ in range(settings.updates):
            if self.spec.core:
                logits, actions = self.predict_sequences(self.streams, settings.unroll, rng)
            else:
                logits, actions = self.predict(rng.choice(self.training_rows, settings.batch_size))
            loss = cross_entropy(logits, actions, label_smoothing=settings.smoothing)
            self.optimizer_step(loss)
            losses.append(loss.detach())
        self.play()
        metrics = {"loss": torch.stack(losses).mean().item(), "accuracy": self.accuracy(self.training_rows)}
        if len(self.held_out_rows):
            metrics["held_out_accuracy"] = self.accuracy(self.held_out_rows)
        return metrics

    def predict(self, rows: Indices) -> tuple[Tensor, Tensor]:
        """Return the network's logits for these rows of the demonstrations, and the actions that were taken."""
        observations = self.tensors(self.spec.preprocess(self.demos.observations(rows)))
        return self.network(observations, with_values=False).scores, self.tensor(self.demo_actions[rows])

    def predict_sequences(self, streams: DemoStreams, length: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Do as `predict` for the next steps of each stream, and carry the recurrent state on."""
        rows, episode_starts = streams.advance(length, rng)
        observations = self.tensors(self.spec.preprocess(self.demos.observations(rows.ravel())))
        output = self.network(observations, self.tensor(streams.states), self.tensor(episode_starts), with_values=False)
        streams.states = output.state.detach().cpu().numpy()
        return output.scores, self.tensor(self.demo_actions[rows.ravel()])

    @torch.no_grad()
    def accuracy(self, rows: Indices) -> float:
        if self.spec.core:
            rng = np.random.default_rng(self.seed)
            streams = DemoStreams(self.demos, rows, ACCURACY_STREAMS, self.spec.core, rng, from_starts=True)
            logits, actions = self.predict_sequences(streams, ACCURACY_ROWS // ACCURACY_STREAMS, rng)
        else:
            logits, actions = self.predict(rows[:ACCURACY_ROWS])
        return (logits.argmax(dim=1) == actions).float().mean().item()

    @torch.no_grad()
    def play(self) -> None:
        observations = self.envs.observations
        for _ in range(self.settings.horizon):
            parts = self.tensors(self.spec.preprocess(observations))
            output = self.network(parts, self.tensor(self.env_states), with_values=False)
            draws = self.envs.action_draws() if self.settings.rule == "sampled" else None
            actions = self.spec.choose_actions(output.scores.cpu().numpy(), self.action_masks, draws)
            observations, _, terminated, truncated, _ = self.step_envs(actions)
            self.env_states = output.state.cpu().numpy() * ~(terminated | truncated)[:, None]

    def state_dict(self) -> Arrays:
        state = super().state_dict()
        if self.spec.core:
            state |= {
                "env_states": self.env_states,
                "stream_rows": self.streams.rows,
                "stream_states": self.streams.states,
            }
        return state

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        if self.spec.core:
            self.env_states = state["env_states"].copy()
            self.streams.rows = state["stream_rows"].copy()
            self.streams.states = state["stream_states"].copy()
