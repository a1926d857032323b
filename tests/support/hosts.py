"""Test hosts in namespaces of their own."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.system import lacking, program


@contextmanager
def two_hosts():
    """Two network namespaces joined by a cable, and nothing else. Gives the command prefix of each."""
    pytest.importorskip("tests.support.ros")
    names = [f"keensight-{os.getpid()}-{side}" for side in "ab"]
    if subprocess.run([program("ip"), "netns", "add", names[0]], capture_output=True).returncode:
        lacking("network namespaces need root")
    steps = [f"netns add {names[1]}", f"-n {names[0]} link add eth0 type veth peer name eth0 netns {names[1]}"]
    for number, name in enumerate(names, 1):
        steps += [f"-n {name} addr add 10.77.0.{number}/24 dev eth0", f"-n {name} link set lo up"]
        steps += [f"-n {name} link set eth0 up", f"-n {name} route add 224.0.0.0/4 dev eth0"]
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def lose_packets(host, per_cent):
    """Of those that arrive over the cable. It acts on each fragment, as a radio does."""
    rules = f"""table netdev radio {{ chain loss {{
        type filter hook ingress device eth0 priority 0; numgen random mod 100 < {per_cent} counter drop
    }}; }}"""
    subprocess.run([*host, program("nft"), "-f", "-"], input=rules, text=True, check=True)


def with_own_disk(folder, size):
    """A command prefix under which `folder` is an empty file system of that size."""
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        lacking("a file system of its own needs root")
    return ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o size={size} own "$0" && exec "$@"', str(folder)]


def with_own_shm(size):
    return with_own_disk("/dev/shm", size)
