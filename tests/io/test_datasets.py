import json

import cv2
import numpy as np
import PIL.Image
import pytest

from keensight.core.errors import SourceError
from keensight.io.datasets.layouts import open_dataset, other_split

# Each layout holds one 200×100 image with a car at 20,10 to 60,30, in a train and a val split.
VOC = """<annotation><object><name>car</name><difficult>0</difficult><bndbox>
<xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax></bndbox></object></annotation>"""
COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "é 1.JPG"}],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 20]}],
    }
)
YOLO_ROW = "1 0.2 0.2 0.2 0.2"
LAYOUTS = {
    "VisDrone": {
        "VisDrone2019-DET-{}/images/é 1.JPG": None,
        "VisDrone2019-DET-{}/annotations/é 1.txt": "20,10,40,20,1,4,0,0,",
    },
    "DOTA": {
        "{}/images/é 1.JPG": None,
        "{}/labelTxt-v1.0/labelTxt/é 1.txt": "imagesource:GoogleEarth\ngsd:0.1\n20 10 60 10 60 30 20 30 car 0",
    },
    "YOLO": {
        "images/{}/é 1.JPG": None,
        "labels/{}/é 1.TXT": YOLO_ROW,
        "data.yaml": "path: /where/the/author/kept/it\ntrain: images/train\nval: images/val\nnames: [bus, car]",
    },
    "YOLO from Roboflow": {
        "{}/images/é 1.JPG": None,
        "{}/labels/é 1.txt": "1 0.1 0.1 0.3 0.1 0.3 0.2 0.3 0.3 0.1 0.3",
        "data.yaml": "train: ../train/images\nval: ../val/images\nnames:\n  0: bus\n  1: car",
    },
    "YOLO with classes.txt": {"images/{}/é 1.JPG": None, "labels/{}/é 1.txt": YOLO_ROW, "classes.txt": "bus\ncar"},
    "COCO": {
        "{}2017/é 1.JPG": None,
        "annotations/instances_{}2017.json": COCO,
        "annotations/captions_{}2017.json": COCO,
    },
    "COCO from Roboflow": {"{}/é 1.JPG": None, "{}/_annotations.coco.json": COCO},
    "VOC": {
        "VOC2012/JPEGImages/é 1.JPG": None,
        "VOC2012/Annotations/é 1.xml": VOC,
        "VOC2012/ImageSets/Main/{}.txt": "é 1",
    },
}


