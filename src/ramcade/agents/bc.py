"""Behavioural cloning: supervised learning of the actions that the demonstrations took."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from ramcade.agents.base import AgentSettings, LayerWidths, Metrics
from ramcade.agents.neural import NeuralAgent
from ramcade.demos.dataset import NO_ACTION, DemoDataset
from ramcade.envs.vector import VectorEnv
from ramcade.policies.distributions import Categorical
from ramcade.policies.spec import ActionMode, Activation, InputSpecs, Scaling
from ramcade.types import Indices

ACCURACY_ROWS = 1024
"""Accuracy is measured on up to this many steps."""


class BCSettings(AgentSettings):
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
    activation: Activation = "relu"
    """Activation function of the hidden layers."""
    scaling: Scaling = "standard"
    """Observation normalisation."""
    rule: ActionMode = "greedy"
    """How the policy picks actions."""


class BC(NeuralAgent):
    Settings = BCSettings
    settings: BCSettings
    needs_demonstrations = True
    learns_from_rewards = False

    def __init__(self, envs: VectorEnv, inputs: InputSpecs, settings: BCSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        # The critic is not trained. It is there so that PPO can fine-tune this network.
        self.network = self.build_network(head="actor-critic")
        parameters = [*self.network.encoder.parameters(), *self.network.actor.parameters()]
        self.optimizer = torch.optim.Adam(parameters, settings.learning_rate, fused=True)

    def set_demonstrations(self, demos: DemoDataset) -> None:
        """Split the demonstrations into a training set and a held-out set."""
        self.demos = demos
        self.demo_actions = demos.actions
        rows = np.flatnonzero(self.demo_actions != NO_ACTION)
        if len(demos.episode_starts) * self.settings.held_out >= 1:
            groups = np.searchsorted(demos.episode_starts, rows, "right") - 1
        else:
            groups = np.arange(len(rows))
        num_groups = int(groups[-1]) + 1
        rng = np.random.default_rng(self.seed)
        is_held_out = np.isin(groups, rng.permutation(num_groups)[: int(num_groups * self.settings.held_out)])
        self.training_rows = rng.permutation(rows[~is_held_out])
        self.held_out_rows = rng.permutation(rows[is_held_out])
        self.fit_normalization(demos, self.training_rows)

    def train_iteration(self) -> Metrics:
        """Take some gradient steps on the cross-entropy loss, and then play a little to show progress."""
        settings = self.settings
        rng = self.iteration_rng()
        self.anneal_learning_rate()
        losses = []
        for _ in range(settings.updates):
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

    @torch.no_grad()
    def accuracy(self, rows: Indices) -> float:
        logits, actions = self.predict(rows[:ACCURACY_ROWS])
        return (logits.argmax(dim=1) == actions).float().mean().item()

    @torch.no_grad()
    def play(self) -> None:
        observations = self.envs.observations
        for _ in range(self.settings.horizon):
            output = self.network(self.tensors(self.spec.preprocess(observations)), with_values=False)
            logits = output.scores.cpu().numpy()
            if self.settings.rule == "sampled":
                actions = Categorical(logits).sample(self.envs.action_draws())
            else:
                actions = logits.argmax(axis=1)
            observations, *_ = self.step_envs(actions)
