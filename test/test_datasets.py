import json
import shutil

import cv2
import numpy as np
import pytest

from physfusion_ros.datasets.imagesets import open_dataset
from physfusion_ros.datasets.navigation import Navigation
from physfusion_ros.datasets.ownership import derive_instances
from physfusion_ros.datasets.waterscenes import CLASSES, UNLABELLED, WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.settings import read_parameters

SIZE = (1280, 720)


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def everything(root):
    dataset = WaterScenes(root)
    scan, rig, labels = dataset.radar("00001")[0], dataset.rig("00001", *SIZE), dataset.boxes("00001", *SIZE)
    parts = scan.xyz, scan.doppler_mps, scan.power_db, rig.body_from_camera, rig.camera.matrix, labels.boxes
    return np.concatenate([x.ravel() for x in parts]).tolist(), dataset.timeline("train")


@pytest.mark.parametrize(
    ("files", "save"),
    [
        ("*", lambda x: "\ufeff" + x.replace("\n", "\r\n")),
        ("*", lambda x: "\n" + x.replace("\n", "\n\n")),
        ("radar/*", lambda x: x.replace(",", ";").replace(".", ",")),
        ("radar/*", lambda x: "Harbour trial\n" + x.upper().replace(",", "\t") + "\t\t\n"),
        ("radar/*", lambda x: x.replace("power", "rcs").replace(",", ", ")),
        ("calib/*", lambda x: "# rig 2\n" + x.replace(" ", ", ")),
        ("detection/yolo/*", lambda x: x.replace(" ", "\t").replace(".", ",")),
        ("train.txt", lambda x: x.replace("./images/", "C:\\data\\image\\")),
    ],
)
def test_files_as_people_save_them(folder, copy, files, save):
    for path in copy.rglob(files):
        if path.suffix in (".csv", ".txt"):
            path.write_bytes(save(path.read_text()).encode())
    assert everything(copy) == everything(folder)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("radar/00001.csv", "a,b\n1,2", "no header line with the columns x, y, z"),
        ("radar/00001.csv", "x,y,z\n1,2,3\n1,two,3", "line 3: 'two' is not a number"),
        ("radar/00001.csv", "x,y,z\n1,5,2,5,3,5", "more cells than the header"),
        ("radar/00001.csv", "x,y,z\n#VALUE!,2,3", "line 2: '#VALUE!' is not a number"),
        ("calib/00001.txt", "1 2 3", "it has 3 numbers"),
        ("train.txt", "00001\n77777", "line 2: there is no image for '77777'"),
    ],
)
def test_a_bad_file_is_named(copy, name, text, message):
    put(copy / name, text)
    with pytest.raises(InputError, match=message):
        everything(copy)


def test_suffixes_may_be_in_capitals(folder, copy):
    for path in list(copy.rglob("00001.*")):
        path.rename(path.with_suffix(path.suffix.upper()))
    assert everything(copy) == everything(folder)


def test_the_check_lists_every_bad_label_and_shared_frame(copy, physfusion, tmp_path):
    put(copy / "detection/yolo/00002.txt", "9 .5 .5 .1 .1\n1 .5 .5 .1 .1\n1 500 300 20 20")
    put(copy / "val.txt", "00003\n00008")
    shutil.copy(copy / "image/00000.jpg", copy / "image/00008.jpg")
    said = physfusion("train", copy, "--out", tmp_path / "run", status=1)
    assert "00002.txt, line 1" in said and "00002.txt, line 3" in said and "line 2" not in said
    assert "00003.jpg is in train and in val" in said and "00000.jpg is in train and in val (as" in said
    assert not (tmp_path / "run").exists()


def voc(labels, names):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = [
        f"<object><name>{names[kind]}</name>{box.format(*x)}</object>"
        for kind, x in zip(*labels, strict=True)
    ]
    return "\n".join(["<annotation>", *objects, "</annotation>"])


