"""The Helm chart: what it renders, and whether that works."""

import json
import subprocess
import tomllib
from contextlib import ExitStack, contextmanager

import pytest
import yaml
from confluent_kafka import Producer

from benchmarks.environments import python_with
from benchmarks.kafka import TOPIC, kafka_standin
from tests.support import shop
from tests.support.chart import CHART, Node, helm, pod_of, render
from tests.support.served import Api, as_proposal, wait_until
from tests.support.servers import installing
from tests.support.workspace import PROJECT, Workspace, urn
from tests.test_docs import blocks

LEAST = {"image": {"repository": "registry.example/ingest"}, "database": {"existingSecret": "db"}}
RECIPE = "pipeline_name: shop\nsource:\n  type: sqlite\n  config: {path: '${SHOP_DB}'}\n"
MOST = LEAST | {
    "image": LEAST["image"] | {"tag": "1", "pullSecrets": ["pull"]},
    "settings": {"portal": {"name": "${TITLE}"}, "kafka": {"bootstrap": "${BROKERS}"}},
    "settingsSecrets": ["settings"],
    "ingress": {"enabled": True, "host": "catalog.example", "className": "nginx"},
    "project": {
        "enabled": True,
        "files": {
            "databases/eu/shop.yml": RECIPE,
            "ingest.yml": "recipes: ['**/*.yml']\n"
            "notifications: {channels: {screen: {terminal: true}}}",
        },
        "secrets": ["sources"],
        "serviceAccountName": "reader",
    },
    "consumer": {"enabled": True},
    "podAnnotations": {"team": "data: core"},
    "nodeSelector": {"pool": "data"},
    "tolerations": [{"key": "data", "operator": "Exists"}],
    "extraVolumes": [{"name": "authority", "secret": {"secretName": "authority"}}],
    "extraVolumeMounts": [{"name": "authority", "mountPath": "/authority"}],
}


def pods(objects):
    return [pod_of(each) for each in objects.values() if each["kind"] in ("Deployment", "CronJob")]


@pytest.mark.parametrize("version", ["1.27", "1.37"])
def test_it_meets_kubernetes_schemas(work, version):
    (guide,) = blocks(PROJECT / "docs/guides/deploy.md", "yaml title=values.yml")
    objects = [e for v in (LEAST, MOST, yaml.safe_load(guide)) for e in render(v).values()]
    with installing("kubernetes-validate"):
        program = python_with("kubernetes-validate==1.37.0").with_name("kubernetes-validate")
    file = work.write("all.yml", yaml.safe_dump_all(objects))
    done = subprocess.run(
        [program, "--strict", "-k", version, file], capture_output=True, text=True
    )
    assert done.stdout.count("passed for resource") == len(objects), done.stdout + done.stderr


def test_it_passes_lint_and_has_the_version_of_the_package():
    done = helm("lint", MOST, "--strict")
    assert done.returncode == 0, done.stdout
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "repository"),
        ({"database": {}}, "existingSecret"),
        ({"server": {"replica": 3}}, "replica"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"ingress": {"enabled": True, "host": "https://catalog.example"}}, "host"),
        ({"project": {"enabled": True}}, "project.files"),
        ({"project": MOST["project"] | {"existingConfigMap": "own"}}, "either"),
        ({"project": {"enabled": True, "files": {"../shop.yml": RECIPE}}}, "../shop.yml"),
        ({"consumer": {"enabled": True}}, "settings.kafka.bootstrap"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    done = helm("template", LEAST | values)
    assert done.returncode == 1
    assert named in done.stderr


def test_every_pod_is_restricted():
    for pod in (each["spec"] for each in pods(render(MOST))):
        assert pod["securityContext"]["runAsNonRoot"]
        assert not pod["automountServiceAccountToken"]
        for container in pod["containers"] + pod.get("initContainers", []):
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }


