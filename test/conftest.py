import os
from pathlib import Path

import pytest
from scenes import harbour, write_folder

from physfusion_ros.cli.main import main
from physfusion_ros.datasets.bag_writer import write_inputs
from physfusion_ros.environment import private_domain
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.settings import Settings
from physfusion_ros.simulation.recording import record

# DDS stays on this machine, in a domain of its own; a wrong type in a message field raises.
os.environ.update(private_domain(), ROS_PYTHON_CHECK_FIELDS="1")


@pytest.fixture(scope="session")
def real_data():
    path = Path(os.environ.get("PHYSFUSION_DATA", ""))
    if not (path / "waterscenes").is_dir():
        pytest.skip("PHYSFUSION_DATA does not name a folder with waterscenes/ in it")
    return path


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A small simulated dataset. Copy it before changing it."""
    return write_folder(tmp_path_factory.mktemp("data") / "simulated")


@pytest.fixture(scope="session")
def messages():
    """Two seconds in the harbour scene."""
    return list(record(harbour(), 2.0))


@pytest.fixture(scope="session")
def bag(tmp_path_factory, messages):
    path = tmp_path_factory.mktemp("bags") / "harbour"
    write_inputs(path, messages)
    return path


@pytest.fixture(scope="session")
def _shipped():
    return Pipeline()


@pytest.fixture
def pipeline(_shipped):
    _shipped.settings = Settings()
    _shipped.reset()
    return _shipped


@pytest.fixture
def physfusion(capsys):
    """Runs the command line, checks its exit status, and returns all that it printed."""

    def run(*arguments, status=0):
        returned = main(list(map(str, arguments)))
        text = "".join(capsys.readouterr())
        assert returned == status, text
        return text

    return run


@pytest.fixture
def boat():
    from dds import new_boat

    with new_boat() as made:
        yield made
