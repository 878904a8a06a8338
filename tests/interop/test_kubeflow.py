"""kubeflow/: the SDK compiles the pipeline, and its steps run here against a stand-in API server."""

import json
import os
import ssl
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import jsonschema
import kubernetes_validate
import pytest
import yaml
from kubeflow_steps import SMALL_ENAS, command_of, compile_steps, mpi_job, read_steps, run_compiler
from programs import BUILD, PROJECT

IMAGE = "registry.example/team/trellis:1"
AWKWARD = 'it\'s "fine" $(touch ran) `touch ran`; \\n * é'
RBAC = list(yaml.safe_load_all((PROJECT / "kubeflow/rbac.yaml").read_text()))


def validate(manifest):
    for version in ("1.28", "1.37"):
        kubernetes_validate.validate(manifest, version, strict=True)


class Api(BaseHTTPRequestHandler):
    """Allows what the server's `rules` allow. A Deployment takes `looks_needed` looks to roll out."""

    def do_PATCH(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Content-Type"] != "application/apply-patch+yaml":
            self.answer(415, {})
        elif "fieldManager" not in parse_qs(urlsplit(self.path).query):
            self.answer(422, {})
        elif self.admits("create", "patch"):
            self.server.objects[urlsplit(self.path).path] = body
            self.server.looks = 0
            self.show()

    def do_GET(self):
        if self.admits("get"):
            self.server.looks += 1
            self.show()

    def admits(self, *verbs):
        parts = urlsplit(self.path).path.split("/")
        group, resource = parts[2] if parts[1] == "apis" else "", parts[-2]
        allowed = self.headers["Authorization"] == "Bearer made-up" and any(
            group in rule["apiGroups"]
            and resource in rule["resources"]
            and set(verbs) <= set(rule["verbs"])
            for rule in self.server.rules
        )
        if not allowed:
            self.answer(403, {"message": f"{resource} is forbidden"})
        return allowed

    def show(self):
        # Until then, a pod of the last version is the one that is available.
        pods = 1 if self.server.looks >= self.server.looks_needed else 2
        status = dict(observedGeneration=2, replicas=pods, updatedReplicas=1, availableReplicas=1)
        self.answer(200, {"metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": status})

    def answer(self, code, body):
        data = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class Cluster:
    """Runs a container's command with its paths led to the project and to `folder`."""

    def __init__(self, folder):
        self.volume, account = folder / "my volume", folder / "account"
        self.volume.mkdir()
        account.mkdir()
        (account / "token").write_text("made-up")
        (account / "namespace").write_text("team")
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api"
        )
        request += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca.crt"
        subprocess.run(request.split(), cwd=account, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(account / "ca.crt", account / "key")
        self.api = HTTPServer(("127.0.0.1", 0), Api)
        self.api.socket = tls.wrap_socket(self.api.socket, server_side=True)
        self.api.rules, self.api.objects, self.api.looks_needed = RBAC[0]["rules"], {}, 1
        self.places = {
            "/opt/trellis": PROJECT,
            "/mnt/trellis": self.volume,
            "/var/run/secrets/kubernetes.io/serviceaccount": account,
        }
        self.environment = {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.api.server_port),
        }

    def start(self, command, **more):
        for inside, here in self.places.items():
            command = [
                f"{here}{word.removeprefix(inside)}" if word.startswith(inside) else word
                for word in command
            ]
        return subprocess.Popen(command, cwd=self.volume, env=self.environment, text=True, **more)

    def run(self, step, status=0):
        process = self.start(step.command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE)
        said, _ = process.communicate()
        assert process.returncode == status, said
        return said

    def ask(self, name, instance):
        """Follows the Service to a port of the Deployment's pod, and runs that pod's command."""
        deployment = self.api.objects[f"/apis/apps/v1/namespaces/team/deployments/{name}"]
        service = self.api.objects[f"/api/v1/namespaces/team/services/{name}"]
        validate(deployment)
        validate(service)
        template = deployment["spec"]["template"]
        assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
        (container,), command = template["spec"]["containers"], command_of(template)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        port, probe = service["spec"]["ports"][0]["targetPort"], container["readinessProbe"]
        assert command[-4:] == ["--host", "0.0.0.0", "--port", str(ports[port])]
        assert probe["httpGet"]["port"] == port
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        command += ["--host", "127.0.0.1", "--port", "0"]
        with self.start(command, stdout=subprocess.PIPE) as server:
            try:
                address = server.stdout.readline().strip()
                assert opener.open(address + probe["httpGet"]["path"]).status == 200
                body = json.dumps({"instances": [instance]}).encode()
                return json.load(opener.open(address + "/predict", body))["predictions"][0]
            finally:
                server.terminate()


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    threading.Thread(target=cluster.api.serve_forever, args=[0.02]).start()
    yield cluster
    cluster.api.shutdown()
    cluster.api.server_close()


