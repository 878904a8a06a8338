"""Compiles kubeflow/pipeline.py, and reads the result as a Kubeflow backend would."""

import json
import subprocess
import sys
from dataclasses import dataclass
from graphlib import TopologicalSorter

import yaml
from google.protobuf import json_format
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig, PipelineSpec
from programs import PROJECT

SMALL_ENAS = [
    *("--num_epochs", "1", "--shared_max_step", "6", "--controller_max_step", "4"),
    *("--shared_hid", "8", "--shared_embed", "8", "--derive_num_sample", "3", "--threads", "1"),
]


@dataclass
class Step:
    command: list[str]
    container: PipelineDeploymentConfig.PipelineContainerSpec
    pod: KubernetesExecutorConfig
    is_cached: bool


def run_compiler(folder, *settings):
    command = [sys.executable, PROJECT / "kubeflow/pipeline.py", *settings]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def compile_steps(folder, *settings):
    result = run_compiler(folder, *settings)
    assert result.returncode == 0, result.stderr
    return read_steps(folder)


def read_steps(folder, **parameters):
    """By name and in order, with the run's parameters filled in."""
    document, platform = yaml.safe_load_all((folder / "pipeline.yaml").read_text())
    spec = json_format.ParseDict(document, PipelineSpec())
    executors = json_format.ParseDict(document["deploymentSpec"], PipelineDeploymentConfig())
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    for name, definition in spec.root.input_definitions.parameters.items():
        parameters.setdefault(name, json_format.MessageToDict(definition.default_value))
    tasks, steps = spec.root.dag.tasks, {}
    order = TopologicalSorter({name: task.dependent_tasks for name, task in tasks.items()})
    order.prepare()
    while order.is_active():
        (name,) = order.get_ready()  # two at once would fight over the job directory
        order.done(name)
        label = spec.components[tasks[name].component_ref.name].executor_label
        container = executors.executors[label].container
        inputs = {
            f"{{{{$.inputs.parameters['{key}']}}}}": json.dumps(
                parameters[source.component_input_parameter]
            )
            for key, source in tasks[name].inputs.parameters.items()
        }
        steps[name] = Step(
            [inputs.get(word, word) for word in [*container.command, *container.args]],
            container,
            json_format.ParseDict(pods.get(label, {}), KubernetesExecutorConfig()),
            tasks[name].caching_options.enable_cache,
        )
    return steps


def mpi_job():
    return yaml.safe_load((PROJECT / "kubeflow/mpijob.yaml").read_text())


def command_of(template):
    (container,) = template["spec"]["containers"]
    return container["command"] + container["args"]
