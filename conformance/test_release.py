import subprocess
import sys


def test_an_api_change_must_be_in_the_changelog_before_a_release(checkout):
    def script(*arguments):
        return subprocess.run([sys.executable, *arguments], cwd=checkout, capture_output=True, text=True)

    package = checkout / "packages" / "agentx-core"
    client, changelog = package / "src" / "agentx" / "core" / "client.py", package / "CHANGELOG.md"
    client.write_text(client.read_text().replace("timeout: float | None = 30", "timeout: float | None = 5"))
    changelog.write_text("# Changelog\n\n## Unreleased\n\nQuicker.\n\n## 0.1.0\n\n`shutdown` is here.\n")
    assert "agentx.core.Client.shutdown" in script("scripts/release.py", "agentx-core", "minor").stderr

    changelog.write_text(changelog.read_text().replace("Quicker.", "`Client.shutdown` waits 5 s."))
    done = script("scripts/release.py", "agentx-core", "minor")
    assert done.returncode == 0 and "agentx-components" in done.stdout, done.stderr
    assert [wheel.name.split("-")[:2] for wheel in checkout.glob("dist/*.whl")] == [["agentx_core", "0.2.0"]]
    assert "## 0.2.0" in changelog.read_text() and "None = 5" in (package / "api.txt").read_text()
