import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
@pytest.mark.parametrize(
    ("kind", "output", "effects"),
    [
        (
            "workflow",
            ["first", "Done.", "right", ["x", "y", "z"], "ann", "undo"],
            "first agent left right x y z ann undo",
        ),
        ("objective", "Done.", "fix fix-again"),
    ],
)
def test_a_kill_at_any_write_repeats_no_effect(tmp_path, kind, output, effects):
    command = [sys.executable, Path(__file__).with_name("killed.py"), kind]
    runs = [json.loads(line) for line in subprocess.check_output(command, cwd=tmp_path).splitlines()]
    assert len(runs) > 30
    for got, happened in runs:
        assert (got, sorted(happened)) == (output, sorted(effects.split()))
