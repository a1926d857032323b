import json
import time
from collections import defaultdict

import cv2
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from keensight import Localiser, open_source
from keensight.core.boxes import iou
from keensight.core.errors import KeensightError
from keensight.geo.settings import GeoSettings
from keensight.io.bags.bag import Bag
from keensight.io.ros import cdr
from keensight.io.ros.control import Control
from keensight.pipeline.pipeline import Pipeline
from keensight.sim import labels
from keensight.sim.record import record
from keensight.sim.rig import read_rig
from keensight.sim.settings import RecordSettings, SimulatorSettings
from keensight.sim.simulators import open_world
from tests.support.flights import lens_in, truths_of
from tests.support.programs import KEENSIGHT, keensight, read_results
from tests.support.simulation import RIG, camera_points, pixels_of, pose_in

CAR = labels.Tag.CAR


def recorded(plan, path, **settings):
    record(plan, path, RecordSettings.parse(settings))
    return by_topic(path)


def by_topic(path):
    bag, topics = Bag(path, pytest.fail), defaultdict(list)
    for message in bag.messages(list(bag.topics)):
        topics[message.topic.removeprefix("/carla/")].append(
            cdr.decode(message.data, bag.topics[message.topic].msg_type)
        )
    return topics


def colours(topics):
    return [pixels_of(message)[..., :3].astype(int) for message in topics["uav/rgb/image"]]


def test_coco_weights_see_the_car_where_the_ground_truth_says(tmp_path, coco_onnx):
    keensight("sim", "record", "orbit", "--out", tmp_path / "tour é", "--frames", 9, "--samples", 8)
    done = keensight("detect", tmp_path / "tour é", "--out", tmp_path / "out", "--model", coco_onnx, "--classes", "car")
    assert float(done.stdout.split("recall ")[1].split()[0].rstrip(".")) > 0.7
    topics = by_topic(tmp_path / "tour é")
    assert len(topics["/tf"]) == len(topics["uav/rgb/ground_truth"]) == len(topics["/clock"]) == 9
    assert {line["frame_id"] for line in read_results(tmp_path / "out")} == {"uav/rgb"}
    assert "already exists" in keensight("sim", "record", "orbit", "--out", tmp_path / "tour é", status=1).stderr
    assert "not a bag" in keensight("sim", "record", "orbit", "--out", tmp_path, "--overwrite", status=1).stderr


def test_a_repaint_equals_a_true_render_and_changes_only_the_body(tmp_path):
    view = {"frames": 1, "size": "96x96", "distances": "5", "pitches": "20"}
    topics = recorded("repaint", tmp_path / "nine", **view)
    grey, black, *_, white = pictures = colours(topics)
    assert [round(each.r + each.g + each.b, 1) for each in topics["ego_vehicle/paint"]] == [1.5, 0, 1, 1, 2, 1, 2, 2, 3]
    for paint, picture in (("#808080", grey), ("red", pictures[5])):
        assert np.abs(colours(recorded("orbit", tmp_path / paint, paint=paint, **view))[0] - picture).mean() < 0.2
    car, changed = pixels_of(topics["uav/instance/image"][0])[..., 2] == CAR, (white - black).min(axis=2) > 80
    assert (
        0.35 < changed[car].mean() < 0.8
        and changed[cv2.dilate(car.view(np.uint8), np.ones((3, 3))) == 0].mean() < 0.002
    )


