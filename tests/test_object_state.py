import random
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from gymnasium import spaces

from ramcade import RamcadeError
from ramcade.object_state import load_state, save_state


@dataclass
class Node:
    visits: int
    parent: object = None


class Owner:
    def __init__(self):
        self.function = lambda: 1
        self.counts = defaultdict(int)
        self.before = self.after = np.zeros(2)
        self.log_alpha = torch.zeros(1, requires_grad=True)
        self.optimizer = torch.optim.Adam([self.log_alpha])
        self.generators = np.random.default_rng(0), np.random.RandomState(0), random.Random(0), torch.Generator()
        self.space = spaces.Dict({"a": spaces.Discrete(10**9)}, seed=0)

    def advance(self):
        self.counts[1, "a"] += 1
        self.after = self.after + 1
        self.optimizer.zero_grad()
        (self.log_alpha - 1).square().sum().backward()
        self.optimizer.step()
        *others, of_torch = self.generators
        draws = [each.random() for each in others], torch.rand(1, generator=of_torch).item(), self.space.sample()
        return dict(self.counts), self.before.tolist(), self.after.tolist(), self.log_alpha.item(), draws


def restored(owner):
    fresh = Owner()
    load_state([fresh], save_state([owner]))
    return fresh


def test_a_restored_object_goes_on_as_the_first_does():
    owner = Owner()
    owner.advance()
    fresh = restored(owner)
    assert fresh.advance() == owner.advance()
    assert fresh.function() == 1


def test_what_was_added_later_comes_back_with_its_type():
    owner = Owner()
    root = Node(1)
    owner.later = [deque([b"x"], 3), {2.5, None}, np.float16(2), float("inf"), root, Node(2, root)]
    owner.half = torch.ones(2, dtype=torch.bfloat16)
    fresh = restored(owner)
    assert repr(fresh.later[2:]) == repr(owner.later[2:]) and fresh.later[:2] == owner.later[:2]
    assert fresh.later[0].maxlen == 3
    assert fresh.later[-1].parent is fresh.later[-2]
    assert fresh.half.equal(owner.half)


def test_a_module_that_was_made_later_is_named_in_the_error():
    owner = Owner()
    owner.late = torch.nn.Linear(1, 1)
    with pytest.raises(RamcadeError, match=r"Owner\.late cannot be restored"):
        restored(owner)
