import pytest

from tests.support.ros import figures

# isort: split
from std_srvs.srv import Trigger

from keensight.io.ros import msg_types
from keensight.io.ros.images import decode_image
from tests.support.programs import KEENSIGHT, keensight


def test_it_reports_is_cancelled_resumes_and_finishes(probe, spawn, repaints, coco_pt, tmp_path):
    flags = ["run", "dta", "--source", repaints, "--out", tmp_path / "out", "--model", coco_pt, "--imgsz", 128]
    node = spawn(*KEENSIGHT, *flags, "--method", "dta", "--iterations", 100_000)
    probe.listen("dta/preview", msg_types.IMAGE)
    status = figures(probe.status("Optimising", timeout=90))
    assert float(status["loss"]) >= 0 and 0 <= float(status["progress"]) < 1
    assert decode_image(probe.until(lambda: probe.heard["dta/preview"])[0], msg_types.IMAGE).size[1] == 320
    assert probe.call("dta/cancel", Trigger).success
    probe.status("Cancelled")
    assert node.wait(20) == 0 and not (tmp_path / "out/pattern.png").exists()

    node = spawn(*KEENSIGHT, *flags, "--method", "dta", "--iterations", 2)
    probe.status("Finished", timeout=90)
    assert node.wait(20) == 0 and "Resuming at step" in node.log.read_text() and (tmp_path / "out/pattern.png").exists()


@pytest.mark.parametrize(("flags", "message"), [([], "Set 'source' and 'out'"), (["--source", "x"], "is not a bag")])
def test_a_failure_gives_status_1(flags, message, ros_domain, tmp_path):
    assert message in keensight("run", "dta", "--out", tmp_path, *flags, status=1).stderr
