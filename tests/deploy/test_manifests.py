"""The Compose stack and the Kubernetes manifests, as their own tools render them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from stream_nb.config.loading import load_config
from stream_nb.demo.feed import Feed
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
    Feed(config, rate=1, shift_day=1)  # it refuses a config that does not fit
    assert config.kafka.client == "librdkafka"
    assert config.labels == load_config(DEPLOY.parent / "config/churn.yaml", {}).labels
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
    for kind in ("ServiceMonitor", "PrometheusRule"):  # the selector of kube-prometheus-stack
        assert found[kind]["metadata"]["labels"] == labels | {"release": "kube-prometheus-stack"}
    [container] = pod["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == found["ConfigMap"]["metadata"]["name"]
    [variable] = container["env"]
    assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name"
    config = load_config(DEPLOY / "kubernetes/config.yaml", {variable["name"]: "stream-nb-7d-x2"})
    assert config.kafka.instance_id == "stream-nb-7d-x2"
    assert container["ports"][0]["containerPort"] == config.http.port
    secrets = container["volumeMounts"][1]["mountPath"]
    assert secrets in config.kafka.properties["sasl.password"].get_secret_value()
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
    assert found["PrometheusRule"]["spec"] == rules, "run `make rules`"


def test_the_image_needs_no_buildkit_and_mends_an_entry_point_from_windows(tmp_path):
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    assert set(re.findall(r"^[A-Z]+ (--\w+)", dockerfile, re.MULTILINE)) <= {"--from", "--chown"}
    assert "<<" not in dockerfile
    script = (DEPLOY / "entrypoint.sh").read_bytes()
    (tmp_path / "source").mkdir()
    (tmp_path / "source/entrypoint.sh").write_bytes(script.replace(b"\n", b"\r\n"))
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/bin/stream-nb").symlink_to(shutil.which("printenv"))
    [step] = re.findall(r"^RUN (.*/source/entrypoint.sh.*)", dockerfile, re.MULTILINE)
    step = step.replace("/source", "source").replace("/opt/stream-nb", ".")
    step += " && NUMBA_CACHE_DIR=given ./entrypoint.sh NUMBA_CACHE_DIR"
    assert subprocess.check_output(step, shell=True, cwd=tmp_path) == b"given\n"


def test_a_checkout_that_prefers_crlf_changes_no_file(tmp_path):
    root, source = DEPLOY.parent, tmp_path / "source"
    patterns = [".gitattributes", ".ci/*", "Makefile", "config/*", "deploy/*.sh"]
    patterns += ["tests/*/fixtures/*"]
    names = [path.relative_to(root) for pattern in patterns for path in root.glob(pattern)]
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, source / name)
    for command in ("init", "add -f .", "checkout-index -a --prefix=../checkout/"):
        output("git", "-C", source, "-c", "core.autocrlf=true", *command.split())
    for name in names:
        assert (tmp_path / "checkout" / name).read_bytes() == (root / name).read_bytes(), name


def test_a_config_saved_with_crlf_means_the_same(tmp_path):
    for path in DEPLOY.parent.glob("config/*.yaml"):
        (copy := tmp_path / path.name).write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        assert load_config(copy, {}) == load_config(path, {})
