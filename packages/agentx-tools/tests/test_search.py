from contextlib import suppress

import pytest

from agentx.components import ToolError
from agentx.tools import files

TREE = {
    ".gitignore": "build/\n*.log\nmade.py\n!top.py\n",
    ".git/config": "needle",
    ".github/ci.yml": "needle\r\n",
    "build/out.py": "needle",
    "run.log": "needle",
    "top.py": "hay\nneedle\n",
    "src/made.py": "needle",
    "src/[id]/页.ts": "-needle",
    "src/deep/a.py": "Needle",
    "src/b.md": "",
}


@pytest.fixture
def search(root, context):
    for name, text in TREE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())

    async def run(name, **arguments):
        return (await context.call(files(root), name, **arguments)).text.split("\n")

    return run


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.py", ["src/deep/a.py", "top.py"]),
        ("./*.py", ["top.py"]),
        ("a.py", ["src/deep/a.py"]),
        ("src/*", ["src/b.md"]),
        ("src/**/*.{py,md}", ["src/b.md", "src/deep/a.py"]),
        ("*/*/a.*", ["src/deep/a.py"]),
        ("src/[id]/*", ["src/[id]/页.ts"]),
        ("?.ts", ["src/[id]/页.ts"]),
        ("**/deep/**", ["src/deep/a.py"]),
        ("{top,b}.*", ["src/b.md", "top.py"]),
        ("[页a].*", ["src/[id]/页.ts", "src/deep/a.py"]),
        ("config", ["No files match."]),
        ("*.yml", [".github/ci.yml"]),
        ("*.log", ["No files match."]),
        ("x" * 300, ["No files match."]),
        ("nowhere/*", ["No files match."]),
    ],
)
async def test_glob_honours_gitignore(search, pattern, found):
    assert await search("glob", pattern=pattern) == found


async def test_grep_honours_gitignore_and_takes_a_folder_file_or_glob(search):
    found = [".github/ci.yml:1:needle", "src/[id]/页.ts:1:-needle", "top.py:2:needle"]
    assert await search("grep", pattern="needle$") == found
    assert await search("grep", pattern="-needle", path="src") == found[1:2]
    assert await search("grep", pattern="needle", path="top.py") == found[2:]
    assert await search("grep", pattern="(?i)needle", path="*.py") == ["src/deep/a.py:1:Needle", found[2]]


async def test_a_glob_with_many_matches_is_cut(search, root):
    for number in range(1100):
        (root / f"src/{number}.txt").touch()
    *names, note = await search("glob", pattern="*.txt")
    assert len(set(names)) == 200 and "Narrow the search" in note


async def test_many_and_long_results_are_cut(search, root):
    (root / "many").write_text("match\n" * 100_000)
    (root / "wide").write_text("x" * 50_000 + "middle" + "x" * 50_000 + "\n" + "y" * 3_000_000 + "middle\nmiddle")
    *lines, note = await search("grep", pattern="match")
    assert len(lines) == 200 and "Narrow the search" in note
    overlong, wide, short = await search("grep", pattern="middle")
    assert "too long" in overlong and "xmiddlex" in wide and len(wide) < 400 and short == "wide:3:middle"


@pytest.mark.parametrize("pattern", ["../*", "/*", "*/../../*", "**/../../*"])
async def test_a_glob_cannot_climb_out(search, root, pattern):
    (root.parent / "outside").touch()
    with suppress(ToolError):
        assert await search("glob", pattern=pattern) == ["No files match."]


async def test_a_bad_regex_and_a_missing_ripgrep_are_explained(search, monkeypatch):
    with pytest.raises(ToolError, match="unclosed group"):
        await search("grep", pattern="f(")
    monkeypatch.setattr("shutil.which", lambda *arguments, **options: None)
    with pytest.raises(ToolError, match="needs ripgrep"):
        await search("glob", pattern="*")


async def test_the_ripgrep_extra_serves_where_the_system_has_none(search, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert await search("grep", pattern="hay") == ["top.py:1:hay"]
    assert await search("grep", pattern="hay", path="*.none") == ["No matches."]
