import random
import subprocess

import pytest

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Permissions
from agentx.tools import shell

GIT_ONLY = Permissions(allow=["shell(git *)"])


@pytest.fixture
async def verdict(root, context):
    [tool, *_] = await shell(root).tools(context)
    return lambda permissions, command: permissions.check(tool.spec, tool.touches({"command": command}))


@pytest.mark.parametrize("command", ["git status && touch x", "git status $(touch x)", "git log > x"])
async def test_an_allowed_command_carries_nothing_else_past_approval(root, command):
    model = ScriptedModel([call("shell", command="git --version"), call("shell", command=command)])
    result = await Agent(model, tools=[shell(root)], permissions=GIT_ONLY).run("Go")
    assert result.status == "blocked" and result.pending[0].call.arguments == {"command": command}
    assert "git version" in model.requests[1].messages[-1].results[0].text
    assert not (root / "x").exists()


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "git add . && git commit -m 'a; b $(c)' | git log; git diff &",
        'git commit -m "two\n\nparagraphs, \\"quoted\\", 中文"',
        "git log 2>&1 >/dev/null  # why",
        "git add src/*.py \\\n  docs",
        "(git a || git b)\nif git c; then git d; fi",
        "git show HEAD~1 stash@{0} --format=%h a\\ b ''",
    ],
)
def test_commands_that_all_match_are_allowed(verdict, command):
    assert verdict(GIT_ONLY, command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("git a; touch x", "git a\ntouch x", "git a | sh", "git a & touch x", "git a `touch x`", 'git a "$(touch x)"'),
        *("git a <(touch x)", "git a >> x", "git a &> x", "git a >& x", "> x git a", "git a < x", "git a 2> x", "> x"),
        *("PAGER=evil git log", "PATH=.; git a", "export PATH=.; git a", "for PATH in .; do git a; done", "git $X"),
        *("git() { touch x; }; git a", "git a <<E\n`touch x`\nE", "git a ${x:=y}", "git a 'open", "((x)); git a"),
        *("git a\n\\\ntouch x", "git a \\ #; touch x", "git a\\\n#; touch x", "git a\r#; touch x", "./git a"),
        *("git a {PATH}>/dev/null; git b", "git a <<< x"),
    ],
)
def test_anything_else_asks(verdict, command):
    assert verdict(GIT_ONLY, command) == "ask"


def test_a_redirect_is_allowed_by_its_own_rule(verdict):
    rules = Permissions(allow=["shell(git *)", "shell(> build/*)"])
    assert [verdict(rules, f"git log {to}") for to in (">build/a", "2>> ./build/a", "> build/../a")] == [
        "allow",
        "allow",
        "ask",
    ]


@pytest.mark.parametrize(
    "command",
    [
        *("rm x", "/bin/rm x", "env rm x", "A=1 rm x", "sudo -u me rm x", "\\rm x", "r'm' x", "ls && (rm x)"),
        *("sh -c 'rm x'", "env bash -lc 'ls; /bin/rm x'", "eval rm x", "echo $(rm x)", "find . -exec rm {} +"),
        *("timeout 5 rm x", "for f in a; do rm $f; done", "git -C repo push origin", "time rm x"),
    ],
)
def test_a_deny_rule_catches_other_spellings(verdict, command):
    assert verdict(Permissions(mode="bypass", deny=["shell(rm *)", "shell(git push*)"]), command) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("$CMD x", "echo rm x | sh", "ls | xargs rm", "/bin/r? x", "env -S 'rm\\_x'", "r\\\nm x", "{rm,x}"),
        *("git >/dev/null push", "git pu{sh,}", "$'\\x72m' x", "eval eval eval eval eval eval rm x"),
    ],
)
def test_a_command_that_might_hide_a_denied_one_asks(verdict, command):
    assert verdict(Permissions(mode="bypass", deny=["shell(rm *)", "shell(git push*)"]), command) == "ask"


def test_huge_and_deep_commands_ask(verdict):
    for command in ("(" * 20_000 + "ls" + ")" * 20_000, "git a;" * 10_000, "git " + "$(git " * 5000 + ")" * 5000):
        assert verdict(GIT_ONLY, command) == "ask"


def test_bash_runs_nothing_but_git_for_any_allowed_line(verdict, root, program):
    pieces = ["git a", "git ", " ", " ", "b", *";&|\n\t#'\"\\`$(){}<>!=*~", "\\\n", "&&", "$(", "2>&1", "\\ ", "-", "1"]
    generator, allowed = random.Random(1), set()
    while len(allowed) < 400:
        line = "git a" + "".join(generator.choices(pieces, k=generator.randint(2, 9)))
        if verdict(GIT_ONLY, line) == "allow":
            allowed.add(line)
    # With no PATH, any other command ends up in the handler, and a redirect leaves a file.
    script = 'PATH=/nowhere; git() { :; }; command_not_found_handle() { echo "$1 in $line" >> ran; }\n'
    script += 'for line; do (eval "$line"; wait) 2>/dev/null; done'
    subprocess.run([program("bash"), "-c", script, "bash", *sorted(allowed)], cwd=root, stdin=subprocess.DEVNULL)
    assert {file.name: file.read_text() for file in root.iterdir()} == {}