def test_the_steps_go_from_a_search_to_an_answered_request(cluster, tmp_path):
    options = [*SMALL_ENAS, "--retrain.num_epochs", "2", "--hypothesis", AWKWARD]
    steps = compile_steps(tmp_path, "--image", IMAGE, "--", *options)
    assert list(steps) == ["search", "retrain", "test", "export", "serve"]
    done = []
    for name in list(steps)[:-1]:
        assert cluster.run(steps[name]).count("already done") == len(done)
        done.append(name)
        summary = json.loads((cluster.volume / "outputs/trellis/summary.json").read_text())
        assert [stage["name"] for stage in summary["stages"]] == done
        assert summary["status"] == ("finished" if name == "export" else "stopped")
    assert "http://trellis.team.svc" in cluster.run(steps["serve"])
    assert cluster.api.looks == 1
    assert cluster.ask("trellis", "the brave pilots")["perplexity"] > 1
    notebook = (cluster.volume / "training_log.md").read_text()
    assert notebook.count("\n## ") == 1
    assert "$(touch ran)" in notebook and "é" in notebook and not (cluster.volume / "ran").exists()

    again = read_steps(tmp_path, options=[*SMALL_ENAS, "--retrain.num_epochs", 3])
    said = [cluster.run(step) for step in again.values()]
    assert "search: already done" in said[0] and "retrain: already done" not in said[1]
    assert (cluster.volume / "outputs/trellis/export/2").exists()


def test_a_model_with_one_stage_trains_on_the_volumes_data(cluster, tmp_path):
    table = f"-{AWKWARD}\n.csv"
    (cluster.volume / table).write_text("a,label\n" + "1,x\n2,y\n" * 20)
    settings = ["--image", IMAGE, "--name", "prices", "--stages", "train"]
    steps = compile_steps(tmp_path, *settings, "--", "--model=mlp", f"--dataset=./{table}")
    assert list(steps) == ["train", "test", "export", "serve"]
    for step in steps.values():
        cluster.run(step)
    assert cluster.ask("prices", {"a": 1})["class"] in ("x", "y")


def test_settings_reach_every_pod(tmp_path):
    settings = ["--image", IMAGE, "--claim", "work.1", "--pull-secret", "login", "--gpu"]
    steps = compile_steps(tmp_path, *settings)
    for name, step in steps.items():
        assert step.container.image == IMAGE and not step.is_cached
        assert [secret.secret_name for secret in step.pod.image_pull_secret] == ["login"]
        if name != "serve":
            assert [(m.constant, m.mount_path) for m in step.pod.pvc_mount] == [
                ("work.1", step.command[1])
            ]
            assert step.container.resources.accelerator.resource_count == "1"
            assert step.command[2] == "[]" and step.command[-2:] == ["--device", "cuda"]
    deployment = json.loads(steps["serve"].command[-2])
    validate(deployment)
    pod = deployment["spec"]["template"]["spec"]
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    assert pod["volumes"][0]["persistentVolumeClaim"]["claimName"] == "work.1"
    assert pod["containers"][0]["image"] == IMAGE
    assert pod["containers"][0]["volumeMounts"][0]["mountPath"] == steps["export"].command[1]


@pytest.mark.parametrize("mistake", ["--name=My_Model", "--claim=a/b", "--image=a b", "--stages="])
def test_a_bad_setting_compiles_nothing(tmp_path, mistake):
    result = run_compiler(tmp_path, "--image", IMAGE, mistake)
    assert result.returncode == 2 and mistake.split("=")[0] + ": expected" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_step_that_cannot_do_its_work_fails_and_says_why(cluster, tmp_path):
    steps = compile_steps(tmp_path, "--image", IMAGE, "--ready-timeout", "1")
    for options, reason in [
        ("--num_epochs 3", "expected a list"),
        (["--dataset", None], "expected a list"),
        (["--job_dir=x"], "the pipeline sets this"),
        (["--num_epoch", "3"], "num_epochs"),
        (["--model", "mlp"], "the stages of mlp are train, test, export"),
    ]:
        assert reason in cluster.run(read_steps(tmp_path, options=options)["search"], 2)
    cluster.api.looks_needed = 1000
    assert "not ready within 1 s" in cluster.run(steps["serve"], 1)
    cluster.api.rules = []
    assert "forbidden; apply kubeflow/rbac.yaml" in cluster.run(steps["serve"], 1)


def test_the_permissions_pass_their_schemas():
    role, binding = RBAC
    validate(role)
    validate(binding)
    assert binding["roleRef"]["name"] == role["metadata"]["name"]


def fields(**properties):
    """An object with just these."""
    return {"properties": properties, "required": list(properties), "additionalProperties": False}


def test_the_mpi_job_passes_its_schemas():
    """No package has the v2beta1 schema, so this states the part in use. Pods have Kubernetes's."""
    count = {"type": "integer", "minimum": 1}
    roles = fields(
        Launcher=fields(
            replicas={"const": 1}, restartPolicy={"enum": ["Never", "OnFailure"]}, template={}
        ),
        Worker=fields(replicas=count, template={}),
    )
    spec = fields(
        slotsPerWorker=count,
        mpiImplementation={"const": "OpenMPI"},
        sshAuthMountPath={"type": "string"},
        launcherCreationPolicy={"enum": ["AtStartup", "WaitForWorkersReady"]},
        runPolicy=fields(cleanPodPolicy={"enum": ["None", "Running", "All"]}, backoffLimit=count),
        mpiReplicaSpecs=roles,
    )
    job = mpi_job()
    kind = {"apiVersion": {"const": "kubeflow.org/v2beta1"}, "kind": {"const": "MPIJob"}}
    jsonschema.validate(job, fields(**kind, metadata={}, spec=spec))
    for role in job["spec"]["mpiReplicaSpecs"].values():
        pod = {"apiVersion": "v1", "kind": "Pod", **role["template"]}
        validate(pod)
        pod["spec"]["containers"][0]["comand"] = []
        with pytest.raises(kubernetes_validate.ValidationError):
            validate(pod)
