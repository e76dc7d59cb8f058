import re
from pathlib import Path

import pytest

from ramcade.runs.setting_names import our_name

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def section(page, heading):
    return (ROOT / "docs" / page).read_text("utf-8").split(f"# {heading}\n")[1].split("\n## ")[0]


def run_examples(text, names):
    for language, code in CODE_BLOCK.findall(text):
        if language == "python":
            exec(code, names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"](docs/{page.name}) |" not in readme] == []


def test_the_errors_know_each_name_in_the_table_of_other_libraries():
    rows = [line.split("|")[1:4] for line in section("training.md", "Names in other libraries").splitlines()]
    names = [[re.findall(r"`(\w+)`", cell) for cell in row] for row in rows if row]
    pairs = [(ours, name) for ours, sb3, cleanrl in names for name in sb3 + cleanrl if name not in ours]
    assert len(pairs) > 30
    assert [name for ours, name in pairs if our_name(name, ours) is None] == []


def test_the_example_of_the_autoreset_modes_runs():
    names = run_examples(f"```python\nimport ramcade\n```\n{section('gymnasium.md', 'Vector envs')}", {})
    assert names["observations"].shape == (8, 2048)


@pytest.mark.slow
def test_the_examples_of_your_own_code_and_of_porting_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples((ROOT / "docs" / "extending.md").read_text("utf-8"), {"__name__": __name__})
    assert len(list(tmp_path.glob("runs/*/run.json"))) == 6 and names["env"].agents == []
    assert run_examples((ROOT / "docs" / "porting.md").read_text("utf-8"), {})["twin"].action_space.n == 3


def test_the_example_of_the_architecture_runs():
    names = run_examples(section("architecture.md", "Architecture"), {})
    assert [episode.seed for episode in names["episodes"]] == list(range(8))
