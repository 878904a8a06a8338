"""Builds the Dockerfile and runs the result, with no daemon and no registry.

Buildah executes the steps. The images that they start from are made here: a debootstrap root for
Debian's, and that with this machine's toolkit for NVIDIA's.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

from programs import PROJECT

# Arguments: the root, the pod's name, then pairs of a folder and where it goes, up to "--".
ENTER = """
root=$1 && hostname "$2" && echo "127.0.0.1 localhost $2" >"$root/etc/hosts" && shift 2
mount -t proc proc "$root/proc"
mount --bind -o ro /sys "$root/sys"
mount --rbind /dev "$root/dev"
mount -t tmpfs tmpfs "$root/dev/shm"
while [ "$1" != -- ]; do
    case $2 in *:ro) mode=ro ;; *) mode=rw ;; esac
    mount --mkdir --bind -o $mode "$1" "$root${2%:ro}" && shift 2
done
shift && exec "$@"
"""


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout.strip()


def default_of(argument):
    return re.search(rf"^ARG {argument}=(.*)", (PROJECT / "Dockerfile").read_text(), re.M)[1]


def debian_mirror():
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    if not run(*query):
        run("apt-get", "-qq", "update")
    return run(*query).split("\n")[0]


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.program = ["buildah", "--root", folder / "store", "--runroot", folder / "run"]
        self.program += ["--storage-driver", "overlay"]

    def buildah(self, *words):
        return run(*self.program, *words)

    def unpack(self, image):
        container = self.buildah("from", "--pull-never", image)
        return container, Path(self.buildah("mount", container))

    def make_debian(self, mirror):
        image = default_of("BASE_IMAGE")
        container, root = self.unpack("scratch")
        suite = image.split(":")[1].removesuffix("-slim")
        run("debootstrap", "--variant=minbase", suite, root, mirror)
        settings = run("apt-config", "dump", "--no-empty").splitlines()
        access = [line for line in settings if re.match(r"Acquire::(http|Check-)", line)]
        (root / "etc/apt/apt.conf.d/mirror").write_text("\n".join(access) + "\n")
        # As in Debian's image, installing a server does not start it.
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        for cache in ("var/lib/apt/lists", "var/cache/apt/archives"):
            shutil.rmtree(root / cache)
        self.buildah("commit", "--rm", container, image)

    def make_cuda(self, toolkit, nccl_header):
        """In NVIDIA's layout: the toolkit behind a link, and NCCL among the system's files."""
        container, root = self.unpack(default_of("BASE_IMAGE"))
        own = root / "usr/local/cuda-release"
        unused = shutil.ignore_patterns("libcudnn*", "libnccl*", "nccl.h", "libcusolver*")
        shutil.copytree(toolkit, own, symlinks=True, ignore=unused)
        (root / "usr/local/cuda").symlink_to("/usr/local/cuda-release")
        shutil.copy(nccl_header, root / "usr/include")
        (libraries,) = root.glob("usr/lib/*-linux-gnu")
        for library in nccl_libraries(nccl_header):
            shutil.copy(library, libraries, follow_symlinks=False)
        self.buildah("commit", "--rm", container, default_of("CUDA_IMAGE"))

    def build_command(self, context, name, *flags):
        fixed = ["--isolation", "chroot", "--pull-never", "--format", "docker", "--tag", name]
        return [*self.program, "bud", *fixed, *flags, context]

    def build(self, context, name, *flags):
        run(*self.build_command(context, name, *flags))
        return json.loads(self.buildah("inspect", "--type", "image", name))["Docker"]["config"]


def nccl_libraries(header):
    prefix = header.parents[1]
    return [*prefix.glob("lib/libnccl.so*"), *prefix.glob("lib/*-linux-gnu/libnccl.so*")]


class Pods:
    """Fresh copies of an image, on a network that has only loopback. A command is process 1."""

    def __init__(self, builder, image, config):
        self.builder, self.image, self.config = builder, image, config
        self.started = []
        self.network = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "ip link set lo up && echo && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.network.stdout.readline()

    def start(self, command, mounts=None, **variables):
        container, root = self.builder.unpack(self.image)
        words = ["nsenter", "--net", "--target", str(self.network.pid)]
        words += ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child"]
        words += ["sh", "-ec", ENTER, "sh", root, f"pod{len(self.started)}"]
        for place, folder in (mounts or {}).items():
            words += [folder, place]
        words += [
            "--",
            "setpriv",
            "--no-new-privs",
            "--bounding-set=-all,+sys_chroot,+setuid,+setgid",
        ]
        words += ["chroot", f"--userspec={self.config['User']}", root]
        words += ["env", "-i", "-C", self.config["WorkingDir"], *self.config["Env"]]
        words += [f"{name}={value}" for name, value in variables.items()]
        log = self.builder.folder / f"{container}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*words, *command], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.started.append(Pod(process, root, log))
        return self.started[-1]

    def run(self, command, mounts=None, **variables):
        return self.start(command, mounts, **variables).finish()

    def close(self):
        for pod in self.started:
            if pod.process.poll() is None:
                pod.signal("KILL")
            pod.process.wait()
        self.network.communicate()


class Pod:
    def __init__(self, process, root, log):
        self.process, self.root, self.log = process, root, log

    def signal(self, name):
        subprocess.run(["pkill", f"-{name}", "--parent", str(self.process.pid)])

    def finish(self, status=0):
        try:
            assert self.process.wait(180) == status, self.log.read_text()
        except subprocess.TimeoutExpired:
            raise AssertionError(f"it did not end: {self.log.read_text()}") from None
        return self.log.read_text()
