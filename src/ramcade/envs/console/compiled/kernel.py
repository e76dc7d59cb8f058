"""The rollout kernel. Each function does for one env, or a few, what the Python method that it names does for all."""

from enum import IntEnum

from ramcade import seeding
from ramcade.envs import backend, rollout
from ramcade.envs.backend import EndReason
from ramcade.envs.console import activity as ram_activity
from ramcade.envs.console import cells
from ramcade.envs.console.cells import APPLIES, CELL, RESTARTS, WEIGHT, CellTable
from ramcade.envs.console.compiled.actor import Activations, choose_action, forget_inputs, forward
from ramcade.envs.console.compiled.arrays import Activity, Consoles, Controls, Observations, Program, RuleRows, Steps
from ramcade.envs.rollout import DenseActor, EpisodeState
from ramcade.games.rules import ops, simd, vm
from ramcade.jit import call_c_function, fetch_and_increment, i64, inline, kernel_including, noinline, u64
from ramcade.types import Bytes, Floats, Floats32, Indices, Mask


class Mode(IntEnum):
    ONE_STEP = 0
    """The actions are given, and the VectorEnv keeps the episodes' statistics."""
    UNTIL_DONE = 1
    AUTORESET = 2


splitmix64 = inline(seeding.splitmix64)


@inline
def random_bits(seed: int, counter: int) -> int:
    return splitmix64(splitmix64(u64(seed)) + u64(counter))  # type: ignore[arg-type, return-value]


@inline
def uniform(seed: int, counter: int) -> float:
    """As `seeding.uniform`."""
    return (random_bits(seed, counter) >> u64(11)) * 2.0**-53