def test_the_service_leads_only_to_servers_and_long_names_fit():
    objects = render(MOST, release="x" * 53)
    assert max(len(name) for kind, name in objects if kind == "CronJob") <= 52
    (wanted,) = (each["spec"]["selector"] for each in objects.values() if each["kind"] == "Service")
    chosen = [pod for pod in pods(objects) if wanted.items() <= pod["metadata"]["labels"].items()]
    assert [pod["spec"]["containers"][0]["name"] for pod in chosen] == ["server"]


def test_servers_can_listen_on_ipv6():
    pod = pod_of(render(LEAST | {"server": {"host": "::"}})["Deployment", "ingest"])
    assert pod["spec"]["containers"][0]["args"][:3] == ["serve", "--host", "::"]


def test_tokens_are_random_or_from_an_existing_secret():
    made = [render(LEAST)["Secret", "ingest-tokens"]["data"] for _ in range(2)]
    assert len({token for data in made for token in data.values()}) == 4
    objects = render(MOST | {"tokens": {"existingSecret": "own"}})
    assert "Secret" not in {kind for kind, _ in objects}
    assert "ingest-tokens" not in str(objects)


@contextmanager
def running(node, pod, addresses=None):
    """Gives the first line that the pod's container prints."""
    with node.start(pod, pod["spec"]["containers"][0], addresses) as process:
        try:
            yield process.stdout.readline()
        finally:
            process.terminate()
            output, _ = process.communicate(timeout=60)
    assert process.returncode == 0, output


def test_an_installation_is_closed_and_works(work, postgres_server):
    work.sql("CREATE TABLE orders (id INTEGER)")
    objects, database = render(MOST | {"server": {"workers": 1}}), postgres_server.new_schema()
    server, consumer, job = (
        pod_of(objects[key])
        for key in (
            ("Deployment", "ingest"),
            ("Deployment", "ingest-consumer"),
            ("CronJob", "ingest-project"),
        )
    )
    with kafka_standin() as kafka, ExitStack() as stack:
        secrets = {
            "db": {"url": database},
            "settings": {"TITLE": "Atlas", "BROKERS": kafka.bootstrap},
            "sources": {"SHOP_DB": str(work.folder / "shop.db")},
        }
        node = Node(work.folder / "node", objects, secrets)
        tokens = node.secrets["ingest-tokens"]
        # As in a Secret that was made from a file.
        tokens["project"] += "\n"
        # Two replicas start together, on an empty database.
        for container in server["spec"]["initContainers"]:
            for process in [node.start(server, container) for _ in range(2)]:
                output, _ = process.communicate(timeout=120)
                assert process.returncode == 0, output
                assert not any(token in output for token in tokens.values())
        line = stack.enter_context(running(node, server, {"0.0.0.0": "127.0.0.1", "8080": "0"}))
        assert line.startswith("Serving"), line
        nobody = Api(line.split()[-1])
        admin = nobody.using(tokens["admin"])
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            nobody.get(server["spec"]["containers"][0][probe]["httpGet"]["path"])
        nobody.get("runs", 401)
        assert "Atlas" in nobody.send("GET", "/sign-in").text

        stack.enter_context(running(node, consumer))
        producer = Producer({"bootstrap.servers": kafka.bootstrap})
        producer.produce(TOPIC, json.dumps(as_proposal(shop.described(urn("pushed")))))
        assert producer.flush(30) == 0
        for _ in range(2):
            node.run(job, job["spec"]["containers"][0], {"http://ingest:8080": nobody.url})
        wait_until(lambda: admin.send("GET", "entity", params={"urn": urn("pushed")}).ok)

    catalog = Workspace(work.folder, database)
    assert catalog.urns() == {urn("pushed"), urn("main.orders")}
    assert [run["by"] for run in catalog.runs("--pipeline", "shop")] == ["@ingest-project"] * 2
    assert catalog.query("SELECT name FROM feed_reader") == [("notify:main",)]
    roles = [(each["name"], each["role"]) for each in catalog.json("token", "list")]
    assert roles == [("ingest-admin", "admin"), ("ingest-project", "editor")]
