"""Validate the Kubernetes manifests against Kubernetes' own schemas, with unknown fields refused.

    .venv/bin/pip install kubernetes-validate
    .venv/bin/python -m deploy.checks.manifests

No package ships KubeRay's schemas, so of its objects only the pod templates are validated.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kubernetes_validate
import yaml

KUBERNETES = "1.34"


def standard_objects(each: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if each["apiVersion"] != "ray.io/v1":
        yield each
        return
    cluster = each["spec"].get("rayClusterSpec", each["spec"])
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": each["metadata"], **group["template"]}


if __name__ == "__main__":
    for path in sorted(Path(__file__).parents[1].glob("kubernetes/*.yaml")):
        for document in yaml.safe_load_all(path.read_text()):
            for each in standard_objects(document):
                kubernetes_validate.validate(each, KUBERNETES, strict=True)
                print(f"ok: {path.name}, {each['kind']} {each['metadata']['name']}")
