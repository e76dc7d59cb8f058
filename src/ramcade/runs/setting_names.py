"""What Stable-Baselines3, CleanRL and the Atari wrappers call our settings, so that an error can name ours."""

from collections.abc import Collection

OTHER_NAMES = {
    "steps": ("total_timesteps",),
    "envs": ("n_envs", "num_envs"),
    "n_step": ("n_steps",),  # Stable-Baselines3's DQN uses this name for n-step returns, and its PPO for the next.
    "horizon": ("n_steps", "num_steps"),
    "epochs": ("n_epochs", "update_epochs"),
    "batch_size": ("minibatch_size", "num_minibatches"),
    "learning_rate": ("lr", "alpha"),
    "final_rate": ("anneal_lr",),
    "discount": ("gamma",),
    "gae_lambda": ("lam", "lambda"),
    "clip": ("clip_range", "clip_coef"),
    "entropy": ("ent_coef",),
    "value_weight": ("vf_coef",),
    "max_gradient": ("max_grad_norm",),
    "hidden": ("net_arch", "policy_kwargs"),
    "activation": ("activation_fn",),
    "normalize_returns": ("norm_reward",),
    "scaling": ("norm_obs",),
    "core_size": ("lstm_hidden_size",),
    "rule": ("deterministic",),
    "replay_size": ("buffer_size",),
    "steps_per_update": ("train_freq", "train_frequency", "gradient_steps"),
    "target_period": ("target_update_interval", "target_network_frequency"),
    "epsilon_start": ("exploration_initial_eps", "start_e"),
    "epsilon_end": ("exploration_final_eps", "end_e"),
    "epsilon_share": ("exploration_fraction",),
    "prioritised": ("prioritized", "prioritized_replay"),
    "validate_every": ("eval_freq",),
    "validation_episodes": ("n_eval_episodes",),
    "tensorboard": ("tensorboard_log",),
    "frame_skip": ("frameskip",),
    "stack": ("n_stack", "frame_stack"),
    "sticky": ("repeat_action_probability",),
    "idle": ("noop_max",),
}
"""For each setting of ours, the others' names for it."""


def our_name(other_name: str, known: Collection[str] = OTHER_NAMES) -> str | None:
    """Return which of the `known` settings another library calls `other_name`, if any."""
    return next((ours for ours, others in OTHER_NAMES.items() if other_name in others and ours in known), None)
