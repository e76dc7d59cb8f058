from ramcade.games.game import library
from ramcade.tasks.resolve import configure


def test_no_game_of_the_library_is_named_like_a_gymnasium_id():
    assert {configure(name).kind for name in library()} == {"console"}
