"""The perception node."""

import traceback
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from physfusion_ros.errors import InputError
from physfusion_ros.intake.health import Finding, Level, findings
from physfusion_ros.intake.intake import CAMERA_LATE_S, Intake
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.ros import parameters
from physfusion_ros.ros.diagnostics import Diagnostics
from physfusion_ros.ros.inputs import Inputs, now_s
from physfusion_ros.ros.outputs import Outputs
from physfusion_ros.ros.subscriptions import topics_of_type

BEAT_S, FOLLOW_S = 0.05, 0.25
FAILURE_LASTS_S = 2.0


class PhysFusionNode(LifecycleNode):
    """Callbacks only take messages in. `work` does the rest, once all that has arrived has been taken."""

    def __init__(self) -> None:
        super().__init__("physfusion", automatically_declare_parameters_from_overrides=True)
        self.settings = parameters.declare(self)
        self.pipeline = Pipeline(self.settings)
        self.intake = Intake(self.settings, self.pipeline.config.image.width)
        self._outputs, self._diagnostics = Outputs(self), Diagnostics(self, now_s())
        self._outputs.announce(self.pipeline.class_names, self.settings.detection.threshold)
        self.inputs = Inputs(self, self.intake)
        self.create_service(Trigger, "~/reset", self._reset)
        self.add_on_set_parameters_callback(self._set_parameters)
        self._active, self._frames, self._failures, self._motion_source = False, 0, 0, "none"
        self._beat_s = self._followed_s = self._watched_s = self._failed_s = float("-inf")
        self._hints: dict[str, str] = {}
        self.get_logger().info(
            f"Running {self.pipeline.engine.session.name}; classes: {', '.join(self.pipeline.class_names)}."
        )
        if self.settings.autostart:
            self.trigger_configure()
            self.trigger_activate()

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        """Start afresh."""
        self.pipeline.reset()
        self._active = True
        return super().on_activate(state)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        """Publish nothing but a false heartbeat and diagnostics."""
        self._active = False
        return super().on_deactivate(state)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        """As for deactivation."""
        self._active = False
        return super().on_shutdown(state)

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.pipeline.reset()
        response.success = True
        return response

    def _set_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            self.settings = parameters.updated(self.settings, changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.pipeline.settings = self.intake.settings = self.intake.mounts.settings = self.settings
        self._outputs.announce(self.pipeline.class_names, self.settings.detection.threshold)
        return SetParametersResult(successful=True)

    def work(self) -> None:
        """Report if that is due, and process the newest frame that is ready."""
        now = now_s()
        if now - self._followed_s >= FOLLOW_S:
            self._followed_s = now
            self.inputs.follow()
            unheard = (name for name in ("camera", "radar") if not self.intake.vitals[name].received)
            self._hints = {
                name: f" (found: {', '.join(found)})"
                for name in unheard
                if (found := topics_of_type(self, name))
            }
        if now - self._beat_s >= BEAT_S:
            self._beat_s = now
            self._report(now)
        try:
            self._process(now)
        except Exception:  # one frame must not end the watch, nor leave half a step in the state
            if not self.context.ok():
                return
            self._failures, self._failed_s = self._failures + 1, now
            self.get_logger().error(
                f"A frame failed, and the state was reset:\n{traceback.format_exc()}",
                throttle_duration_sec=5.0,
            )
            self.pipeline.reset()

    def _process(self, now: float) -> None:
        paired = self.intake.take(now, newest=True)
        if paired is None or not self._active:
            return
        result = self.pipeline.step(paired.frame)
        self._frames, self._motion_source = self._frames + 1, result.view.motion.ego.source
        if result.obstacles.covered:
            self._watched_s = now_s()
        usable = {finding.name: finding.usable for finding in findings(self.intake, now, self._motion_source)}
        self._outputs.publish(result, paired, self.intake.mounts.base, usable, self.settings)

    def _report(self, now: float) -> None:
        found = [
            replace(x, message=x.message + self._hints.get(x.name, ""))
            for x in findings(self.intake, now, self._motion_source)
        ]
        patience_s = min(self.intake.vitals[name].patience_s for name in ("camera", "radar")) + CAMERA_LATE_S
        if not self._active:
            own = Finding("pipeline", Level.ERROR, "the node is not active; configure and activate it", False)
        elif now - self._failed_s < FAILURE_LASTS_S:
            own = Finding("pipeline", Level.ERROR, "a frame failed; the log has the cause", False)
        elif now - self._watched_s > patience_s:
            own = Finding(
                "pipeline",
                Level.ERROR,
                "no calibrated sensor is watching for obstacles; see the camera and the radar",
                False,
            )
        else:
            own = Finding("pipeline", Level.OK, self.pipeline.engine.session.name)
        self._diagnostics.beat(all(finding.level != Level.ERROR for finding in (*found, own)))
        values: dict[str, dict[str, object]] = {
            name: {
                "received": x.received,
                "dropped": x.dropped,
                "rate_hz": round(1 / x.period_s, 1) * (not x.silent(now)),
            }
            for name, x in self.intake.vitals.items()
        }
        values["motion"] = {
            "source": self._motion_source,
            "dropped": sum(self.intake.vitals[name].dropped for name in ("odometry", "imu", "gps")),
        }
        values["pipeline"] = {
            "frames": self._frames,
            "skipped": self.intake.skipped,
            "failed": self._failures,
        }
        values["pipeline"] |= {
            f"{stage}_ms": round(seconds * 1e3, 1)
            for stage, seconds in self.pipeline.stopwatch.seconds.items()
        }
        self._diagnostics.report([*found, own], values, now)
