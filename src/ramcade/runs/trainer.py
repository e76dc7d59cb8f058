"""The state of a run in training: one round at a time, logged, validated and saved."""

import math
import warnings
from collections import deque
from contextlib import ExitStack, closing
from functools import cached_property
from statistics import fmean

import numpy as np

from ramcade.agents.base import prefixed, under
from ramcade.agents.catalogue import AGENTS
from ramcade.envs.base import Arrays, Env
from ramcade.envs.console import ConsoleEnv
from ramcade.envs.curriculum import Curriculum
from ramcade.envs.guided import GuidedEnv
from ramcade.envs.making import open_env
from ramcade.errors import RamcadeError, RamcadeWarning, choose
from ramcade.files import InUseError
from ramcade.messages import suggested
from ramcade.recordings import Recording
from ramcade.runs.clock import Clock
from ramcade.runs.demonstrating import gather
from ramcade.runs.devices import pick_device
from ramcade.runs.evaluation import LANES, Evaluation, noisy, play, policy_actor, seeds_in_turn
from ramcade.runs.folder import DEMOS, EPISODES, METRICS, POLICY, Plan, Row, Run
from ramcade.runs.loading import save_policy
from ramcade.runs.seeds import TRAINING, VALIDATION, episode_seeds
from ramcade.runs.storage import Checkpoint, blamed_on, store_checkpoint

RECENT_EPISODES = 100
UNVALIDATED = [-1.0, 0.0]
"""A success rate and a return that any validation beats."""

Rank = tuple[float, ...]
"""Orders policies: by validation success rate, then validation return, then steps. With validation off, by steps."""


