import torch
from ramcade.runs.devices import steady_torch


def test_subnormal_numbers_are_zero_in_training_and_only_there():
    tiny = torch.tensor([1e-37])
    with steady_torch():
        with steady_torch():
            pass
        assert (tiny / 1000).item() == 0
    assert (tiny / 1000).item() > 0