@pytest.mark.parametrize("layout", ["yolo", "coco", "flow"])
def test_other_layouts_hold_the_same_boxes(folder, tmp_path, layout):
    source, names = (
        WaterScenes(folder),
        [f"{name} <b>".removesuffix(" <b>" * (layout == "flow")) for name in CLASSES],
    )
    last = "test" if layout == "flow" else "val"
    for split, original in (("train", "train"), (last, "val")):
        coco = {
            "images": [],
            "annotations": [],
            "categories": [{"id": 3 * n + 1, "name": x} for n, x in enumerate(names)],
        }
        part = split.replace("train", "training")
        images = (
            tmp_path / {"yolo": f"images/{split}", "coco": f"{split}2017", "flow": f"{part}/images"}[layout]
        )
        images.mkdir(parents=True)
        for number, frame_id in enumerate(source.ids(original)):  # names repeat between the splits
            shutil.copy(source.images[frame_id], images / f"{number}.jpg")
            labels = source.boxes(frame_id, *SIZE)
            coco["images"].append({"id": number, "file_name": f"{number}.jpg"})
            coco["annotations"] += [
                {
                    "image_id": number,
                    "category_id": 3 * int(kind) + 1,
                    "bbox": [*box[:2], *(box[2:] - box[:2])],
                }
                for kind, box in zip(labels.classes, labels.boxes, strict=True)
            ]
            if layout == "yolo":
                put(
                    tmp_path / f"labels/{split}/{number}.txt",
                    source.file("detection/yolo", frame_id, ".txt").read_text(),
                )
            elif layout == "flow":
                put(tmp_path / f"{part}/annotations/{number}.xml", voc((labels.classes, labels.boxes), names))
        if layout == "coco":
            put(tmp_path / f"annotations/instances_{split}2017.json", json.dumps(coco))
    if layout == "yolo":
        put(tmp_path / "data.yaml", f"path: /elsewhere\ntrain: images/train\nval: images/val\nnames: {names}")
    dataset = open_dataset(tmp_path)
    for split, original in (("train", "train"), (last, "val")):
        for ours, theirs in zip(dataset.ids(split), source.ids(original), strict=True):
            found, true = dataset.boxes(ours, 640, 360), source.boxes(theirs, 640, 360)
            np.testing.assert_allclose(found.boxes, true.boxes, atol=1e-6)
            assert [dataset.class_names[x] for x in found.classes] == [names[x] for x in true.classes]


def test_the_optional_folders_of_the_release(folder, copy):
    true = WaterScenes(folder)
    labels, mask = true.boxes("00001", *SIZE), true.semantic("00001", SIZE)
    for gone in ("detection/yolo", "semantic"):
        shutil.rmtree(copy / gone)
    put(copy / "detection/xml/00001.xml", voc((labels.classes, labels.boxes), [x.title() for x in CLASSES]))
    (copy / "free_space/SegmentationClassPNG").mkdir(parents=True)
    cv2.imwrite(
        copy / "free_space/SegmentationClassPNG/00001.png", (mask == 8)[..., None] * np.uint8([0, 0, 128])
    )
    left, top, right, bottom = labels.boxes[0] / (SIZE * 2)
    put(
        copy / "instance/yolo/00001.txt", f"{labels.classes[0]} {left} {bottom} {right} {bottom} {left} {top}"
    )
    put(
        copy / "information_list.csv",
        "ID;Time;Lighting;Weather\n1;daytime;Dim;sunny\n00002;daytime;normal;rainy",
    )
    put(copy / "imu/00001.csv", "timestamp,pitch,roll,yaw\n1,0,0,0")
    put(copy / "gps/00001.csv", "timestamp,latitude,longitude,ground_speed_kph\n1,31.2,120.7,7.2")
    shutil.copytree(copy / "radar", copy / "radar_3_frames")
    put(copy / "radar_3_frames/00001.csv", "x,y,z,comp_height\n0,0,9,")
    (copy / "radar/00002.csv").unlink()

    dataset = WaterScenes(copy)
    np.testing.assert_allclose(dataset.boxes("00001", *SIZE).boxes, labels.boxes)
    read = dataset.semantic("00001", SIZE)
    assert ((read == 8) == (mask == 8)).all() and (read[(mask > 0) & (mask < 8)] == UNLABELLED).all()
    triangle = (derive_instances(read, labels, dataset.outlines("00001")) == 1).sum()
    assert triangle == pytest.approx(np.prod(labels.boxes[0, 2:] - labels.boxes[0, :2]) / 2, rel=0.15)
    assert [x.tolist() for x in dataset.conditions(["00001", "00002"]).values()] == [
        [True, False],
        [False, True],
    ]
    assert Navigation(dataset).ego("00001", 0).velocity_mps[0] == 2 and dataset.radar("00002") is None
    assert WaterScenes(copy, scans=3).radar("00001")[0].xyz.tolist() == [[9, 0, 0]]


def test_a_parameter_file_may_be_nested_or_dotted(tmp_path):
    put(
        tmp_path / "a",
        "/**/physfusion:\n  ros__parameters:\n    radar: {scans: 2}\nother:\n  ros__parameters: {x: 1}",
    )
    put(tmp_path / "b", "radar.scans: 2")
    assert read_parameters(tmp_path / "a") == read_parameters(tmp_path / "b") == {"radar.scans": 2}
