"""Follows docs/tutorial.md in a shell, as a reader would, and checks the README's example."""

import os
import re
import shutil
import signal
import subprocess
import sys
from html import unescape
from pathlib import Path

import pytest
import yaml

from tests.support.served import Api
from tests.support.workspace import PROJECT

TUTORIAL = (PROJECT / "docs/tutorial.md").read_text()
# A block of commands: its title, its lines, and the output that is shown directly below it.
STEP = re.compile(r"```sh(?: title=(\w+))?\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
RUN_ID = r"\b(?:sqlite-\d{4}_[\w-]+|edit-[0-9a-f]{8})"
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d|\b[\d.]+ s\b"
END = "-- end of block --"


def comparable(text):
    return re.sub(TIME, "TIME", re.sub(RUN_ID, "ID", text))


def pattern_of(shown):
    """Match the output that is shown, in which a line of `...` stands for any lines."""
    lines = comparable(shown).splitlines(keepends=True)
    return "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)


class Shell:
    """One bash, which keeps its folder, variables and functions from block to block."""

    def __init__(self, home):
        self.home = home
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.process = subprocess.Popen(
            ["bash"],
            cwd=home,
            env=os.environ | {"HOME": str(home), "PATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def start(self, commands):
        ending = f'echo "{END}$?"'
        print(f"{{ {commands}\n}} </dev/null; {ending}", file=self.process.stdin, flush=True)

    def read_until(self, text):
        """Return the output up to the first line that has the text, or to the block's end."""
        output = ""
        for line in self.process.stdout:
            output += line
            if text in line or END in line:
                break
        return output.replace(str(self.home), "/home/you")

    def run(self, commands):
        self.start(commands)
        output, _, code = self.read_until(END).partition(END)
        assert code == "0\n", output
        return output


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path.resolve())
    with shell.process:
        yield shell
        os.killpg(shell.process.pid, signal.SIGTERM)
        shell.process.stdout.read()


def check_portal(shell, command, shown):
    shell.start(command.replace("--port 8080", "--port 0"))
    said = shell.read_until("may use it")
    address = re.search(r" at (http\S+)", said)[1]
    assert said.replace(address, "http://127.0.0.1:8080") == shown

    portal = Api(address)
    results = portal.send("GET", "/search", params={"q": "revenue"}).text
    link = unescape(re.search(r'href="(/entity\?urn=[^"]*main\.revenue[^"]*)"', results)[1])
    page = portal.send("GET", link).text
    assert "What each customer has spent" in page
    assert re.search(r"\bann\b", page)

    tab = unescape(re.search(r'href="(/entity/lineage[^"]*)"', page)[1])
    assert portal.send("GET", tab).status_code == 200
    # The tab's script fetches the graph.
    graph = portal.send("GET", tab.replace("/lineage", "/graph")).text
    assert "main.orders" in graph
    assert "main.customers" in graph


def test_the_tutorial_works_as_written(shell):
    install, *steps, serve = STEP.findall(TUTORIAL)
    # Installing is what test_packaging.py tests.
    assert install[0] == "install"
    assert serve[0] == "serve"

    output = ""
    for _, commands, shown in steps:
        if "--run-id ID" in commands:
            commands = commands.replace("--run-id ID", f"--run-id {re.search(RUN_ID, output)[0]}")
        output = shell.run(commands)
        assert re.fullmatch(pattern_of(shown), comparable(output)), f"{commands}\n{output}"

    recipe = re.search(r"```yaml\n(.*?)```", TUTORIAL, re.DOTALL)[1]
    assert yaml.safe_load(shell.run("cat shop.yml")) == yaml.safe_load(recipe)
    check_portal(shell, *serve[1:])


def test_the_readme_shows_a_real_plan(work):
    shutil.copytree(PROJECT / "recipes", work.folder / "recipes")
    subprocess.run([sys.executable, "recipes/shop/build.py", ".demo/shop.db"], check=True)
    work.cli("run", "-c", "recipes/shop")
    work.sql("alter table payments drop column amount", ".demo/shop.db")

    readme = (PROJECT / "README.md").read_text()
    command, shown = re.search(r"```console\n\$ ingest (.*?)\n(.*?)```", readme, re.DOTALL).groups()
    output = work.cli(*command.split()).stdout
    assert re.fullmatch(pattern_of(shown), comparable(output)), output
