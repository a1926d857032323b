import inspect
import itertools
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from keensight.detect import offline
from keensight.detect.detector import Detector
from keensight.sim.record import record
from keensight.sim.settings import RecordSettings
from tests.support import assets
from tests.support.datasets import street_photos
from tests.support.hosts import two_hosts

SLOW_FIXTURES = {"ros_domain", "plain_ros", "spawn", "hosts", "repaints", "shared_data", "coco_pt", "street"}

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
offline.prepare_ultralytics()
offline.onnxruntime()
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 2
_domains = itertools.cycle(range(40 + _worker + 2 * (os.getpid() % 10), 100, 2))  # two workers never share one


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The model cache stays warm from run to run, until the code that fills it changes."""
    code = b"".join(path.read_bytes() for path in sorted(Path(offline.__file__).parent.glob("*.py")))
    cache = user_cache_path("keensight-tests") / f"models-{zlib.crc32(code):08x}"
    for stale in set(cache.parent.glob("models-*")) - {cache}:
        shutil.rmtree(stale, ignore_errors=True)
    os.environ["KEENSIGHT_CACHE"] = str(cache)
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module", autouse=True)
def own_core(request):
    """Torch takes two thirds longer on two cores that it shares with the other worker than on one of its own."""
    cores = sorted(os.sched_getaffinity(0))
    if "PYTEST_XDIST_WORKER" in os.environ and request.path.parent.name in ("robust", "dta"):
        os.sched_setaffinity(0, cores[_worker::2] or cores)
    yield
    os.sched_setaffinity(0, cores)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    """Marks the slow tests. With --base-install, leaves out those whose fixtures need an extra."""
    for item in items:
        runs_the_command = "keensight" in inspect.unwrap(item.function).__code__.co_names
        if runs_the_command or not SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("slow")
    if config.getoption("--base-install"):
        extras = {"coco_pt", "ros_domain", "plain_ros", "repaints"}
        items[:] = [item for item in items if extras.isdisjoint(item.fixturenames)]


def pytest_addoption(parser):
    parser.addoption("--base-install", action="store_true", help="Run only the tests that need no extra.")


@pytest.fixture(scope="session")
def coco_pt():
    return assets.coco_checkpoint()


@pytest.fixture(scope="session")
def coco_onnx(private_cache):
    return assets.coco_export()


@pytest.fixture(scope="session")
def detector(coco_onnx):
    return Detector(coco_onnx)


@pytest.fixture(scope="session")
def street(tmp_path_factory, detector):
    return street_photos(tmp_path_factory.mktemp("street"), detector)


@pytest.fixture
def shared_data():
    if not assets.DATA.is_dir():
        pytest.skip("the shared real data is not here")
    return assets.DATA


@pytest.fixture
def ros_domain(monkeypatch):
    """A domain of its own, on loopback."""
    monkeypatch.setenv("ROS_DOMAIN_ID", str(next(_domains)))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    if os.environ.get("ROS_DISTRO") == "humble":
        monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTRTPS_DEFAULT_PROFILES_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def probe(ros_domain):
    from tests.support.ros import Probe

    node = Probe()
    yield node
    node.close()


@pytest.fixture
def spawn(tmp_path):
    """Starts programs, logs each to its `.log` file, and ends them after the test."""
    children = []

    def start(*command, **options):
        log = tmp_path / f"program{len(children)}.log"
        with log.open("w") as file:
            child = subprocess.Popen(list(map(str, command)), stdout=file, stderr=subprocess.STDOUT, **options)
        child.log = log
        children.append(child)
        return child

    yield start
    for child in children:
        child.terminate()
        try:
            child.wait(20)
        finally:
            child.kill()
            print(child.log.read_text())


@pytest.fixture
def hosts():
    with two_hosts() as prefixes:
        yield prefixes


@pytest.fixture
def plain_ros(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ROS_", "FAST")) and name != "ROS_DISTRO"]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def repaints(tmp_path_factory):
    """A small repaint bag from the stage."""
    path = tmp_path_factory.mktemp("repaints") / "bag é"
    record("repaint", path, RecordSettings(frames=8, size="192x160", distances=(6, 9), pitches=(8, 20), samples=8))
    return path
