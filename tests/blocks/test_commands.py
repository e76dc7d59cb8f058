import numpy as np
import pytest

from ramcade import RamcadeError
from ramcade.blocks.commands import decode, encode, nearest, parse, spread


def test_an_action_survives_being_a_number():
    action = {"attack": [1], "sneak": [1], "camera": [[-180, 2.5]], "craft": ["torch"], "equip": ["air"]}
    found = decode(encode(action, 1))
    assert {key: found[key].tolist() for key in action} == action
    assert (found["jump"][0], found["place"][0], parse("noop")) == (0, "none", 0)


def test_numbers_name_choices_in_alphabetical_order():
    assert decode(encode({"craft": [0, 1, 2]}, 3))["craft"].tolist() == ["crafting_table", "none", "planks"]


def test_names_are_read_as_people_type_them():
    assert parse(" Forward + YAW: -15 + nearbycraft:Furnace") == parse("forward+yaw:-15+nearbyCraft:furnace")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("forwrad", "Did you mean 'forward'"),
        ("yaw", "Cannot read"),
        ("jump:2", "Cannot read"),
        ("yaw:left", "two angles"),
        ("yaw:nan", "two angles"),
        ("pitch:181", "two angles"),
        ("craft:plank", "Did you mean 'planks'"),
    ],
)
def test_a_wrong_name_is_explained(action, message):
    with pytest.raises(RamcadeError, match=message):
        parse(action)


def test_keys_are_held_for_a_step_and_all_else_happens_once():
    (ticks,) = spread(np.array([parse("attack+yaw:15+craft:stick")]), 3)
    assert ticks.tolist() == [parse("attack+yaw:15+craft:stick"), parse("attack"), parse("attack")]


def test_a_persons_step_gets_the_nearest_action():
    names = ["attack", "attack+forward", "attack+yaw:15", "attack+pitch:-15", "craft:stick"]

    def label(*ticks):
        action, exact = nearest(np.array(list(map(parse, ticks))), np.array(list(map(parse, names))))
        return names[action], exact

    assert label("attack+yaw:15", "attack") == ("attack+yaw:15", True)
    assert label("forward+yaw:7", "forward+yaw:8") == ("attack+yaw:15", False)
    assert label("forward+yaw:2", "forward+pitch:-1") == ("attack+forward", False)
    assert label("attack", "attack+craft:stick") == ("craft:stick", False)
