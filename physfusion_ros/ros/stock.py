"""The jobs of ROS's stock packages. Each is imported only when its job comes up."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.time import Time

from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import stamp_of, vector
from physfusion_ros.intake.pictures import ENCODINGS, read_image
from physfusion_ros.sensing.frame import Picture
from physfusion_ros.sensing.geometry import Array, rigid
from physfusion_ros.sensing.images import check_size

STRICT_INPUTS = ("odometry", "radar", "camera")
STRICT_QUEUE = 30


def read_any_image(message: Any, width: int | None) -> Picture:
    """An image in an everyday encoding, or in any other that cv_bridge knows."""
    if getattr(message, "encoding", "rgb8").lower() in ENCODINGS:
        return read_image(message, width)
    check_size(message.width, message.height)
    try:
        from cv_bridge import CvBridge

        return Picture.whole(CvBridge().imgmsg_to_cv2(message, "rgb8"))
    except Exception as error:  # a build for another NumPy fails in several ways
        raise InputError(
            f"the image's encoding '{message.encoding[:40]}' needs cv_bridge, which failed ({error}); "
            f"publish one of {', '.join(ENCODINGS)}"
        ) from None


class StrictSync:
    """Passes on image, cloud and odometry only in matching sets."""

    def __init__(self, slop_s: float, deliver: Callable[[str, Any], None]) -> None:
        try:
            import message_filters
        except ImportError:
            raise InputError("sync.mode strict needs the message_filters package") from None
        self._filters = {name: message_filters.SimpleFilter() for name in STRICT_INPUTS}
        self._synchroniser = message_filters.ApproximateTimeSynchronizer(
            list(self._filters.values()), STRICT_QUEUE, slop_s
        )
        self._synchroniser.registerCallback(self._pass_on)
        self._deliver = deliver
        self._last_s: dict[str, float] = {}

    def _pass_on(self, *matched: Any) -> None:
        for name, message in zip(STRICT_INPUTS, matched, strict=True):
            self._deliver(name, message)

    def add(self, name: str, message: Any) -> None:
        """Offer a message."""
        # After a bag loops, the old stamps would fill the queues for good.
        if stamp_of(message) < self._last_s.get(name, 0) - 1:
            self._last_s.clear()
            for queue in self._synchroniser.queues:
                queue.clear()
        self._last_s[name] = stamp_of(message)
        self._filters[name].signalMessage(message)


class MovingFrames:
    """Looks up on /tf the mounts that /tf_static does not give, such as a camera on a gimbal."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._buffer: Any = None
        self._tried = False

    def __call__(self, target: str, source: str) -> Array | None:
        """The latest target_from_source."""
        if not self._tried and self._node.count_publishers("/tf"):
            self._tried = True
            try:
                import tf2_ros
                import tf_transformations
            except (ImportError, AttributeError) as error:
                self._node.get_logger().warning(
                    f"Mounts on /tf are not read without tf2_ros and tf_transformations ({error})."
                )
                return None
            self._buffer, self._matrix = tf2_ros.Buffer(), tf_transformations.quaternion_matrix
            self._listener = tf2_ros.TransformListener(self._buffer, self._node)
        if self._buffer is None or not self._buffer.can_transform(target, source, Time()):
            return None
        found = self._buffer.lookup_transform(target, source, Time()).transform
        turn = found.rotation
        return rigid(self._matrix([turn.x, turn.y, turn.z, turn.w])[:3, :3], vector(found.translation))