@inline
def copy(target: Bytes | Floats32 | Floats, source: Bytes | Floats32 | Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@noinline
def gather(target: Bytes, machine: Bytes, offsets: Indices) -> None:
    for i in range(len(offsets)):
        target[i] = machine[u64(offsets[i])]


@inline
def emulate(
    consoles: Consoles, controls: Controls, program: Program, env: int, seed: int, action: int, inputs: Indices
) -> int:
    """Play one action with sticky frames, as `encode` and `Console.run`. Return whether the CPU has halted."""
    progress = consoles.progress[env]
    machine = consoles.memory[env]
    jammed = 0
    for frame in range(len(inputs)):
        if not controls.sticky or uniform(seed, seeding.FIRST_FRAME + progress.frames) >= controls.sticky:
            progress.held = controls.buttons[action] if frame < controls.press_frames else 0
        inputs[frame] = progress.held
        jammed = call_c_function(consoles.run_frame, machine.ctypes.data, consoles.cartridge, progress.held)
        gather(program.trace[env, frame], machine, program.offsets)
        progress.frames += 1
    return jammed


@inline
def other_end_reason(consoles: Consoles, controls: Controls, env: int) -> int:
    """Return whether an episode has frozen or reached its time limit, as `_other_end_reasons`."""
    progress = consoles.progress[env]
    previous = consoles.previous_ram[env]
    if ram_activity.differs(consoles.memory[env], previous):
        progress.changed_at = progress.frames
        copy(previous, consoles.memory[env])
    if progress.frames - progress.changed_at >= controls.frozen_frames:
        return EndReason.FROZEN.value
    return EndReason.TIME_LIMIT.value if progress.frames >= controls.max_frames else EndReason.NONE.value


@noinline
def visit_cell(rules: RuleRows, table: CellTable, env: int) -> float:
    """Return the cell novelty term's reward, as `NoveltyTerm.rewards`."""
    if not rules.values[rules.novelty[APPLIES], env]:
        return 0.0
    for i in range(CELL, len(rules.novelty)):
        table.keys[env, i - CELL] = rules.values[rules.novelty[i], env]
    return rules.values[rules.novelty[WEIGHT], env] if cells.visit(table, env) else 0.0


@inline
def push(stack: Bytes | Floats32, width: int) -> int:
    """Drop the oldest observation of a stack, and return the index at which the newest begins."""
    newest = len(stack) - width
    for i in range(newest):
        stack[i] = stack[i + width]
    return newest


@noinline
def observe(memory: Bytes, features: Program, values: Floats, observations: Observations, envs: Indices) -> None:
    """Push these envs' observations on their stacks, as `FrameStack.push`."""
    if len(observations.feature_rows):
        for env in envs:
            gather(features.trace[env, 0], memory[env], features.offsets)
        vm.run_program(features.code, values, envs, features.trace, 0, features.columns)
    for env in envs:
        floats = observations.floats[env]
        newest = push(floats, len(observations.feature_rows))
        for i in range(len(observations.feature_rows)):
            floats[u64(newest + i)] = values[u64(observations.feature_rows[i]), u64(env)]
        bytes_ = observations.bytes[env]
        gather(bytes_[push(bytes_, len(observations.byte_offsets)) :], memory[env], observations.byte_offsets)


@inline
def fill_stack(stack: Bytes | Floats32, width: int) -> None:
    """Repeat the newest observation through a stack, as `FrameStack.reset`."""
    for i in range(len(stack) - width - 1, -1, -1):
        stack[i] = stack[i + width]


@inline
def add_rewards(episodes: EpisodeState, steps: Steps, t: int, env: int, frames: int) -> None:
    """Add a step's rewards to its episode's, and end an episode that has stalled, as `VectorEnv._finish_step`."""
    reward = 0.0
    for term in range(steps.reward_terms.shape[2]):
        episodes.episode_terms[env, term] += steps.reward_terms[t, env, term]
        reward += steps.reward_terms[t, env, term]
    steps.rewards[t, env] = reward
    if episodes.patience and reward > 0:
        episodes.last_reward_frame[env] = frames
    stalled = episodes.patience and frames - episodes.last_reward_frame[env] >= episodes.patience
    reason = steps.end_reasons[t, env]
    if stalled and (reason == EndReason.NONE.value or reason == EndReason.TIME_LIMIT.value):
        steps.end_reasons[t, env] = EndReason.STALLED.value


@inline
def restart(consoles: Consoles, activity: Activity, episodes: EpisodeState, env: int) -> None:
    """Start an env's next episode on its console, as `VectorEnv._autoreset` and `ConsoleBackend.reset`."""
    episodes.seeds[env] = seed = i64(random_bits(episodes.seeds[env], seeding.NEXT_EPISODE) >> u64(1))
    episodes.last_reward_frame[env] = 0
    for term in range(episodes.episode_terms.shape[1]):
        episodes.episode_terms[env, term] = 0
    progress = consoles.progress[env]
    progress.start = i64(uniform(seed, seeding.START) * consoles.start_states.shape[0])
    progress.idle = i64(uniform(seed, seeding.NOOPS) * consoles.start_states.shape[1])
    progress.frames = progress.changed_at = progress.held = 0
    machine = consoles.memory[env]
    copy(machine, consoles.start_states[progress.start, progress.idle])
    copy(consoles.previous_ram[env], machine)
    if len(activity.counts):
        copy(activity.previous_ram[env], machine)
        copy(activity.previous_wram[env], machine[activity.wram_offset :])


@kernel_including(backend, cells, ops, ram_activity, rollout, seeding, simd, vm)
def play(
    mode: int,
    consoles: Consoles,
    controls: Controls,
    rules: RuleRows,
    frame_program: Program,
    features: Program,
    table: CellTable,
    observations: Observations,
    episodes: EpisodeState,
    actor: DenseActor,
    activations: Activations,
    steps: Steps,
    active: Mask,
    next_group: Indices,
    activity: Activity,
    scratch: Indices,
) -> None:
    """Play the active envs for as many steps as `steps` has rows.

    Threads call this with the same arguments, but for the last two. They claim groups of envs through `next_group`, a
    counter that starts at 0. A group is one block of the rules' table, which is computed at once. `scratch` has three
    rows of a group's size.
    """
    group = fetch_and_increment(next_group)
    while group * simd.LANES < len(active):
        count = 0
        for env in range(group * simd.LANES, min((group + 1) * simd.LANES, len(active))):
            if active[env]:
                scratch[0, count] = env
                count += 1
                if mode != Mode.ONE_STEP.value:
                    forget_inputs(actor, activations, env)

        for t in range(len(steps.actions)):
            envs = scratch[0, :count]
            for i in range(count):
                env = envs[i]
                seed = episodes.seeds[env]
                if mode != Mode.ONE_STEP.value:
                    copy(steps.floats[t, env], observations.floats[env])
                    copy(steps.bytes[t, env], observations.bytes[env])
                    scores = steps.scores[t, env]
                    forward(actor, activations, env, observations.floats[env], observations.bytes[env], scores)
                    draw = uniform(seed, seeding.FIRST_ACTION + consoles.progress[env].frames)
                    steps.actions[t, env] = choose_action(scores, actor.samples, draw)
                jammed = emulate(
                    consoles, controls, frame_program, env, seed, steps.actions[t, env], steps.inputs[t, env]
                )
                reason = other_end_reason(consoles, controls, env)
                steps.end_reasons[t, env] = EndReason.CRASHED.value if jammed else reason
                if len(activity.counts):
                    machine, ram_size = consoles.memory[env], activity.previous_ram.shape[1]
                    ram_activity.count_changes(machine, activity.previous_ram[env], activity.counts)
                    wram = machine[activity.wram_offset :]
                    ram_activity.count_changes(wram, activity.previous_wram[env], activity.counts[ram_size:])
                rules.values[rules.first_frame, env] = 0
                scratch[1, i] = env
                scratch[2, i] = rules.values[rules.novelty[RESTARTS], env] if len(rules.novelty) else 0

            code, trace, columns = frame_program.code, frame_program.trace, frame_program.columns
            reward_terms = steps.reward_terms[t]
            vm.run_trace(
                code, rules.values, scratch[1, :count], trace, columns, rules.terms, rules.ending, reward_terms
            )
            observe(consoles.memory, features, rules.values, observations, envs)

            count = 0
            for i in range(len(envs)):
                env = envs[i]
                progress = consoles.progress[env]
                if len(rules.novelty):
                    if rules.values[rules.novelty[RESTARTS], env] != scratch[2, i]:
                        cells.clear(table, env)
                    reward_terms[env, rules.novelty_term] = visit_cell(rules, table, env)
                if rules.values[rules.ending, env]:
                    steps.end_reasons[t, env] = rules.values[rules.ending, env]
                steps.lengths[env] = t + 1
                if mode != Mode.ONE_STEP.value:
                    add_rewards(episodes, steps, t, env, progress.frames)
                if steps.end_reasons[t, env] and mode == Mode.AUTORESET.value:
                    episode = steps.episodes[t, env]
                    episode.seed = episodes.seeds[env]
                    episode.start = progress.start
                    episode.frames = progress.frames
                    episode.score = rules.values[rules.score, env]
                    copy(steps.episode_terms[t, env], episodes.episode_terms[env])
                    copy(steps.final_floats[t, env], observations.floats[env])
                    copy(steps.final_bytes[t, env], observations.bytes[env])

                    restart(consoles, activity, episodes, env)
                    gather(trace[env, 0], consoles.memory[env], frame_program.offsets)
                    rules.values[rules.first_frame, env] = 1
                    vm.run_program(code, rules.values, envs[i : i + 1], trace, 0, columns)
                    if len(rules.novelty):
                        cells.clear(table, env)
                        visit_cell(rules, table, env)
                    observe(consoles.memory, features, rules.values, observations, envs[i : i + 1])
                    fill_stack(observations.floats[env], len(observations.feature_rows))
                    fill_stack(observations.bytes[env], len(observations.byte_offsets))
                if not steps.end_reasons[t, env] or mode == Mode.AUTORESET.value:
                    envs[count] = env
                    count += 1
        group = fetch_and_increment(next_group)