class Trainer:
    def __init__(self, plan: Plan, demos: list[Recording], cleanup: ExitStack) -> None:
        """Builds everything, and writes nothing."""
        self.plan, self._cleanup = plan, cleanup
        kind = choose("agent", plan.agent, AGENTS).agent
        settings = kind.Settings.parse(plan.settings, "settings")
        run, self.demos = plan.run, cleanup.enter_context(closing(gather(plan, demos)))
        if kind.needs_demonstrations and not self.demos.lessons.steps:
            raise RamcadeError(f"{plan.agent} learns from demonstrations, and the run has none. Restore its {DEMOS}/.")
        if self.demos.routes and kind.learns_by_playing:
            curriculum = Curriculum(self.demos.routes, settings.envs, run.backward, run.guide)
            envs: Env = GuidedEnv(plan.task, settings.envs, run.threads, curriculum)
        else:
            envs = open_env(plan.task, settings.envs, run.threads)
        self.envs = cleanup.enter_context(closing(envs))
        self.activity = envs.track_activity() if isinstance(envs, ConsoleEnv) else None
        if not demos:  # replaying them has done as much
            self._begin()
            envs.step(np.zeros(envs.num_envs, np.int64))  # compiles what is left to compile, before any clock runs
        self._begin()
        self.agent = kind(envs, settings, plan.run.seed, pick_device(plan.run.device))
        if self.demos.lessons.steps:
            self.agent.study(self.demos.lessons)
        self.clock = Clock()
        self._recent: deque[tuple[float, bool, float | None]] = deque(maxlen=RECENT_EPISODES)
        self._best: Arrays = {}
        self._best_merit, self._best_steps = UNVALIDATED, 0
        self._validated_at = 0
        self._rank_to_beat: Rank = ()
        if plan.task.in_gymnasium and run.validation_episodes:
            _ = self._validation_envs  # so that an env which allows only one instance is refused before any training

    @property
    def steps(self) -> int:
        return self.envs.total_steps

    @property
    def best_success_rate(self) -> float:
        """In validation. Below 0 until the first."""
        return self._best_merit[0]

    @property
    def woken(self) -> list[int]:
        """Bytes that have changed in training, and that the `active` observation leaves out."""
        if self.activity is None or "active" not in self.plan.task.obs:
            return []
        return sorted(set(self.activity.changed) - set(self.plan.task.active or ()))

    def round(self, run: Run) -> Row:
        every, good = self.plan.run.validate_every, self.agent.policy.weights()
        before, row = self.steps, dict[str, float | None](self.agent.learn())
        finite = all(bool(weights.isfinite().all()) for weights in self.agent.policy.parameters())
        if not finite or not all(math.isfinite(value or 0) for value in row.values()):
            self._publish_best(run, good, before)
            raise RamcadeError(
                f"Learning broke down at step {self.steps:,}: a loss or a weight is no longer a number. {run.path} "
                "keeps the last good weights. Try a lower learning_rate, or smaller rewards."
            )
        if self.steps // every > before // every and self.plan.run.validation_episodes:
            merit = self._validate()
            row["validation_success_rate"], row["validation_return"] = merit
            if merit >= self._best_merit:
                self._best, self._best_merit, self._best_steps = self.agent.policy.weights(), merit, self.steps
            self._validated_at = self.steps
        episodes = self._take_episodes()
        self.clock.lap()
        returns, successes, scores = zip(*self._recent, strict=True) if self._recent else ((), (), ())
        row = {
            "steps": self.steps,
            "seconds": round(self.clock.seconds, 3),
            "core_seconds": round(self.clock.core_seconds, 3),
            "recent_episodes": len(returns),
            "mean_return": fmean(returns) if returns else None,
            "success_rate": fmean(successes) if returns else None,
        } | row
        if scores and None not in scores:
            row["mean_score"] = fmean(scores)
        if self.activity:
            row["active_bytes"] = int(np.count_nonzero(self.activity.counts))
        if isinstance(self.envs, GuidedEnv):
            row["demonstration_left"] = self.envs.curriculum.left
        run.log(EPISODES, episodes)
        run.log(METRICS, [row])
        return row

    def save(self, run: Run) -> bool:
        """Write a checkpoint and the best policy. Return False if another program kept the checkpoint open."""
        arrays = prefixed("agent", self.agent.state()) | prefixed("env", self.envs.state())
        facts = {
            "clock": self.clock.state(),
            "recent": list(self._recent),
            "best_merit": self._best_merit,
            "best_steps": self._best_steps,
            "logs": run.log_sizes(),
        }
        saved = True
        try:
            store_checkpoint(run.path, arrays | prefixed("best", self._best), facts)
        except InUseError as error:
            saved = False
            warnings.warn(str(error), RamcadeWarning, stacklevel=1)
        self._publish_best(run, self.agent.policy.weights(), self.steps)
        if self.activity:
            run.save_activity(self.activity.changes)
        return saved

    def finish(self, run: Run) -> None:
        """Let the latest policy compete with the best. Only the policy file knows of this contest, so that a run which
        stops here and resumes has the checkpoints and logs of one that never stopped."""
        has_rival = self._best or self._rank_to_beat
        if self.plan.run.validation_episodes and has_rival and self._validated_at != self.steps:
            merit = self._validate()
            if merit >= self._best_merit:
                self._publish(run, self.agent.policy.weights(), self.steps, merit)

    def restore(self, run: Run, checkpoint: Checkpoint) -> None:
        """Take up the state in a checkpoint. It writes nothing."""
        arrays, facts, path = checkpoint
        remedy = f"Undo any change to the run's files, or begin again from its policy with `train --init {run.path}`."
        with blamed_on(f"{path} does not fit the run's game and settings", remedy):
            routes = len(self.demos.routes) if isinstance(self.envs, GuidedEnv) else 0
            if routes != (before := len(arrays.get("env.frontiers", ()))):
                raise ValueError(f"it was trained along {before} demonstrations, and {DEMOS}/ gives {routes}")
            self.envs.load_state(under("env", arrays))
            self.agent.load_state(under("agent", arrays))
            self.clock = Clock(**facts.clock)
        self._best, self._best_merit, self._best_steps = under("best", arrays), list(facts.best_merit), facts.best_steps
        self._recent.extend(facts.recent)

    def defend(self, weights: Arrays, steps: int) -> None:
        """Keep the policy that an earlier stop published until a better one comes. No checkpoint holds its validation,
        which is played again."""
        if not self.plan.run.validation_episodes:
            self._rank_to_beat = (steps,)
        elif steps not in (0, self._best_steps):
            latest = self.agent.policy.weights()
            self.agent.policy.load_weights(weights)
            self._rank_to_beat = (*self._validate(), steps)
            self._validated_at = steps
            self.agent.policy.load_weights(latest)

    def _begin(self) -> None:
        self.envs.reset(seed=episode_seeds(TRAINING, self.plan.run.seed, self.envs.num_envs))
        self.envs.total_steps = 0
        self.envs.finished.clear()

    def _publish_best(self, run: Run, latest: Arrays, steps: int) -> None:
        """Publish the best policy of the validations so far, or before the first of them, the latest."""
        if self._best:
            self._publish(run, self._best, self._best_steps, self._best_merit)
        else:
            self._publish(run, latest, steps, UNVALIDATED if self.plan.run.validation_episodes else [])

    def _publish(self, run: Run, weights: Arrays, steps: int, merit: list[float]) -> None:
        if (*merit, steps) < self._rank_to_beat:
            return
        try:
            save_policy(run.path / POLICY, self.agent.policy, weights, steps)
        except InUseError as error:
            remedy = f"The checkpoint has the policy: the next save writes it, as does {suggested('resume', run)}."
            warnings.warn(f"{error} {remedy}", RamcadeWarning, stacklevel=1)

    @cached_property
    def _validation_envs(self) -> Env:
        settings = self.plan.run
        envs = open_env(noisy(self.envs.task), min(settings.validation_episodes, LANES), settings.threads)
        return self._cleanup.enter_context(closing(envs))

    def _validate(self) -> list[float]:
        settings = self.plan.run
        seeds = seeds_in_turn(self.envs.task, VALIDATION, settings.seed, settings.validation_episodes)
        result = Evaluation(play(self._validation_envs, policy_actor(self.agent.policy, settings.seed), seeds), "")
        return [result.success_rate, result.mean_return]

    def _take_episodes(self) -> list[Row]:
        rows = []
        while self.envs.finished:
            episode = self.envs.finished.popleft()
            outcome = episode.outcome
            self._recent.append((outcome.total_reward, outcome.success, outcome.score))
            facts = {"return": outcome.total_reward, "length": outcome.steps, "ending": outcome.ending}
            rows.append(
                {"steps": self.steps, "start": episode.start, **facts, "score": outcome.score, "terms": episode.terms}
            )
        return rows
