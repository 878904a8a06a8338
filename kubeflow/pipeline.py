#!/usr/bin/env python3
"""Compiles the stages of scripts/pipeline.sh, and a server, into a Kubeflow pipeline.

Options after `--` are those of `trellis pipeline`. They become the default of the run parameter
`options`.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from typing import Any

try:
    from kfp import compiler, dsl, kubernetes
except ImportError:
    sys.exit("error: this needs the Kubeflow SDK: pip install kfp kfp-kubernetes")

SCRIPTS = "/opt/trellis/kubeflow"
VOLUME = "/mnt/trellis"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
PORT = 8080

Manifest = dict[str, Any]


@dataclass
class Settings:
    image: str
    claim: str
    pull_secret: str | None
    name: str
    stages: list[str]
    gpu: bool
    ready_timeout: int
    output: str
    options: list[str]

    @property
    def job_dir(self) -> str:
        return f"outputs/{self.name}"


def deployment(settings: Settings) -> Manifest:
    labels = {"app": settings.name}
    exports = f"{VOLUME}/{settings.job_dir}/export"
    server = {
        "name": "server",
        "image": settings.image,
        "command": ["trellis", "serve", exports],
        "args": ["--device", "cpu", "--host", "0.0.0.0", "--port", str(PORT)],
        "ports": [{"name": "http", "containerPort": PORT}],
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 2},
        "volumeMounts": [{"name": "work", "mountPath": VOLUME, "readOnly": True}],
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    pod: Manifest = {
        "automountServiceAccountToken": False,
        "containers": [server],
        "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": settings.claim}}],
    }
    if settings.pull_secret:
        pod["imagePullSecrets"] = [{"name": settings.pull_secret}]
    # Without `replicas`, so that another run does not undo a `kubectl scale`.
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": settings.name, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def service(settings: Settings) -> Manifest:
    labels = {"app": settings.name}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": settings.name, "labels": labels},
        "spec": {
            "selector": labels,
            "ports": [{"name": "http", "port": 80, "targetPort": "http"}],
        },
    }


def stage_task(settings: Settings, stage: str, chosen: list[str]) -> dsl.PipelineTask:
    def step(options: list[str]) -> dsl.ContainerSpec:
        flags = ["--job-dir", settings.job_dir, "--until", stage]
        if settings.gpu:
            flags += ["--device", "cuda"]
        return dsl.ContainerSpec(
            image=settings.image, command=[f"{SCRIPTS}/stage.sh"], args=[VOLUME, options, *flags]
        )

    step.__name__ = stage  # the SDK names a step after its function
    task = dsl.container_component(step)(options=chosen)
    kubernetes.mount_pvc(task, pvc_name=settings.claim, mount_path=VOLUME)
    if settings.gpu:
        task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(1)
    return task


def serve_task(settings: Settings) -> dsl.PipelineTask:
    @dsl.container_component
    def serve() -> dsl.ContainerSpec:
        # With indents, no "}}" is left for a template engine to stumble on.
        manifests = [json.dumps(make(settings), indent=1) for make in (deployment, service)]
        return dsl.ContainerSpec(
            image=settings.image,
            command=[f"{SCRIPTS}/deploy.sh"],
            args=[ACCOUNT, str(settings.ready_timeout), *manifests],
        )

    return serve()


def compile_pipeline(settings: Settings) -> None:
    @dsl.pipeline(name=settings.name, description="Train, test, export and serve a Trellis model")
    def pipeline(options: list[str] = settings.options) -> None:
        stages = [*settings.stages, "test", "export"]
        tasks = [stage_task(settings, stage, options) for stage in stages] + [serve_task(settings)]
        for earlier, later in zip(tasks, tasks[1:]):
            later.after(earlier)
        for task in tasks:
            # Kubeflow's cache cannot see the volume. A stage skips itself when it is done.
            task.set_caching_options(False)
            if settings.pull_secret:
                kubernetes.set_image_pull_secrets(task, [settings.pull_secret])

    compiler.Compiler().compile(pipeline, settings.output)


def read_settings(words: list[str]) -> Settings:
    parser = argparse.ArgumentParser(
        description=__doc__, usage="%(prog)s --image IMAGE [SETTING...] [-- OPTION...]"
    )

    def add(flag: str, pattern: str, expected: str, **more: Any) -> None:
        def checked(text: str) -> str:
            if not re.fullmatch(pattern, text, re.ASCII):
                raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")
            return text

        parser.add_argument(flag, type=checked, **more)

    resource = r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", "the name of a Kubernetes object"
    label = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", "lower-case letters, digits and -"
    names = r"\w+(,\w+)*", "names with commas between"
    add("--image", r"\w[-\w.:/@]*", "an image", required=True, help="built from the Dockerfile")
    add("--claim", *resource, default="trellis", help="the volume claim (%(default)s)")
    add("--pull-secret", *resource, help="for a private registry")
    add("--name", *label, default="trellis", help="of the job and the server (%(default)s)")
    add("--stages", *names, default="search,retrain", help="of training: %(default)s, or train")
    parser.add_argument("--gpu", action="store_true", help="give each stage a GPU")
    parser.add_argument(
        "--ready-timeout", type=int, default=600, help="seconds for the server (%(default)s)"
    )
    add("--output", r".*\.ya?ml", "a .yaml file", default="pipeline.yaml", help="(%(default)s)")
    end = words.index("--") if "--" in words else len(words)
    given = vars(parser.parse_args(words[:end]))
    stages = [stage for stage in given.pop("stages").split(",") if stage not in ("test", "export")]
    return Settings(**given, stages=stages, options=words[end + 1 :])


def main() -> None:
    settings = read_settings(sys.argv[1:])
    try:
        compile_pipeline(settings)
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {settings.output}")


if __name__ == "__main__":
    main()
