"""What can be known of the deployment files with no cluster, engine or network."""

import json
import re
import shlex
import tomllib
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from skerry.cli.app import app
from skerry.cluster.version import RELEASE
from skerry.service.guard import HEALTH
from skerry.service.port import Port

DEPLOY = Path(__file__).parents[2] / "deploy"
LAUNCHER = yaml.safe_load((DEPLOY / "aws/cluster.yaml").read_text())
COMPOSED = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())["services"]["service"]
DOCKERFILE = (DEPLOY / "docker/Dockerfile").read_text()
(PINNED_RAY,) = re.findall("^ray==(.*)", (DEPLOY.parent / "constraints.txt").read_text(), re.M)
OBJECTS = [o for path in DEPLOY.glob("kubernetes/*") for o in yaml.safe_load_all(path.read_text())]


def specs(kind):
    return [each["spec"] for each in OBJECTS if each["kind"] == kind]


(SERVED,), (JOB,) = specs("RayCluster"), specs("RayJob")
(HEAD,) = SERVED["headGroupSpec"]["template"]["spec"]["containers"]


def parsed(words):
    """Return the options of a skerry command line, as the command itself would read them."""
    program, name, *rest = words
    assert program == "skerry"
    return typer.main.get_command(app).commands[name].make_context(name, rest).params


@pytest.mark.skipif(metadata.version("ray") != PINNED_RAY, reason="the images have another Ray")
def test_the_launcher_file_meets_the_schema_that_ray_ships():
    path = metadata.distribution("ray").locate_file("ray/autoscaler/ray-schema.json")
    schema = json.loads(path.read_text())
    jsonschema.validate(LAUNCHER, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(LAUNCHER | {"max_wrokers": 1}, schema)


def test_every_file_names_the_versions_that_are_tested():
    text = "".join(path.read_text() for path in DEPLOY.glob("[adk]*/*"))
    assert set(re.findall(r"skerry[:-](\d[\d.]*\d)", text)) == {RELEASE}
    assert set(re.findall(r'(?:rayVersion: "|/ray:)([\d.]+)', text)) == {PINNED_RAY}


def test_every_image_installs_petab_and_rays_extras_under_the_constraints():
    for script in ("\n".join(LAUNCHER["setup_commands"]), DOCKERFILE):
        (line,) = re.findall("pip install .*", script)
        assert re.search(r"--constraint \S*constraints.txt", line)
        assert {"petab", "default"} == set(re.findall(r"\[(\w+)\]", line))


def test_the_constraints_pin_what_the_images_install():
    lines = (DEPLOY.parent / "constraints.txt").read_text().splitlines()
    pins = {canonicalize_name(line.partition("==")[0]) for line in lines if "==" in line}
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["petab"]]
    names = {
        canonicalize_name(each.name)
        for each in map(Requirement, [*wanted, *metadata.requires("ray")])
        if not each.marker or each.marker.evaluate({"extra": "default"})
    }
    assert "aiohttp" in names
    assert names - pins == set()


def test_aws_machines_get_a_current_ubuntu_that_the_head_may_look_up():
    (allowed,) = json.loads((DEPLOY / "aws/find-image.json").read_text())["Statement"]
    for kind in LAUNCHER["available_node_types"].values():
        parameter = kind["node_config"]["ImageId"].removeprefix("resolve:ssm:")
        assert "ubuntu-24.04" in parameter
        assert fnmatch(f"arn:aws:ssm:us-west-2::parameter{parameter}", allowed["Resource"])


def test_taking_the_aws_cluster_down_keeps_the_disk_that_holds_the_runs():
    assert LAUNCHER["provider"]["cache_stopped_nodes"]
    assert "InstanceMarketOptions" not in LAUNCHER["available_node_types"]["head"]["node_config"]


def test_every_ray_cluster_needs_a_token():
    modes = [cluster["authOptions"]["mode"] for cluster in (SERVED, JOB["rayClusterSpec"])]
    assert [*modes, LAUNCHER["auth_mode"]] == ["token"] * 3


def test_kubernetes_opens_only_the_services_port_beyond_its_namespace():
    assert {each["metadata"].get("namespace", each["metadata"]["name"]) for each in OBJECTS} == {
        "skerry"
    }
    assert not re.search("NodePort|LoadBalancer|hostNetwork|hostPort|enableIngress", str(OBJECTS))
    policies = specs("NetworkPolicy")
    assert {} in [policy["podSelector"] for policy in policies]
    rules = [rule for policy in policies for rule in policy["ingress"]]
    assert [rule for rule in rules if "from" not in rule] == [{"ports": [{"port": 8750}]}]
    for peer in (peer for rule in rules for peer in rule.get("from", [])):
        assert peer == {"podSelector": {}} or "kuberay-operator" in str(peer["podSelector"])


def test_the_launcher_opens_no_port_and_keeps_the_dashboard_on_loopback():
    assert not re.search(r"(?i)security_?group|0\.0\.0\.0", str(LAUNCHER))
    assert "--dashboard-host=127.0.0.1" in LAUNCHER["head_start_ray_commands"][-1]


def test_compose_publishes_the_service_on_loopback_with_options_that_it_accepts():
    options = parsed(list(COMPOSED["command"]))
    Port(options["host"], options["port"], allow_http=options["allow_http"]).check(None)
    assert COMPOSED["ports"] == [f"127.0.0.1:{options['port']}:{options['port']}"]
    assert COMPOSED["healthcheck"]["test"][-1].endswith(f":{options['port']}{HEALTH}")


def test_the_kubernetes_service_has_tls_and_is_probed_where_it_listens():
    (line,) = re.findall(r"^(skerry .*) &$", HEAD["args"][0].replace("\\\n", ""), re.M)
    options = parsed(shlex.split(line))
    assert options["tls_cert"]
    probe = {"scheme": "HTTPS", "port": options["port"], "path": HEALTH}
    assert HEAD["readinessProbe"]["httpGet"] == probe
    assert [port["port"] for spec in specs("Service") for port in spec["ports"]] == [
        options["port"]
    ]


@pytest.mark.parametrize("name", ["job.yaml", "service.yaml"])
def test_deleting_a_workload_leaves_the_volume_of_its_runs(name):
    text = (DEPLOY / "kubernetes" / name).read_text()
    assert "PersistentVolumeClaim" not in [each["kind"] for each in yaml.safe_load_all(text)]
    claims = [o["metadata"]["name"] for o in OBJECTS if o["kind"] == "PersistentVolumeClaim"]
    assert re.search(r"claimName: ([\w-]+)", text)[1] in claims


def test_a_retried_ray_job_resumes_from_its_volume():
    options = parsed(shlex.split(JOB["entrypoint"]))
    pod = JOB["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    (kept,) = [volume["name"] for volume in pod["volumes"] if "persistentVolumeClaim" in volume]
    mounts = {mount["name"]: mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    assert options["resume"]
    assert Path(options["out"]).is_relative_to(mounts[kept])