def test_a_pattern_is_aligned_with_the_world_on_the_users_mesh(tmp_path):
    parts = {"Carpaint": ((200, 100, 440), (0, 50, 0)), "Glass": ((150, 40, 200), (0, 120, 0))}  # centimetres, y up
    scene = trimesh.Scene()
    for name, (extents, centre) in parts.items():
        box = trimesh.creation.box(extents).apply_translation(centre)
        box.visual = trimesh.visual.TextureVisuals(
            material=trimesh.visual.material.PBRMaterial(name, baseColorFactor=[0, 200, 0, 255])
        )
        scene.add_geometry(box)
    scene.export(tmp_path / "car.glb")
    (tmp_path / "car.glb").rename(tmp_path / "my car.GLB")
    cv2.imwrite(str(tmp_path / "stripes.png"), np.array([[(0, 0, 255), (255, 0, 0)]], np.uint8))
    cv2.imwrite(str(tmp_path / "sky.hdr"), np.ones((8, 16, 3), np.float32))
    files = {
        name: str(tmp_path / file)
        for name, file in (("vehicle", "my car.GLB"), ("paint", "stripes.png"), ("skies", "sky.hdr"))
    }
    topics = recorded(
        "orbit", tmp_path / "bag", frames=1, size="160x160", distances="6", pitches="70", pattern_size=2, **files
    )
    points, picture = camera_points(topics, "uav/depth"), colours(topics)[0]
    x, y, z = np.moveaxis(points, -1, 0)
    car = pixels_of(topics["uav/instance/image"][0])[..., 2] == CAR
    assert np.abs(points[car]).max(axis=0) == pytest.approx((2.2, 1, 1.4), abs=0.05)
    deck, roof = (
        car & (np.abs(z - 1) < 0.01) & (np.abs(x % 1 - 0.5) < 0.4),
        (z > 1.39) & (np.abs(x) < 0.9) & (np.abs(y) < 0.7),
    )
    assert ((picture[deck, 2] > picture[deck, 0]) == (x[deck] % 2 < 1)).mean() > 0.98 and deck.sum() > 300
    assert (picture[roof].argmax(axis=1) == 1).all()


def test_windows_of_a_textured_mesh_take_no_paint(shared_data):
    from keensight.sim.stage.meshes import load_vehicle
    from keensight.sim.stage.shapes import face_normals

    parts = load_vehicle(shared_data / "vehicles/hatchback/meshes/hatchback.obj", "")
    [faces] = [part.faces[..., :3] for part in parts if part.finish == "paint"]
    sideways, height = np.abs(face_normals(faces)[:, 1]), faces[..., 2].mean(axis=1)
    assert sideways[(height > 1.1) & (height < 1.35)].sum() < 0.4 * sideways[(height > 0.6) & (height < 0.85)].sum()


def test_a_killed_recording_resumes_to_the_same_bag(tmp_path, spawn):
    flags = ["sim", "record", "orbit", "--frames", 10, "--size", "256x256", "--samples", 1, "--out"]
    victim = spawn(*KEENSIGHT, *flags, tmp_path / "a")
    while not any(file.stat().st_size > 500_000 for file in tmp_path.glob("a.partial/*/*/*.mcap")):
        assert victim.poll() is None
        time.sleep(0.01)
    victim.kill()
    victim.wait()
    assert "seed is 0, not 4" in keensight(*flags, tmp_path / "a", "--seed", 4, status=1).stderr
    assert "Resuming at pose" in keensight(*flags, tmp_path / "a").stderr
    resumed, unbroken = (
        by_topic(tmp_path / "a"),
        recorded("orbit", tmp_path / "b", frames=10, size="256x256", samples=1),
    )
    assert resumed["/tf"] == unbroken["/tf"] and not (tmp_path / "a.partial").exists()
    assert np.abs(np.subtract(colours(resumed), colours(unbroken))).mean() < 0.1


def test_people_on_a_flight_are_found_and_located(tmp_path):
    recorded("flight", tmp_path / "bag", frames=2, size="640x360", fov=32, trees=0, people=200)
    frames, pipeline = list(open_source(tmp_path / "bag")), Pipeline(GeoSettings())
    locator = pipeline.geolocator
    truth, view = truths_of(frames)[frames[0].stamp], pipeline(frames[0]).camera
    whole = (truth.boxes[:, :2] > 0).all(axis=1) & (truth.boxes[:, 2:] < (640, 360)).all(axis=1)
    truth = truth[(truth.labels == "person") & whole]
    found = locator.locate(Localiser()(locator.with_pose(frames[0], view)), view)
    seen = iou(truth, found).max(axis=1) > 0.1
    assert len(truth) > 5 and seen.mean() > 0.8
    truth = truth[seen]
    for position, row in zip(truth.positions, iou(truth, found).argmax(axis=1), strict=True):
        assert np.linalg.norm(found.positions[row].point - position.point) < 1
        assert (found.positions[row].latitude, found.positions[row].longitude) == pytest.approx((47, 11), abs=5e-4)
    with pytest.raises(KeensightError, match="end in the slope"):
        recorded("flight", tmp_path / "steep", slope=30, frames=100)