def build(root, files, **text_options):
    for split in ("train", "val"):
        for name, text in files.items():
            path = root / name.format(split)
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.write_bytes(cv2.imencode(".jpg", np.zeros((100, 200, 3), np.uint8))[1])
            else:
                path.write_text(text + "\n\n", **text_options)
    return root


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}], ids=["clean", "windows"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_car(layout, saved, tmp_path):
    root = build(tmp_path / "my training set", LAYOUTS[layout], **saved)
    for split in ("train", "val"):
        dataset = open_dataset(root, split)
        (sample,) = dataset.samples
        assert dataset.layout == layout.split()[0] and list(sample.objects.labels) == ["car"]
        assert split in str(sample.path.relative_to(root)) or layout == "VOC"
        np.testing.assert_allclose(sample.objects.upright().boxes, [[20, 10, 60, 30]], atol=1e-3)
        assert sample.read().shape == (100, 200, 3)
    assert other_split(root, "test") is None
    with pytest.raises(SourceError, match="Choose with --split"):
        open_dataset(root, "test")


@pytest.mark.parametrize(
    ("layout", "row", "cause"),
    [
        ("VisDrone", "1,2,3", "txt:2: not enough values"),
        ("VisDrone", "1,2,3,4,1,12,0,0", "txt:2: there is no class 12"),
        ("VisDrone", "1,2,-3,4,1,4,0,0", "txt:2: the box has a negative"),
        ("DOTA", "1 2 3 4 car", "txt:4: the row has 5 fields"),
        ("YOLO", "2 .5 .5 .1 .1", "TXT:2: there is no class 2"),
        ("YOLO", "0 50 50 10 10", "TXT:2: a coordinate lies far outside"),
        ("YOLO", "0 nan .5 .1 .1", "TXT:2: a coordinate"),
        ("YOLO", "0 0,5 0,5 0,1 0,1", "TXT:2: could not convert"),
        ("VOC", "<", "xml:3: this is not valid XML"),
        ("COCO", "}", "json: Extra data: line 2"),
    ],
)
def test_a_bad_row_is_reported_with_file_and_line(layout, row, cause, tmp_path):
    files = dict(LAYOUTS[layout])
    files[list(files)[1]] += f"\n{row}"
    with pytest.raises(SourceError, match=cause):
        open_dataset(build(tmp_path, files), "val")


def test_visdrones_ignored_regions_are_kept_apart_and_flat_boxes_reported(tmp_path, caplog):
    files = dict(LAYOUTS["VisDrone"])
    files[list(files)[1]] += "\n0,50,90,40,0,0,0,0\n100,50,9,9,0,11,0,0\n5,5,9,0,1,4,0,0"
    (sample,) = open_dataset(build(tmp_path, files), "val").samples
    assert (len(sample.objects), list(sample.ignored.labels)) == (1, ["", ""])
    assert "txt:4: the box has no area" in caplog.text


def test_labels_that_match_no_image_are_an_error(tmp_path):
    files = {name.replace("é 1.TXT", "other.txt"): text for name, text in LAYOUTS["YOLO"].items()}
    with pytest.raises(SourceError, match="no labelled object"):
        open_dataset(build(tmp_path, files), "val")
    with pytest.raises(SourceError, match="known layout"):
        open_dataset(tmp_path / "images", "val")


@pytest.mark.parametrize(
    ("name", "layout", "images"),
    [
        ("visdrone", "VisDrone", 148),
        ("visdrone/VisDrone2019-DET-val", "VisDrone", 148),
        ("coco_val128", "YOLO", 128),
        ("coco_val128/data.yaml", "YOLO", 128),
        ("dota", "DOTA", 2),
        ("hit_uav", "VOC", 60),
    ],
)
def test_real_sets_open_as_downloaded(shared_data, name, layout, images):
    dataset = open_dataset(shared_data / name, "val")
    assert (dataset.layout, len(dataset.samples)) == (layout, images)


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            cv2.imwrite(str(root / name), np.zeros((100, 200, 3), np.uint8))
        else:
            (root / name).write_text(text)


@pytest.mark.parametrize(
    ("description", "row"),
    [
        ("path: .\ntrain: train.txt", YOLO_ROW),  # CVAT's export
        ("train: [images/train/a.jpg]", YOLO_ROW),
        ("train: images/train\nkpt_shape: [3, 2]", YOLO_ROW + " 0.9" * 6),
        ("train: images/train\nkpt_shape: [1, 3]", YOLO_ROW + " 0.9 0.9 2"),
    ],
)
def test_yolo_lists_of_images_and_keypoints(description, row, tmp_path, caplog):
    files = {"images/train/a.jpg": None, "labels/train/a.txt": row, "train.txt": "data/images/train/a.jpg"}
    write_files(tmp_path, files | {"data.yaml": f"names: [van, car]\n{description}"})
    np.testing.assert_allclose(open_dataset(tmp_path, "val").samples[0].objects.boxes, [[20, 10, 60, 30]])
    assert "was trained on these images scores better" in caplog.text


def test_boxes_drawn_before_an_exif_turn_are_refused(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (100, 200)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.xml").write_text(
        VOC.replace("<object>", "<size><width>100</width><height>200</height></size><object>")
    )
    with pytest.raises(SourceError, match="EXIF"):
        open_dataset(tmp_path, "val")


def test_voc_labels_may_lie_in_a_folder_among_the_images(tmp_path):
    (tmp_path / "Fog_PASCAL_VOC").mkdir()
    (tmp_path / "Fog_PASCAL_VOC/a.xml").write_text(VOC)
    PIL.Image.new("RGB", (200, 100)).save(tmp_path / "a.jpg")
    [sample] = open_dataset(tmp_path, "val").samples
    assert sample.objects.boxes.tolist() == [[20, 10, 60, 30]]
