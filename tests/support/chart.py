"""Renders the Helm chart with real `helm`, and runs its containers' commands as processes."""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.support.servers import from_conda
from tests.support.workspace import PROJECT

CHART = PROJECT / "deploy/helm/ingest"


def helm(command, values, *flags):
    """Neither `template` nor `lint` asks a cluster."""
    words = [from_conda("kubernetes-helm", 4, "helm"), command, CHART, "-f", "-", *flags]
    return subprocess.run(words, input=json.dumps(values), capture_output=True, text=True)


def render(values, release="ingest"):
    """The chart's objects, by kind and name."""
    done = helm("template", values, "--name-template", release)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pod_of(workload):
    spec = workload["spec"]
    return spec.get("jobTemplate", workload)["spec"]["template"]


class Node:
    """Gives a container its variables and its files, as a kubelet does, under a folder."""

    def __init__(self, folder, objects, secrets):
        self.folder, self.objects, self.secrets = folder, objects, dict(secrets)
        for (kind, name), each in objects.items():
            if kind == "Secret":
                data = each["data"].items()
                self.secrets[name] = {key: base64.b64decode(text).decode() for key, text in data}

    def start(self, pod, container, addresses=None):
        """`addresses` replaces the arguments that name a host or a port."""
        root = self.folder / container["name"]
        volumes = {each["name"]: each for each in pod["spec"]["volumes"]}
        mounts = [each["mountPath"] for each in container["volumeMounts"]]
        for mount in container["volumeMounts"]:
            self._mount(Path(f"{root}{mount['mountPath']}"), volumes[mount["name"]])

        def local(text):
            is_mounted = re.match(f"({'|'.join(mounts)})(/|$)", text)
            return f"{root}{text}" if is_mounted else (addresses or {}).get(text, text)

        variables = {"PATH": os.environ["PATH"], "TMPDIR": local("/tmp")}
        for source in container.get("envFrom", []):
            variables |= self.secrets[source["secretRef"]["name"]]
        for each in container["env"]:
            if "value" in each:
                variables[each["name"]] = local(each["value"])
            else:
                reference = each["valueFrom"]["secretKeyRef"]
                variables[each["name"]] = self.secrets[reference["name"]][reference["key"]]
        return subprocess.Popen(
            [sys.executable, "-m", "ingest", *map(local, container["args"])],
            cwd=f"{root}{container.get('workingDir', '')}",
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, pod, container, addresses=None):
        process = self.start(pod, container, addresses)
        output, _ = process.communicate(timeout=120)
        assert process.returncode == 0, output
        return output

    def _mount(self, folder, volume):
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" not in volume:
            return
        # Each file is a link into a hidden folder, which has another name in every pod.
        hidden = Path(tempfile.mkdtemp(prefix="..", dir=folder))
        links = {"..data": hidden.name}
        data = self.objects["ConfigMap", volume["configMap"]["name"]]["data"]
        for item in volume["configMap"].get("items", [{"key": key, "path": key} for key in data]):
            (hidden / item["path"]).parent.mkdir(parents=True, exist_ok=True)
            (hidden / item["path"]).write_text(data[item["key"]])
            name = item["path"].partition("/")[0]
            links[name] = f"..data/{name}"
        for name, target in links.items():
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(target)
