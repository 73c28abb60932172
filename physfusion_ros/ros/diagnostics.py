"""Findings on /diagnostics and in the log, and the heartbeat."""

from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Bool

from physfusion_ros.intake.health import Finding, Level

EVERY_S = 1.0
QUIET_START_S = 2.0  # for discovery, before silence is worth a line in the log


class Diagnostics:
    """Publishes once a second and on every change of level."""

    def __init__(self, node: Node, now_s: float) -> None:
        self._node, self._started_s, self._published_s = node, now_s, float("-inf")
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._heartbeat = node.create_publisher(Bool, "physfusion/healthy", 10)
        self._levels: list[Level] = []
        self._logged: dict[str, tuple[Level, str, float]] = {}

    def beat(self, healthy: bool) -> None:
        """Publish the heartbeat."""
        self._heartbeat.publish(Bool(data=healthy))

    def report(
        self, findings: Sequence[Finding], values: Mapping[str, Mapping[str, object]], now_s: float
    ) -> None:
        """Publish the findings, each with the values under its name."""
        levels = [finding.level for finding in findings]
        if levels == self._levels and now_s - self._published_s < EVERY_S:
            return
        self._levels, self._published_s, message = levels, now_s, DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        for finding in findings:
            pairs = [
                KeyValue(key=key, value=str(value)) for key, value in values.get(finding.name, {}).items()
            ]
            name = f"{self._node.get_fully_qualified_name().lstrip('/')}: {finding.name}"
            message.status.append(
                DiagnosticStatus(
                    level=bytes([finding.level]),
                    name=name,
                    message=finding.message,
                    hardware_id=finding.name,
                    values=pairs,
                )
            )
            self._log(finding, now_s)
        self._diagnostics.publish(message)

    def _log(self, finding: Finding, now_s: float) -> None:
        level, said, said_s = self._logged.get(finding.name, (Level.OK, "", self._started_s))
        changed = finding.level != level or (finding.level != Level.OK and finding.message != said)
        if changed and now_s - said_s >= QUIET_START_S:
            self._logged[finding.name], logger = (
                (finding.level, finding.message, now_s),
                self._node.get_logger(),
            )
            if finding.level == Level.ERROR:  # rclpy wants each severity on a line of its own
                logger.error(f"{finding.name}: {finding.message}")
            elif finding.level == Level.WARN:
                logger.warning(f"{finding.name}: {finding.message}")
            else:
                logger.info(f"{finding.name}: {finding.message}")
