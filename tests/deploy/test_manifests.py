"""The Compose stack and the Kubernetes manifests, as their own tools render them."""

import json
import subprocess
from pathlib import Path

import yaml

from stream_nb.config.loading import load_config
from stream_nb.demo.customers import FEATURES
from tests.support.programs import require

DEPLOY = Path(__file__).parents[2] / "deploy"


def output(program, *arguments):
    return subprocess.run([require(program), *arguments], check=True, capture_output=True).stdout


def test_compose_publishes_on_loopback_and_its_config_fits_the_generator():
    rendered = output("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    services = json.loads(rendered)["services"]
    assert set(services) == {"kafka", "generator", "stream-nb", "prometheus", "grafana"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert all(Path(mount["source"]).exists() and mount["read_only"] for mount in mounts)
    service = services["stream-nb"]
    config = load_config(Path(service["volumes"][0]["source"]), service["environment"])
    assert (config.features, config.kafka.client) == (FEATURES, "librdkafka")
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"//{config.kafka.bootstrap_servers}" in advertised


def test_the_kubernetes_resources_fit_together():
    rendered = yaml.safe_load_all(output("kustomize", "build", DEPLOY / "kubernetes"))
    found = {resource["kind"]: resource for resource in rendered}
    pod = found["Deployment"]["spec"]["template"]
    labels = pod["metadata"]["labels"]
    assert found["Service"]["spec"]["selector"] == labels == found["Service"]["metadata"]["labels"]
    for kind in ("PodDisruptionBudget", "ServiceMonitor"):
        assert found[kind]["spec"]["selector"]["matchLabels"] == labels
    [container] = pod["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == found["ConfigMap"]["metadata"]["name"]
    config = load_config(DEPLOY / "kubernetes/config.yaml", {})
    assert container["ports"][0]["containerPort"] == config.http.port
    secrets = container["volumeMounts"][1]["mountPath"]
    assert secrets in config.kafka.properties["sasl.password"].get_secret_value()
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
    assert found["PrometheusRule"]["spec"] == rules, "run `make rules`"
