"""The workflows, the crontab, the systemd unit and the image's command."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.served import serving_in_process, wait_until
from tests.support.servers import from_conda, program
from tests.support.workspace import PROJECT, step, urn

DEPLOY = PROJECT / "deploy"
BIN = Path(sys.executable).parent


def shell(script, **variables):
    variables = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | variables
    return subprocess.run(["sh", "-ec", script], env=variables, capture_output=True, text=True)


def create_token_as_told(work, text):
    command = re.search(r" (token create .*)", text)[1]
    return work.cli(*shlex.split(command)).stdout


def step_of(workflow, name):
    (job,) = workflow["jobs"].values()
    (found,) = (each for each in job["steps"] if each.get("name") == name)
    return found


def workflow_step(work, file, name, url):
    """Returns a function that runs the step, with the settings that the file asks for."""
    text = (DEPLOY / "github" / file).read_text()
    secret = re.search(r"the secret (\w+)", text)[1]
    known = {"vars.INGEST_CATALOG": url, f"secrets.{secret}": create_token_as_told(work, text)}
    workflow = yaml.safe_load(text)
    found = step_of(workflow, name)
    own = {key: known[value.strip("${ }")].strip() for key, value in found["env"].items()}
    return lambda: shell(found["run"], RUNNER_TEMP=str(work.folder), **workflow["env"], **own)


@pytest.fixture
def project(work):
    work.sql("CREATE TABLE orders (id INTEGER, amount REAL)")
    work.write("catalog/shop.yml", {"source": step("sqlite", path=str(work.folder / "shop.db"))})
    return work.folder / "catalog"


def test_the_workflows_pass_actionlint():
    files = sorted(DEPLOY.glob("github/*.yml"))
    done = subprocess.run(
        [from_conda("actionlint", "1.7", "actionlint"), *files], capture_output=True
    )
    assert done.returncode == 0, done.stdout


def test_the_check_fails_on_a_change_that_breaks_the_nightly_runs_table(work, project, api):
    nightly = workflow_step(work, "nightly.yml", "Run", api.url)
    plan = workflow_step(work, "plan.yml", "Plan", api.url)
    assert nightly().returncode == 0
    assert work.read_json("report.json")["status"] == "succeeded"
    assert plan().returncode == 0
    work.sql("ALTER TABLE orders DROP COLUMN amount")
    assert plan().returncode == 4
    assert "amount" in (work.folder / "plan.md").read_text()


@pytest.mark.parametrize(("file", "name"), [("nightly.yml", "Run"), ("plan.yml", "Plan")])
def test_a_workflow_with_no_catalog_does_not_use_an_empty_one(work, project, file, name):
    done = workflow_step(work, file, name, "")()
    assert done.returncode != 0
    assert "set this repository variable" in done.stderr


def script_of_the_check(name):
    return step_of(yaml.safe_load((DEPLOY / "github/plan.yml").read_text()), name)["run"]


def test_a_pull_request_with_no_secrets_is_told_why_it_fails():
    script = script_of_the_check("Require the token")
    assert shell(script, HAS_TOKEN="true").returncode == 0
    done = shell(script, HAS_TOKEN="false")
    assert done.returncode == 1
    assert "Forks get no secrets" in done.stdout


MARK = "<!-- ingest plan: catalog -->"
OTHERS = [
    {"id": 1, "user": {"type": "User"}, "body": MARK},
    {"id": 2, "user": {"type": "Bot"}, "body": "Coverage: 90%"},
]
OWN = {"id": 3, "user": {"type": "Bot"}, "body": f"{MARK}\nNo changes."}


@pytest.mark.parametrize(
    ("pages", "plan", "call", "shown"),
    [
        ([[]], "`id` $(id)", "7/comments --method POST", "`id` $(id)"),
        ([OTHERS], "a plan", "7/comments --method POST", "a plan"),
        ([OTHERS, [OWN]], "", "comments/3 --method PATCH", "The plan failed."),
    ],
)
def test_the_check_replaces_its_own_comment_and_no_other(work, pages, plan, call, shown):
    program("jq", "jq")
    (work.folder / "plan.md").write_text(plan)
    stand_in = 'gh() { if [ "$3" = --paginate ]; then printf %s "$PAGES"; else echo "$*"; fi; }\n'
    done = shell(
        stand_in + script_of_the_check("Comment"),
        PAGES="".join(map(json.dumps, pages)),
        RUNNER_TEMP=str(work.folder),
        GITHUB_STEP_SUMMARY=str(work.folder / "summary.md"),
        GITHUB_REPOSITORY="shop/data",
        PROJECT="catalog",
        NUMBER="7",
    )
    assert done.stdout.startswith(f"api repos/shop/data/issues/{call} "), done.stderr
    assert (work.folder / "comment.md").read_text().startswith(f"{MARK}\n{shown}")


def test_the_line_for_cron_runs_the_project_silently(work, project, api):
    text = (DEPLOY / "crontab").read_text()
    work.write("token", create_token_as_told(work, text))
    command = text.splitlines()[-1].split(maxsplit=5)[5]
    for path, here in {
        "/etc/ingest/project": project,
        "/etc/ingest": work.folder,
        "/opt/ingest/bin": BIN,
        "http://127.0.0.1:8080": api.url,
    }.items():
        command = command.replace(path, str(here))
    done = shell(command, HOME=str(work.folder))
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert work.urns() == {urn("main.orders")}


@pytest.mark.parametrize(
    ("file", "pattern", "parse"),
    [
        ("ingest.service", r"ExecStart=\S+ (.*)", shlex.split),
        ("Containerfile", "CMD (.*)", json.loads),
    ],
)
def test_a_server_starts_closed_and_prints_no_token(work, file, pattern, parse):
    text = (DEPLOY / file).read_text()
    command, *words = parse(re.search(pattern, text)[1])
    assert command == "serve"
    # The test chooses the address.
    options = dict(zip(words[::2], words[1::2], strict=True))
    assert options.keys() <= {"--host", "--port", "--auth"}
    with serving_in_process(work, auth=options.get("--auth")) as api:
        api.get("runs", 401)
        wait_until(lambda: "Nobody can get in yet" in api.log.read_text())
        assert "token=" not in api.log.read_text()
        secret = work.cli(*re.search("token create .*", text)[0].split()).stdout.strip()
        api.using(secret).get("runs")
