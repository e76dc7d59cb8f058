"""`ramcade.Agent`: the base class of a user's own learning algorithm."""

from abc import abstractmethod
from typing import Any

from gymnasium import Space
from pydantic import Field
from torch import Tensor, nn

from ramcade.agents.base import LayerWidths, NetworkSettings
from ramcade.agents.neural import NeuralAgent
from ramcade.envs.wrapped import AnyEnvs
from ramcade.errors import RamcadeError
from ramcade.object_state import load_state, save_state
from ramcade.policies.network import Network
from ramcade.policies.spec import ActionMode, Activation, Head, InputSpecs, Scaling
from ramcade.tasks import user_code
from ramcade.types import Arrays, strip_prefix, with_prefix


class Agent(NeuralAgent):
    """Subclass it, and give the class to `train` as `agent`.

    `setup` sets `self.network`, from `build_network`, and whatever else the algorithm needs. `train_iteration` plays
    with `step_envs`, learns, and returns metrics. `self.network` is the policy that is validated, evaluated and saved.
    Every attribute is checkpointed. docs/extending.md has the details.
    """

    class Settings(NetworkSettings):
        """Subclass it, with an annotated attribute and a default for each hyperparameter."""

        hidden: LayerWidths = Field([128, 128])
        """Hidden layer sizes."""
        activation: Activation = "relu"
        """Activation function of the hidden layers."""
        scaling: Scaling = "standard"
        """Observation normalisation."""
        rule: ActionMode = "greedy"
        """How the trained policy picks actions in evaluation."""

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: Any, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self._given = {*vars(self), "_given", "spec", "demos"}  # These attributes are no part of the agent's state.
        self.setup()
        if not isinstance(getattr(self, "network", None), Network):
            raise RamcadeError(f"{type(self).__name__}.setup must set `self.network = self.build_network()`.")

    @abstractmethod
    def setup(self) -> None:
        """Make the network, the optimiser and any buffers."""

    @staticmethod
    def make_network(observation_space: Space[Any], action_space: Space[Any], settings: Any) -> nn.Module:
        """Override this to give the whole network: a module from scaled observations to each action's score."""
        raise NotImplementedError

    def build_network(self, head: Head = "values") -> Network:  # type: ignore[override]
        """Return a new policy network: that of `make_network` if there is one, or else ramcade's with this head.

        Args:
            head: `values` or `dueling` for Q-values, or `actor-critic` for logits and a state value.
        """
        if type(self).make_network is Agent.make_network:
            if head not in ("values", "dueling", "actor-critic"):
                raise RamcadeError(f"The head is 'values', 'dueling' or 'actor-critic', not {head!r}.")
            return super().build_network(head=head)
        if head != "values":
            raise RamcadeError(f"`make_network` gives the scores itself, so it takes no {head!r} head. Remove one.")
        if self.settings.network:
            raise RamcadeError(f"{type(self).__name__} makes its own network. Leave out `network`.")
        own = {
            "network": user_code.reference_to(type(self), "agent"),
            "network_settings": self.settings.model_dump(mode="json"),
        }
        return super().build_network(head="own", hidden=[], shared=False, **own)

    def batch(self, observations: Any) -> list[Tensor]:
        """Return a batch of the envs' observations as the network takes it: a tensor for each part."""
        return self.tensors(self.spec.preprocess(observations))

    def set_demonstrations(self, demos: Any) -> None:
        self.demos = demos

    def state_dict(self) -> Arrays:
        return with_prefix("policy", self.get_weights()) | with_prefix("own", save_state([self], self._given))

    def load_state_dict(self, state: Arrays) -> None:
        load_state([self], strip_prefix("own", state))