def test_depth_and_lidar_land_on_their_objects_and_the_car_drives(tmp_path):
    (tmp_path / "objects.json").write_text(json.dumps(RIG), "utf-8-sig")
    world = open_world(
        SimulatorSettings(objects_definition_file=str(tmp_path / "objects.json"), samples=1, fixed_delta_seconds=0.2)
    )
    world.control("ego_vehicle", Control(throttle=1, steer=0.2))
    list(world.step())
    topics = {
        packet.topic.removeprefix("/carla/"): [cdr.decode(packet.data, packet.msg_type)] for packet in world.step()
    }
    odometry = topics["ego_vehicle/odometry"][0]
    assert (
        odometry.twist.twist.linear.x > 1 and odometry.twist.twist.angular.z < 0 and odometry.pose.pose.position.y < 0
    )
    assert topics["ego_vehicle/imu"][0].linear_acceleration.z == pytest.approx(9.81)
    tags, points = (
        pixels_of(topics["ego_vehicle/instance/image"][0])[..., 2],
        camera_points(topics, "ego_vehicle/depth"),
    )
    assert np.abs(points[tags == labels.Tag.ROAD][:, 2]).max() < 0.01
    cloud = topics["ego_vehicle/lidar"][0].data.view("<f4").reshape(-1, 4)[:, :3]
    seen = pose_in(topics["/tf"][0], "ego_vehicle/lidar", "ego_vehicle/depth").apply(cloud)
    seen = seen[seen[:, 2] > 1]
    pixels = lens_in(topics["ego_vehicle/depth/camera_info"][0]).project(seen)
    inside = ((pixels > 1) & (pixels < np.subtract(tags.shape[::-1], 1))).all(axis=1)
    (columns, rows), depth = pixels[inside].astype(int).T, pixels_of(topics["ego_vehicle/depth/image"][0])
    nearest, farthest = (operation(depth, np.ones((3, 3)))[rows, columns] for operation in (cv2.erode, cv2.dilate))
    agrees = (seen[inside, 2] > nearest - 0.02) & (seen[inside, 2] < farthest + 0.02)
    assert (
        agrees[tags[rows, columns] != labels.Tag.VEGETATION].mean() > 0.99 and (tags[rows, columns] == CAR).sum() > 20
    )


@given(st.integers(0, 10**6))
def test_boxes_are_those_of_the_visible_pixels(seed):
    rng, image = np.random.default_rng(seed), np.full((40, 60), labels.instance_pixel(labels.Tag.ROAD, 300), "<u4")
    numbers = rng.choice(65_535, 4, replace=False) + 1
    for number, (x, y) in zip(numbers.tolist(), rng.integers(0, 55, (4, 2)), strict=True):
        image[y : y + 12, x : x + 20] = labels.instance_pixel(CAR, number)
    found = labels.visible_boxes(image.view(np.uint8).reshape(40, 60, 4), labels.LEGEND, {})
    masks = {n: image == labels.instance_pixel(CAR, n) for n in numbers.tolist()}
    wanted = {n: list(cv2.boundingRect(mask.view(np.uint8))) for n, mask in masks.items() if mask.sum() >= 10}
    assert dict(zip(found.tracks.tolist(), found.rectangles(), strict=True)) == wanted


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (('"id": "depth"', '"id": "rgb"'), "twice"),
        (('"id": "depth"', '"id": "my depth"'), "sensors.1.id"),
        (('"image_size_x": 320', '"image_size_x": 99999'), "4096"),
        (('"pitch"', '"pich"'), "pich"),
        (("vehicle.tesla", "tesla"), "is not a vehicle"),
        (("]}", "]"), "Invalid JSON"),
    ],
)
def test_a_mistake_in_a_rig_is_named(tmp_path, change, message):
    (tmp_path / "objects.json").write_text(json.dumps(RIG).replace(*change))
    with pytest.raises(KeensightError, match=f"objects.json.*{message}"):
        read_rig(str(tmp_path / "objects.json"))
