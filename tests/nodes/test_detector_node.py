import itertools
import signal
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest

from tests.support.ros import BEST_EFFORT, figures

# isort: split
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from keensight import Detector, Frame
from keensight.core.pose import Pose
from keensight.io.ros import msg_types
from keensight.io.ros.detections import decode_detections
from keensight.io.ros.images import decode_image, encode_image, encode_jpeg
from tests.support import flights
from tests.support.assets import ROOT, photo
from tests.support.programs import KEENSIGHT, keensight
from tests.support.video import video_messages

SMALL, FULL_HD = photo("zidane", (320, 180)), photo("zidane", (1920, 1080))


@pytest.fixture
def start(spawn, probe, coco_onnx):
    probe.listen()
    return lambda *flags: spawn(*KEENSIGHT, "run", "detector", "--model", coco_onnx, *flags)


def fresh(probe, image):
    return encode_image(Frame(image, next(probe.stamps), "optical"))


def test_1080p_from_an_ordinary_camera_gets_the_librarys_answer(start, probe, detector):
    start("--topic", "/cam/image_raw")
    camera = probe.camera("/cam/image_raw")
    for _ in range(4):
        found = probe.detect(camera, FULL_HD)
    np.testing.assert_allclose(found.boxes, detector(FULL_HD).boxes, atol=0.01)
    assert found.tracks.all()
    assert not probe.detect(camera, FULL_HD * 0)

    # As ROS's own serialiser writes it, in another encoding, with padded rows.
    def padded_rgba(frame):
        rows = np.pad(np.pad(frame.image[..., ::-1], ((0, 0), (0, 0), (0, 1))).reshape(180, -1), ((0, 0), (0, 6)))
        message = Image(height=180, width=320, encoding="rgba8", step=rows.shape[1], data=rows.tobytes())
        message.header.frame_id, message.header.stamp = frame.frame_id, Time(nanoseconds=frame.stamp).to_msg()
        return message

    np.testing.assert_allclose(probe.detect(camera, SMALL, encode=padded_rgba).boxes, detector(SMALL).boxes, atol=0.01)

    probe.listen("detections/image", msg_types.IMAGE)
    pictures = probe.until(lambda: probe.heard["detections/image"], repeat=lambda: camera.publish(fresh(probe, SMALL)))
    drawn = decode_image(pictures[0], msg_types.IMAGE)
    assert drawn.frame_id == "optical" and 0.01 < (drawn.image != SMALL).mean() < 0.3


def test_it_follows_the_publishers_qos_and_type(start, probe):
    start()
    for topic, options, encode in [
        ("image", {"qos": BEST_EFFORT}, encode_image),
        ("image/compressed", {"kind": msg_types.COMPRESSED_IMAGE}, encode_jpeg),
        ("image", {}, encode_image),
    ]:
        camera = probe.camera(topic, **options)
        assert "person" in probe.detect(camera, SMALL, encode=encode).labels
        probe.node.destroy_publisher(camera)


def test_a_topic_flag_may_name_a_compressed_topic(start, probe):
    start("--topic", "/cam/compressed")
    camera = probe.camera("/cam/compressed", msg_types.COMPRESSED_IMAGE)
    assert "person" in probe.detect(camera, SMALL, encode=encode_jpeg).labels


def test_cameras_share_a_model_and_keep_their_own_topics(start, probe):
    start("--cameras", "front,down")
    for name in ("front", "down"):
        probe.listen(f"{name}/detections")
    assert "bus" in probe.detect(probe.camera("front/image"), photo("bus", (360, 480)), "front/detections").labels
    assert "bus" not in probe.detect(probe.camera("down/image"), SMALL, "down/detections").labels


def test_the_newest_frame_wins(start, probe):
    start("--imgsz", "1600")
    camera = probe.camera()
    probe.detect(camera, SMALL)
    probe.heard["detections"].clear()
    for _ in range(100):
        camera.publish(fresh(probe, SMALL))
        probe.wait(0.003, period=0.003)
    last = next(probe.stamps) - 10**7
    probe.until(lambda: last in [decode_detections(data)[0] for data in probe.heard["detections"]])
    assert len(probe.heard["detections"]) < 50
    status = probe.status("")
    assert int(figures(status)["dropped"]) > 30 and float(figures(status)["latency_p50_ms"]) > 0


def test_max_rate_spaces_the_answers(start, probe):
    start("--max-rate", 2, "--imgsz", 64)
    camera = probe.camera()
    probe.detect(camera, SMALL)
    probe.heard["detections"].clear()
    probe.wait(2, repeat=lambda: camera.publish(fresh(probe, SMALL)), period=0.03)
    assert 1 <= len(probe.heard["detections"]) <= 5


