"""A real Ray cluster on one Linux machine, cut off from every network. It needs root.

The head and each worker node have their own network namespace, Ray folder, home and working
folder. They share one bridge, which has no route out. The workers cannot see `hidden`.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

HEAD = "10.77.0.1"
ADDRESS, DASHBOARD = f"{HEAD}:6379", "http://127.0.0.1:8265"
RAY = str(Path(sys.executable).with_name("ray"))
_STORE_BYTES = 200 * 2**20
_THREE_ATTEMPTS = '"$@" || "$@" || "$@"'  # on a busy machine, Ray's start can time out


def possible() -> bool:
    """Whether this process may make namespaces."""
    trial = ["unshare", "-nm", "ip", "link", "add", "trial", "type", "bridge"]
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    return tools and subprocess.run(trial, capture_output=True).returncode == 0


class Node:
    """A pair of namespaces, held open by a sleeping process."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        (folder / "work").mkdir(parents=True)
        (folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # see sweep/execution/cluster.py
        self.folder = folder
        self._environment = environment | {"HOME": str(folder)}
        self._holder = subprocess.Popen(["unshare", "-nm", "sleep", "infinity"])
        while psutil.Process(self._holder.pid).name() != "sleep":
            time.sleep(0.01)
        self.pid = self._holder.pid
        self.run("ip", "link", "set", "lo", "up")

    def start(self, *command: object, **options: Any) -> subprocess.Popen[str]:
        """Begin a command on this node."""
        enter = ["nsenter", "-t", str(self.pid), "-n", "-m", f"--wdns={self.folder / 'work'}"]
        line = [*enter, *map(str, command)]
        return subprocess.Popen(line, env=self._environment, text=True, **options)

    def run(self, *command: object) -> str:
        """Run a command that must succeed, and return its output."""
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = process.communicate()[0]
        if process.returncode:
            raise RuntimeError(f"{command}: {output}")
        return output

    def processes(self) -> list[psutil.Process]:
        """All that run in its network namespace, which only this object has entered."""
        own, found = Path(f"/proc/{self.pid}/ns/net").readlink(), []
        for process in psutil.process_iter():
            with suppress(OSError):
                if Path(f"/proc/{process.pid}/ns/net").readlink() == own:
                    found.append(process)
        return [process for process in found if process.pid != self.pid]

    def crash(self) -> None:
        """End all its processes without warning, as a power cut would."""
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGKILL)
            time.sleep(0.05)

    def remove(self) -> None:
        """End it for good."""
        self.crash()
        self._holder.kill()
        self._holder.wait()


class PrivateCluster:
    """A head, by default with no CPU for trials, and worker nodes with the given resources."""

    def __init__(self, hidden: Path, *resources: str, head_cpus: int = 0) -> None:
        self._hidden, self._resources = hidden, resources
        self._scratch = tempfile.TemporaryDirectory(prefix="cluster-")
        self._nodes: list[Node] = []
        self._starters: list[subprocess.Popen[str]] = []
        self._head_options = ["--head", f"--num-cpus={head_cpus}", "--disable-usage-stats"]
        self._environment = dict(os.environ) | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:8999",  # a stub on the head
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
        }

    def __enter__(self) -> Self:
        try:
            for number in range(len(self._resources) + 1):
                self._nodes.append(Node(Path(self._scratch.name, str(number)), self._environment))
            self.head, *self.workers = self._nodes
            self._wire()
            self._begin(self.head, sys.executable, "-m", "http.server", "-b", "127.0.0.1", "8999")
            self._start_ray(self.head, HEAD, *self._head_options)
            self._wait([self.head])  # a worker gives up on a head that is slow to start
            for number in range(len(self.workers)):
                self.start_worker(number)
            self._wait(self.workers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        for node in reversed(self._nodes):
            node.remove()
        for starter in self._starters:
            starter.wait()
        self._scratch.cleanup()

    def start_worker(self, number: int) -> None:
        """Start Ray on a worker node, also after a crash."""
        options = f"--address={ADDRESS}", *self._resources[number].split()
        self._start_ray(self.workers[number], f"10.77.0.{number + 2}", *options)

    def _wire(self) -> None:
        head = self.head
        head.run("ip", "link", "add", "bridge0", "type", "bridge")
        head.run("ip", "address", "add", f"{HEAD}/24", "dev", "bridge0")
        head.run("ip", "link", "set", "bridge0", "up")
        for number, node in enumerate(self.workers, 2):
            pair = "type", "veth", "peer", "name", "eth0", "netns", node.pid
            head.run("ip", "link", "add", f"to{number}", *pair)
            head.run("ip", "link", "set", f"to{number}", "master", "bridge0", "up")
            node.run("ip", "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
            node.run("ip", "link", "set", "eth0", "up")
            node.run("mount", "-t", "tmpfs", "empty", self._hidden)
        for node in self._nodes:
            Path("/tmp/ray").mkdir(exist_ok=True)
            node.run("mount", "-t", "tmpfs", "own", "/tmp/ray")

    def _start_ray(self, node: Node, address: str, *options: str) -> None:
        common = f"--node-ip-address={address}", f"--object-store-memory={_STORE_BYTES}", "--block"
        self._begin(node, "sh", "-c", _THREE_ATTEMPTS, "sh", RAY, "start", *common, *options)

    def _begin(self, node: Node, *command: str) -> None:
        with (node.folder / "log").open("a") as log:
            self._starters.append(node.start(*command, stdout=log, stderr=log))

    def _wait(self, nodes: list[Node]) -> None:
        deadline = time.monotonic() + 300
        for node in nodes:
            while "Ray runtime started" not in (log := (node.folder / "log").read_text()):
                if time.monotonic() > deadline:
                    raise RuntimeError(f"a node did not start:\n{log}")
                time.sleep(0.2)


class AutoscalingCluster(PrivateCluster):
    """A head with no CPU, beside which Ray's autoscaler of this version starts nodes of one CPU.

    Ray's own class of this name has the same provider, but first stops every Ray on the host.
    """

    def __init__(self, version: int, most_nodes: int) -> None:
        super().__init__(Path())
        head_id = "f" * 51 + "00000"  # the one that the provider expects
        provider: dict[str, Any] = {"type": "external", "module": "scripts.slow_nodes.SlowProvider"}
        provider |= {"gcs_address": ADDRESS, "launch_multiple": True}
        provider |= dict.fromkeys(
            ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True
        )
        worker = {"CPU": 1, "object_store_memory": _STORE_BYTES}
        config = {
            "cluster_name": "private",
            "max_workers": most_nodes,
            "provider": provider,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
                "worker": {"resources": worker, "node_config": {}, "max_workers": most_nodes},
            },
            "idle_timeout_minutes": 0.25,
            "upscaling_speed": 1.0,
            "auth": {},
            "file_mounts": {},
            "cluster_synced_files": [],
        }
        for kind in ("initialization", "setup", "head_setup", "worker_setup", "worker_start_ray"):
            config[f"{kind}_commands"] = []
        file = Path(self._scratch.name, "autoscaling.json")
        file.write_text(json.dumps(config | {"head_start_ray_commands": []}))
        self._head_options += [f"--autoscaling-config={file}", "--include-dashboard=false"]
        self._environment |= {
            "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
            "RAY_FAKE_CLUSTER": "1",
            "RAY_CLOUD_INSTANCE_ID": head_id,
            "RAY_enable_autoscaler_v2": str(version - 1),
        }
