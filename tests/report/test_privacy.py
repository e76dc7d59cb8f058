import pytest

from ramcade.report.privacy import without_folders


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cannot read /home/ann/My Games/a.nes: no such file.", "Cannot read a.nes: no such file."),
        (r"The run C:\Users\Ann Lee\runs\x has none.", "The run x has none."),
        ("Copy /home/ann/a.state to /data/b.state.", "Copy a.state to b.state."),
        ("Go on with `ramcade resume '/home/ann/my run'`.", "Go on with `ramcade resume 'my run'`."),
        ("ALE/Pong-v5: see docs/games.md, 1/2 or a / b", "ALE/Pong-v5: see docs/games.md, 1/2 or a / b"),
    ],
)
def test_absolute_paths_are_cut_to_their_names_and_other_slashes_stay(text, expected):
    assert without_folders(text) == expected
