"""physfusion_watchdog: holds the boat while the heartbeat is false or absent.

It is a process of its own, and shares no state with the node that it watches.
"""

import time
from typing import Any

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool

from physfusion_ros.errors import InputError
from physfusion_ros.ros.running import run

CHECK_S, ASK_AGAIN_S = 0.05, 1.0
MODES = ("cmd_vel", "cmd_vel_stamped", "mavros")
LEFT_ALONE = ("HOLD", "MANUAL", "ACRO", "STEERING")  # stopped already, or steered by a person


class Watchdog(Node):
    """Gates cmd_vel_in to cmd_vel, or asks MAVROS for HOLD."""

    def __init__(self) -> None:
        super().__init__("physfusion_watchdog")
        limits = [FloatingPointRange(from_value=0.1, to_value=10.0)]
        try:
            mode = self.declare_parameter(
                "mode",
                MODES[0],
                ParameterDescriptor(description=f"One of {', '.join(MODES)}.", read_only=True),
            ).value
            self._timeout_s = self.declare_parameter(
                "timeout_s",
                0.5,
                ParameterDescriptor(
                    description="Longest silence of the heartbeat, s.",
                    floating_point_range=limits,
                    read_only=True,
                ),
            ).value
        except ParameterException as error:
            raise InputError(str(error)) from None
        if mode not in MODES:
            raise InputError(f"mode is '{mode}'; it must be one of {', '.join(MODES)}")
        self._healthy_s = self._asked_s = float("-inf")
        self._held, self._flight_mode = False, ""
        self.create_subscription(Bool, "physfusion/healthy", self._beat, qos_profile_sensor_data)
        if mode == "mavros":
            self._connect_mavros()
        else:
            self._command = Twist if mode == "cmd_vel" else TwistStamped
            self._out = self.create_publisher(self._command, "cmd_vel", 10)
            self.create_subscription(self._command, "cmd_vel_in", self._pass_on, qos_profile_sensor_data)
        self._hold = self._ask_for_hold if mode == "mavros" else self._send_zero
        self.create_timer(CHECK_S, self._check, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _connect_mavros(self) -> None:
        try:
            from mavros_msgs.msg import State
            from mavros_msgs.srv import SetMode
        except ImportError:
            raise InputError("mode mavros needs the mavros_msgs package") from None
        self._request, self._client = (
            SetMode.Request(custom_mode="HOLD"),
            self.create_client(SetMode, "mavros/set_mode"),
        )
        self.create_subscription(State, "mavros/state", self._note_mode, qos_profile_sensor_data)

    def _note_mode(self, state: Any) -> None:
        self._flight_mode = state.mode

    @property
    def _must_hold(self) -> bool:
        return bool(time.monotonic() - self._healthy_s > self._timeout_s)

    def _beat(self, message: Bool) -> None:
        self._healthy_s = time.monotonic() if message.data else float("-inf")

    def _pass_on(self, command: Any) -> None:
        if not self._must_hold:
            self._out.publish(command)

    def _send_zero(self) -> None:
        zero = self._command()
        if isinstance(zero, TwistStamped):
            zero.header.stamp = self.get_clock().now().to_msg()
        self._out.publish(zero)

    def _ask_for_hold(self) -> None:
        if self._flight_mode not in LEFT_ALONE and time.monotonic() - self._asked_s >= ASK_AGAIN_S:
            if self._client.service_is_ready():
                self._asked_s = time.monotonic()
                self._client.call_async(self._request)
            else:
                self.get_logger().error(
                    f"Cannot hold the boat: nothing serves {self._client.srv_name}.",
                    throttle_duration_sec=5.0,
                )

    def _check(self) -> None:
        if self._must_hold != self._held:
            self._held = not self._held
            self.get_logger().warning(
                "Perception is not healthy: holding the boat."
                if self._held
                else "Perception is healthy again."
            )
        if self._held:
            self._hold()


def main() -> int:
    """Run the watchdog."""
    return run("physfusion_watchdog", lambda: rclpy.spin(Watchdog()))
