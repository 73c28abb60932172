"""physfusion view"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from threading import Thread

from tqdm import tqdm

from physfusion_ros.datasets.sources import open_source, read_ahead
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.files import check_output, replacing
from physfusion_ros.options import add_settings, add_topic, settings_from
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime.weights import weights_for

# Reading the pipe holds one of the viewer's threads, and on a small computer it would have no other.
VIEWER_OPTIONS = ("--threads=4", "--bind=127.0.0.1", "--port=0", "--hide-welcome-screen")
VIEWER_SETTINGS = {  # no usage reports, and no asking for a newer release
    "analytics.json": '{"analytics_enabled": false, "analytics_id": "", '
    '"config_file_path": "", "data_dir_path": ""}',
    "app.ron": '{"app": "(app_options: (check_for_updates_on_startup: false))"}',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("source", type=Path, help="a WaterScenes folder, a bag, a video or images")
    parser.add_argument("--save", type=Path, metavar="FILE.rrd", help="write a recording; open no window")
    parser.add_argument("--split", metavar="NAME", help="only the frames in the folder's NAME.txt")
    parser.add_argument("--threshold", type=float, help="the least score")
    add_topic(parser)
    add_settings(parser)


@contextmanager
def _window() -> Iterator[tuple[Path, Callable[[], bool]]]:
    """Yield a pipe to a new viewer and a test of whether it is closed; then wait until it is."""
    with tempfile.TemporaryDirectory() as home:  # in place of the user's own Rerun settings
        Path(home, "rerun").mkdir()
        for name, text in VIEWER_SETTINGS.items():
            Path(home, "rerun", name).write_text(text, encoding="utf-8")
        reading, writing = os.pipe()
        window = subprocess.Popen(
            [str(files("rerun_cli") / "rerun"), *VIEWER_OPTIONS, "-"],
            stdin=reading,
            env=os.environ | {"XDG_CONFIG_HOME": home, "XDG_DATA_HOME": home},
        )

        def drain() -> None:  # Rerun's writer can hang on a broken pipe
            window.wait()
            with os.fdopen(reading, "rb") as rest:
                rest.read()

        Thread(target=drain, daemon=True).start()
        with window, os.fdopen(writing, "wb"):
            try:
                yield Path(f"/dev/fd/{writing}"), lambda: window.returncode is not None
            except BaseException:
                window.kill()
                raise
    if window.returncode:
        raise InputError("Rerun's viewer failed; --save FILE.rrd writes a recording without it")


def run(arguments: argparse.Namespace) -> None:
    """Send every frame to a viewer or to a file."""
    path, save = arguments.source, arguments.save
    if save and (save.suffix != ".rrd" or save.is_dir()):
        raise InputError(f"--save must name a file that ends in .rrd, not {save}")
    if not (save or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("there is no display, so write a recording with --save FILE.rrd")
    # From 0.28, no part of Rerun reports usage where CI is set, unless it is forced to.
    os.environ.setdefault("CI", "1")
    os.environ.pop("FORCE_RERUN_ANALYTICS", None)
    try:
        import rerun as rr
    except ModuleNotFoundError:
        raise InputError("Rerun is not installed; add it with: pip install rerun-sdk") from None
    from physfusion_ros import viewer

    settings = settings_from(arguments, detection={"threshold": arguments.threshold})
    weights = weights_for(settings)
    source = open_source(path, settings, weights.about.config, arguments.split, dict(arguments.topic))
    if save:
        check_output(save, path, weights.path, arguments.params_file)
    labelled = any((path / "detection" / name).exists() for name in ("coco.json", "yolo", "xml"))
    dataset = WaterScenes(path) if labelled and (path / "image").is_dir() else None
    pipeline, stream = Pipeline(settings), rr.RecordingStream("physfusion")
    with ExitStack() as stack:
        if save:
            out, closed = stack.enter_context(replacing(save)), lambda: False
        else:
            out, closed = stack.enter_context(_window())
        stream.save(out)
        stack.callback(stream.disconnect)
        viewer.log_setting(stream, pipeline.class_names, source.rate_hz)
        bar = stack.enter_context(tqdm(total=source.count, unit="frame", disable=None))
        for number, (image_id, frame) in enumerate(read_ahead(source.frames)):
            name, result = str(image_id), pipeline.step(frame)
            if closed():
                break
            truth = (dataset.boxes(name, *result.view.size), dataset.class_names) if dataset else None
            stream.set_time("frame", sequence=number)
            stream.set_time("stamp", timestamp=frame.stamp_s)
            viewer.log_camera(stream, name, result, frame.picture, settings.camera.mask, truth)
            viewer.log_surroundings(stream, result)
            bar.update(image_id is not None)
    if save:
        print(f"Wrote {save}")
