import shutil
import subprocess

import pytest

import ramcade
from ramcade.games.game import LIBRARY
from ramcade.games.labels import read_labels

FILES = {
    "ld65.lbl": "al 000012 .hearts\nal 006003 .Hud::score\nal 00C000 .@loop\n",
    "game.dbg": (
        'version\tmajor=2,minor=0\nfile\tid=0,name="main.s",size=1,mtime=0x5F,mod=0\n'
        'sym\tid=0,name="hearts",addrsize=zeropage,scope=0,def=1,val=0x12,seg=0,type=lab\n'
        'sym\tid=1,name="hearts",addrsize=zeropage,scope=1,def=2,type=imp,exp=0\n'
        'sym\tid=2,name="Hud_score",addrsize=absolute,scope=0,def=3,val=0x6003,type=equ\n'
    ),
    "game.nes.ram.nl": "$0012#hearts#at most 5\\\nmore of the comment\n$0013##no name\n$6003/05#Hud score#\n",
    "mesen1.mlb": "R:0012:hearts:a comment\nW:0003-0007:Hud_score\nP:0012:reset\nR:0014::no name\n",
    "mesen2.mlb": "NesInternalRam:0012:hearts\nNesSaveRam:0003-0007:Hud_score:digits\nNesPrgRom:0012:reset\n",
    "rgbds.sym": "; a comment\n[labels]\n00:0012 hearts\n00:6003 Hud.score ; another\n",
    "assigned.sym": "hearts = $12\nHud_score\t= $6003 ; digits\n",
    "dasm.sym": "--- Symbol List\nhearts                   0012              (R )\nHud_score                6003\n",
}
RESAVED = {
    "as it is": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "with a comment in a code page": lambda text: text.encode() + "; déjà vu".encode("cp1252"),
}


@pytest.fixture
def game(tmp_path):
    """Writes a game file for Cavern, beside a label file."""

    def write(tables, labels="al 000020 .x\nal 000016 .room\nal 006003 .digits\nal 000400 .unused\n"):
        (tmp_path / "game.lbl").write_text(labels)
        path = tmp_path / "game.toml"
        rom = (LIBRARY / "cavern.nes").as_posix()
        path.write_text(
            f'rom = "{rom}"\nlabel_files = "game.lbl"\n{tables}\n[starts.on]\nscript = [{{ frames = 9 }}]\n'
        )
        return path

    return write


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_labels(tmp_path, name, resave):
    (tmp_path / name).write_bytes(resave(FILES[name]))
    assert read_labels([tmp_path / name]) == {"hearts": {0x12}, "Hud_score": {0x6003}}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ld65"), reason="needs cc65")
def test_the_files_that_ld65_writes_are_read(tmp_path):
    (tmp_path / "a.s").write_text(".zeropage\n.res 3\nlives: .res 1\n.code\n.proc main\nloop: jmp loop\n.endproc\n")
    subprocess.run(["ca65", "-g", "a.s"], cwd=tmp_path, check=True)
    subprocess.run(["ld65", "-t", "none", "-Ln", "a.lbl", "--dbgfile", "a.dbg", "a.o"], cwd=tmp_path, check=True)
    for name in ("a.lbl", "a.dbg"):
        assert read_labels([tmp_path / name])["lives"] == {0x83}  # Its zero page begins at $80.


def test_a_label_is_an_address_even_in_the_definition_of_a_variable_of_its_name(game):
    path = game('[variables]\nx = "u8(x)"\nnext_room = "room + 1"\ntwice = "2 * x"')
    env = ramcade.make(path, obs="ram")
    ram, info = env.reset(seed=0)
    assert (info["x"], info["next_room"], info["twice"]) == (ram[0x20], 0x17, 2 * int(ram[0x20]))


def test_a_recording_keeps_the_labels_that_it_uses_and_needs_no_label_file(game, tmp_path):
    path = game('[variables]\nscore = "digits(digits, 5) + 7"')
    saved = ramcade.evaluate(lambda _: 0, 1, game=path, max_frames=20).best.save(tmp_path / "play.rec")
    (tmp_path / "game.lbl").unlink()
    recording = ramcade.Recording.load(saved)
    assert recording.task.load_game().labels == {"digits": {0x6003}}
    assert "game.lbl" not in recording.task.source
    assert ramcade.watch(recording).seconds > 0


def test_a_changed_label_file_is_read_again(game):
    for address in (0x10, 0x11):
        path = game('[variables]\nwhere = "spot"', f"al {address:06X} .spot\n")
        assert ramcade.make(path).reset(seed=0)[1]["where"] == address


@pytest.mark.parametrize(
    ("tables", "labels", "message"),
    [
        ('[variables]\na = "u8(lifes)"', "al 000012 .lives\n", "line 4.*Did you mean 'lives'"),
        ('[variables]\na = "u8(loop)"', "al 000012 .loop\nal 000013 .loop\n", "at both 0x12 and 0x13"),
        ('[variables]\nx = "u8(x)"\ny = "u8(x + 1)"', "al 000012 .x\n", "line 5.*ambiguous"),
        ("", "Dear reader\n", "line 2.*game.lbl has no labels"),
    ],
)
def test_a_mistake_with_labels_is_named(game, tables, labels, message):
    with pytest.raises(ramcade.RamcadeError, match=message):
        ramcade.make(game(tables, labels))


def test_the_labels_table_settles_a_name_that_has_two_addresses(game):
    path = game('[labels]\nloop = 0x13\n[variables]\na = "loop"', "al 000012 .loop\nal 000013 .loop\n")
    assert ramcade.make(path).reset(seed=0)[1]["a"] == 0x13
