"""A second host: a network namespace with one virtual cable to this one. It needs Linux, root and iproute2."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from ipaddress import IPv4Network

from commonground.running.processes import ROOT, Process
from language.errors import InputError

SET_ASIDE = IPv4Network("198.18.0.0/15")  # for benchmarks, so no real host has such an address
FAR_END = "cable"


def _ip(*arguments: str) -> str:
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"`ip {' '.join(arguments)}` failed: {done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class SecondHost:
    """`near` is this host's address on the cable, and `far` the second host's."""

    name: str
    near: str
    far: str

    def running(self, process: Process, env: Mapping[str, str]) -> Process:
        there = ("ip", "netns", "exec", self.name, "env", *map("=".join, env.items()), sys.executable, "-m")
        return replace(process, arguments=("benchmarks.program", "--as-is", str(ROOT), *there, *process.arguments))

    def unplug(self) -> None:
        """Neither end of a connection is told."""
        _ip("-netns", self.name, "link", "set", FAR_END, "down")

    def plug_in(self) -> None:
        _ip("-netns", self.name, "link", "set", FAR_END, "up")


@contextmanager
def second_host() -> Iterator[SecondHost]:
    if os.geteuid() or not shutil.which("ip"):
        raise InputError("A second host needs Linux, root and iproute2's `ip`. `benchmark faults --no-cuts` has none.")
    first = SET_ASIDE[4 * (os.getpid() % (SET_ASIDE.num_addresses // 4))]
    host = SecondHost(f"faults{os.getpid()}", str(first + 1), str(first + 2))
    if any(route["dst"] != "default" for route in json.loads(_ip("-json", "route", "show", "match", host.far))):
        raise InputError(f"This machine already has a route to {host.far}.")
    with ExitStack() as stack:
        _ip("netns", "add", host.name)
        stack.callback(_ip, "netns", "delete", host.name)
        _ip("link", "add", host.name, "type", "veth", "peer", "name", FAR_END, "netns", host.name)
        stack.callback(_ip, "link", "delete", host.name)
        _ip("address", "add", f"{host.near}/30", "dev", host.name)
        _ip("link", "set", host.name, "up")
        _ip("-netns", host.name, "address", "add", f"{host.far}/30", "dev", FAR_END)
        host.plug_in()
        yield host
