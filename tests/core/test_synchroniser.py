import threading
import time

from hypothesis import given
from hypothesis import strategies as st

from keensight.core.pose import Pose
from keensight.core.samples import Fix, GimbalAttitude, Transform
from keensight.core.synchroniser import Arrival, FrameArrival, Synchroniser

MS = 10**6


@given(st.integers(0, 150), st.integers(5, 100), st.integers(-40, 200))
def test_a_recorded_frame_gets_the_sample_after_it_and_none_is_lost(lag, period, delay):
    fixes = [Fix(stamp * MS, 0, 0, origin="/fix") for stamp in range(0, 3000, period)]
    frames = [FrameArrival(stamp * MS, stamp * MS, stamp) for stamp in range(0, 2500, 33)]
    recording = sorted([*frames, *(Arrival(fix.stamp + lag * MS, [fix]) for fix in fixes)], key=lambda each: each.time)
    delivered = []
    paired = list(Synchroniser(delay * MS).pair(recording, ["/fix"]))
    for stamp, samples in paired:
        delivered += samples
        assert delivered[-1].stamp >= (stamp - delay) * MS
    assert delivered == fixes[: len(delivered)] and [stamp for stamp, _ in paired] == [each.frame for each in frames]


def test_a_silent_sensor_holds_back_only_a_few_frames():
    read = []

    def recording():
        for number in range(100):
            read.append(number)
            yield FrameArrival(number, number, number)

    assert all(len(read) - number <= 12 for number, _ in Synchroniser().pair(recording(), ["/silent"]))


def test_a_live_frame_waits_for_an_overdue_attitude_and_for_nothing_else():
    synchroniser = Synchroniser()
    synchroniser.add(Fix(stamp * MS, 0, 0) for stamp in (0, 20))
    synchroniser.add(Transform(stamp * MS, "map", "odom", Pose()) for stamp in (-1500, -500))
    synchroniser.add(GimbalAttitude(stamp * MS, Pose()) for stamp in (40, 60))
    late = threading.Timer(0.2, synchroniser.add, [[GimbalAttitude(100 * MS, Pose())]])
    synchroniser.wait(70 * MS, time.monotonic() + 1000)
    assert len(synchroniser.take()) == 6
    late.start()
    synchroniser.wait(100 * MS, time.monotonic() + 1000)
    assert [sample.stamp for sample in synchroniser.take()] == [100 * MS]


def test_a_static_transform_outlasts_a_flood_while_the_camera_is_silent():
    synchroniser = Synchroniser()
    mount = Transform(0, "base_link", "optical", Pose(), static=True)
    synchroniser.add([mount, *(Fix(stamp, 0, 0) for stamp in range(20_000))])
    samples = synchroniser.take()
    assert samples[0] is mount and samples[-1].stamp == 19_999 and len(samples) < 5000
