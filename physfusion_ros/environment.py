"""The environment variables that a ROS process needs before it starts."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

# Without these, glibc maps and unmaps memory for every image.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "268435456"}
LEAST_SHARED_BYTES = 2**29  # a container has an eighth of this by default
OWN_DDS_SETUP = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS_DISCOVERY_SERVER",
)


def private_domain() -> dict[str, str]:
    """DDS on this machine alone, in a domain that others are unlikely to use."""
    local = (
        {"ROS_LOCALHOST_ONLY": "1"}
        if os.environ.get("ROS_DISTRO") == "humble"
        else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
    )
    return local | {"ROS_DOMAIN_ID": str(30 + os.getpid() % 70)}


def for_large_images(given: Mapping[str, str]) -> dict[str, str]:
    """The allocator's settings, and a shared-memory profile, where `given` has none of its own."""
    from ament_index_python.packages import get_package_share_directory

    wanted, config = dict(ALLOCATOR), Path(get_package_share_directory("physfusion_ros")) / "config"
    own = any(given.get(name) for name in OWN_DDS_SETUP) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    if not own and shutil.disk_usage("/dev/shm").free > LEAST_SHARED_BYTES:
        # A profile's transports replace the usual ones, so it has to keep to loopback where they would.
        near = given.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
        local = given.get("ROS_LOCALHOST_ONLY") == "1" or (near and not given.get("ROS_STATIC_PEERS"))
        wanted[OWN_DDS_SETUP[0]] = str(config / ("fastdds_local.xml" if local else "fastdds.xml"))
    return {name: value for name, value in wanted.items() if not given.get(name)}
