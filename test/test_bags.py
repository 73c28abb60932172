import json
import shutil
import tracemalloc

import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from physfusion_ros.datasets.bag_writer import write_inputs
from physfusion_ros.datasets.bags import Bag
from physfusion_ros.datasets.messages import typestore
from physfusion_ros.errors import InputError

TOPICS = {"tf_static": "/tf_static", "camera": "/zed/left/compressed", "camera_info": "/zed/camera_info"}


def write(path, messages, storage="SQLITE3", compression=None, topics=TOPICS):
    """A bag under other topic names."""
    ros1, types = path.suffix == ".bag", typestore()
    if ros1:
        writer, types = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
        types.register({name: x for name, x in typestore().fielddefs.items() if name.startswith("tf2_msgs")})
        writer.chunk_threshold = 2**16
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for name, time_s, message in messages:
            kind = message.__msgtype__
            if name not in connections:
                connections[name] = writer.add_connection(
                    topics.get(name, f"/usv/{name}"), kind, typestore=types
                )
            data = typestore().serialize_cdr(message, kind)
            writer.write(
                connections[name],
                round(time_s * 1e6) * 1000,
                typestore().cdr_to_ros1(data, kind) if ros1 else data,
            )
    return path


def contents(path):
    return sorted((x.time_s, x.name, bytes(x.data)) for x in Bag(path).records())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a", {}),
        ("a", {"compression": "FILE"}),
        ("a", {"compression": "MESSAGE"}),
        ("a", {"storage": "MCAP", "compression": "STORAGE"}),
        ("a.bag", {}),
        ("a.bag", {"compression": "LZ4"}),
    ],
)
def test_every_format_holds_the_same_messages(bag, messages, tmp_path, name, options):
    assert contents(write(tmp_path / name, messages, **options)) == contents(bag)


def test_a_split_bag_without_metadata_is_read_in_order(bag, messages, tmp_path):
    (tmp_path / "all").mkdir()
    for number, part in ((9, messages[:100]), (10, messages[100:])):
        shutil.copy(
            next(write(tmp_path / str(number), part).glob("*.db3")), tmp_path / f"all/all_{number}.db3"
        )
    assert [x.time_s for x in Bag(tmp_path / "all").records()] == [x.time_s for x in Bag(bag).records()]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a", {}), ("a", {"storage": "MCAP"}), ("a.bag", {}), ("a.bag", {"compression": "BZ2"})],
)
def test_a_power_loss_keeps_what_was_written(bag, messages, tmp_path, caplog, name, options):
    path = write(tmp_path / name, messages, **options)
    if path.is_dir():
        (path / "metadata.yaml").unlink()
    file = next(path.iterdir()) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 9 // 10])
    saved = contents(path)
    assert len(saved) > len(messages) / 2 and set(saved) < set(contents(bag))
    assert "reading what is there" in caplog.text


def test_ambiguous_topics_are_named(messages, tmp_path):
    both = messages + [("rear", time_s, x) for name, time_s, x in messages if name == "radar"]
    path = write(tmp_path / "a", both)
    with pytest.raises(InputError, match="several radar topics: /usv/radar, /usv/rear"):
        Bag(path)
    assert Bag(path, {"radar": "/usv/rear"}).inputs["/usv/rear"] == "radar"


def test_memory_does_not_grow_with_the_bag(messages, tmp_path):
    peaks = []
    for laps in (2, 20):
        write_inputs(
            tmp_path / str(laps), ((x[0], x[1] + 2 * lap, x[2]) for lap in range(laps) for x in messages)
        )
        tracemalloc.start()
        assert sum(1 for _ in Bag(tmp_path / str(laps)).records()) == laps * len(messages)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2e6


def test_a_folder_and_its_bag_give_the_same_objects(folder, tmp_path, physfusion):
    assert "10" in physfusion("to-bag", folder, "--list")
    physfusion("to-bag", folder, "--out", tmp_path / "bag")
    assert "never overwritten" in physfusion("to-bag", folder, "--out", tmp_path / "bag", status=1)
    found = []
    for source in (folder, tmp_path / "bag"):
        physfusion("detect", source, "--out", tmp_path / "found.json", "--threshold", 0.5)
        found.append(json.loads((tmp_path / "found.json").read_text()))
    assert len(found[0]) == len(found[1]) > 10
    for a, b in zip(*found, strict=True):
        assert (int(a["image_id"]) + 1, a["class_name"]) == (b["image_id"], b["class_name"])
        assert [*a["bbox"], a["range_m"]] == pytest.approx([*b["bbox"], b["range_m"]], abs=1)