def test_thresholds_and_classes_change_at_run_time_and_the_model_does_not(start, probe):
    start()
    camera, bus = probe.camera(), photo("bus", (360, 480))

    def set_parameter(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return probe.call("/detector/set_parameters", SetParameters, parameters=parameters).results[0]

    assert "person" in probe.detect(camera, bus).labels
    assert set_parameter("classes", ["bus"]).successful
    assert "Did you mean 'bus'" in set_parameter("classes", ["buss"]).reason
    assert "less than or equal to 1" in set_parameter("conf", 25.0).reason
    assert not set_parameter("model", "other.onnx").successful
    assert list(probe.detect(camera, bus).labels) == ["bus"]
    assert set_parameter("conf", 1).successful
    assert not probe.detect(camera, bus)
    values = probe.call("/detector/get_parameters", GetParameters, names=["classes", "iou"]).values
    assert (values[0].string_array_value, values[1].double_value) == (["bus"], 0.7)


def test_tracks_restart_when_the_clock_jumps_back(start, probe):
    start("--ros-args", "-p", "use_sim_time:=true")
    camera, clock = probe.camera(), probe.node.create_publisher(Clock, "/clock", 10)

    def set_clock(seconds):
        message = Clock(clock=Time(seconds=seconds).to_msg())
        probe.until(clock.get_subscription_count)
        probe.wait(0.5, repeat=lambda: clock.publish(message))

    set_clock(100)
    before = [probe.detect(camera, SMALL) for _ in range(4)][-1].tracks
    set_clock(5)
    after = [probe.detect(camera, SMALL).tracks for _ in range(4)]
    assert before.all() and not after[0].any() and after[-1].min() > before.max()


def test_diagnostics_name_each_cause_of_silence(start, probe):
    start("--stale-after", "1")
    probe.camera("/elsewhere/image_raw")
    assert "No publisher on /image" in probe.status("exist: /elsewhere/image_raw").message

    camera = probe.camera()
    assert "Check its driver" in probe.status("Stale camera").message

    bad = Image(height=9, width=9, encoding="bgr8", step=27)
    assert "needs rows of 27 bytes" in probe.status("Bad frames", repeat=lambda: camera.publish(bad)).message
    assert not probe.heard["detections"]

    probe.status("Frozen camera: its picture", repeat=lambda: camera.publish(fresh(probe, SMALL)))
    noise = np.random.default_rng(0)

    def live(**changes):
        frame = Frame(SMALL ^ noise.integers(0, 2, SMALL.shape, np.uint8), next(probe.stamps))
        camera.publish(encode_image(replace(frame, **changes)))

    probe.status("Frozen camera: its stamp", repeat=lambda: live(stamp=7))
    healthy = probe.status("Detecting", repeat=live)
    assert healthy.level == b"\0" and float(figures(healthy)["rate_hz"]) > 1 and int(figures(healthy)["bad"]) > 0

    probe.node.destroy_publisher(camera)
    camera = probe.camera(qos=BEST_EFFORT)
    huge = fresh(probe, np.zeros((2160, 3840, 4), np.uint8))
    probe.status("$(keensight dds)", repeat=lambda: camera.publish(huge))


def test_a_lifecycle_manager_can_drive_it(start, probe):
    start("--no-autostart")
    camera = probe.camera()

    def change(name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
        assert probe.call("/detector/change_state", ChangeState, transition=transition).success

    probe.status("waiting for 'configure'")
    for _ in range(2):
        change("CONFIGURE")
        change("ACTIVATE")
        assert probe.detect(camera, SMALL)
        change("DEACTIVATE")
        probe.wait(0.3)
        probe.heard["detections"].clear()
        probe.status("waiting for 'activate'", repeat=lambda: camera.publish(fresh(probe, SMALL)))
        assert not probe.heard["detections"]
        change("CLEANUP")


def test_fifty_lifecycle_cycles_keep_their_memory_and_a_wrong_transition_is_refused(start, probe):
    node, sizes = start("--imgsz", 320, "--warmup", "320x180"), []
    camera, changer = probe.camera(), probe.node.create_client(ChangeState, "/detector/change_state")

    def change(name):
        request = ChangeState.Request(transition=Transition(id=getattr(Transition, f"TRANSITION_{name}")))
        return probe.until(changer.call_async(request).result).success

    def set_model():
        model = Parameter("model", value="aerial-robust").to_parameter_msg()
        return probe.call("/detector/set_parameters", SetParameters, parameters=[model]).results[0]

    assert probe.detect(camera, SMALL) and probe.until(changer.service_is_ready)
    assert not change("ACTIVATE") and not change("DESTROY") and "unconfigured" in set_model().reason
    for _ in range(50):
        assert all(map(change, ["DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE"]))
        sizes.append(psutil.Process(node.pid).memory_info().rss)
    assert sizes[-1] < 1.1 * sizes[1]
    assert change("DEACTIVATE") and change("CLEANUP") and set_model().successful and change("CONFIGURE")
    [conf] = probe.call("/detector/get_parameters", GetParameters, names=["conf"]).values
    assert conf.double_value == Detector("aerial-robust", warmup=()).conf != 0.25  # not the last model's


@pytest.mark.parametrize(
    ("topic", "kind", "encoder"),
    [
        ("image/ffmpeg", msg_types.FFMPEG_PACKET, "libx265"),
        ("image/foxglove", msg_types.COMPRESSED_VIDEO, "libx264"),
        ("image/compressed", msg_types.COMPRESSED_IMAGE, "libx264"),
    ],
)
def test_it_reads_a_video_stream_that_it_joins_late(topic, kind, encoder, start, probe):
    start("--imgsz", 320, "--max-rate", 4)
    images = [np.roll(SMALL, shift, axis=1) for shift in range(12)]
    packets = itertools.cycle([data for _, data in video_messages(images, kind, encoder, range(1, 13))])
    camera = probe.camera(topic, kind, QoSProfile(depth=30))
    probe.until(lambda: len(probe.heard["detections"]) > 5, repeat=lambda: camera.publish(next(packets)), period=0.04)
    for stamp, frame_id, found in map(decode_detections, probe.heard["detections"]):
        assert 1 <= stamp <= 12 and frame_id == "optical" and "person" in found.labels


def test_after_a_pause_a_video_is_taken_up_at_a_key_frame(start, probe):
    start("--imgsz", 320)
    kind, heard = msg_types.FFMPEG_PACKET, probe.heard["detections"]
    images = [np.roll(SMALL, shift, axis=1) for shift in range(18)]
    packets = [data for _, data in video_messages(images, kind, "libx264", range(1, 19))]  # every sixth is a key frame
    camera = probe.camera("image/ffmpeg", kind, QoSProfile(depth=30))
    probe.until(lambda: heard, repeat=lambda: camera.publish(packets[0]))
    for step in (Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE):
        assert probe.call("/detector/change_state", ChangeState, transition=Transition(id=step)).success

    def later_stamps():
        return [stamp for stamp, *_ in map(decode_detections, heard) if stamp > 1]

    rest = itertools.chain(packets[7:12] * 4, itertools.repeat(packets[12]))
    probe.until(later_stamps, repeat=lambda: camera.publish(next(rest)), period=0.1)
    assert later_stamps()[0] == 13


def test_calibration_transforms_and_fix_can_be_remapped(start, probe):
    rules = {"/tf_static": "/uav/links", "camera_info": "/calib/front", "fix": "/target/gps", "pose": "/vio/out"}
    start("--imgsz", 320, "--ros-args", *(word for rule in rules.items() for word in ("-r", ":=".join(rule))))
    packets = flights.mavros(Pose.of(z=50), flights.START)
    topics = [rules[name] for name in ("/tf_static", "camera_info", "pose", "fix")]
    publishers = [probe.camera(topic, packet.msg_type) for topic, packet in zip(topics, packets, strict=True)]
    camera, image = probe.camera(), photo("zidane", (640, 480))

    def located():
        for publisher, packet in zip(publishers, packets, strict=True):
            publisher.publish(packet.data)
        return probe.detect(camera, image, stamp=flights.START).positions is not None

    probe.until(located)


def test_a_failed_model_is_diagnosed_by_the_node_and_ends_the_command(spawn, probe, tmp_path):
    (tmp_path / "broken.onnx").write_text("not a model")
    node = spawn(sys.executable, ROOT / "scripts/detector", "--ros-args", "-p", f"model:={tmp_path}/broken.onnx")
    assert probe.status("broken.onnx is damaged").level == b"\2" and node.poll() is None
    assert "is damaged" in keensight("run", "detector", "--model", tmp_path / "broken.onnx", status=1).stderr


def test_ros_arguments_win_over_the_preset_and_any_path_arrives_whole(spawn, probe, coco_onnx, tmp_path):
    model = tmp_path / 'modèle: "1", #2.onnx'
    model.symlink_to(coco_onnx)
    spawn(*KEENSIGHT, "run", "detector", "--model", model, "--ros-args", "-p", "conf:=0.5")
    values = probe.call("/detector/get_parameters", GetParameters, names=["conf", "model"]).values
    assert (values[0].double_value, values[1].string_value) == (0.5, str(model))


def test_a_misspelt_parameter_is_refused(ros_domain):
    assert "Did you mean 'conf'" in keensight("run", "detector", "--ros-args", "-p", "confi:=0.5", status=1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("busy", [True, False])
def test_signals_end_it_cleanly(start, probe, stop, busy):
    node, camera = start(), probe.camera()
    if busy:
        probe.detect(camera, SMALL)
        camera.publish(fresh(probe, FULL_HD))
    else:
        probe.until(lambda: "DDS" in node.log.read_text())  # it is loading its model
    node.send_signal(stop)
    probe.wait(0.01)
    node.send_signal(stop)
    assert node.wait(20) == 0
    assert "Traceback" not in node.log.read_text()


def test_a_replay_drives_the_clock_and_ends(start, probe, tmp_path):
    from tests.support.bags import START, write_rosbag2

    frames = [Frame(SMALL, START + index * 2 * 10**8, "cam") for index in range(25)]
    ticks = []
    probe.node.create_subscription(Clock, "/clock", ticks.append, 100)
    node = start("--source", write_rosbag2(tmp_path / "bag", frames))
    probe.until(lambda: node.poll() is not None)
    stamps = [decode_detections(data)[0] for data in probe.heard["detections"]]
    assert node.returncode == 0 and len(stamps) > 4 and set(stamps) <= {frame.stamp for frame in frames}
    assert stamps[-1] == Time.from_msg(ticks[-1].clock).nanoseconds == frames[-1].stamp
