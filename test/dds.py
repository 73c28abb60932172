"""The other end of the wire: publishes a boat's messages and collects what the node answers."""

import signal
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count

import pytest

rclpy = pytest.importorskip("rclpy", reason="there is no ROS 2; scripts/env provides one")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.qos import QoSProfile  # noqa: E402
from std_msgs.msg import Bool  # noqa: E402

from physfusion_ros.datasets.messages import typestore  # noqa: E402
from physfusion_ros.intake.fields import stamp_of  # noqa: E402
from physfusion_ros.ros.outputs import TYPES  # noqa: E402
from physfusion_ros.ros.subscriptions import LATCHED, message_class  # noqa: E402
from physfusion_ros.topics import topic_of  # noqa: E402

PATIENCE_S = 90  # the first start exports the network
NUMBERS = count()


def until(condition, doing=lambda: time.sleep(0.01)):
    """The condition's value, once it is true."""
    end_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < end_s, "waited in vain"
        doing()
    return value


class Program:
    def __init__(self, *command):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(list(map(str, command)), stdout=self._log, stderr=self._log)

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(20)
        finally:
            self.process.kill()


class Boat:
    """A namespace of its own. `heard` holds the messages of each topic that is listened to."""

    def __init__(self, node):
        self.node, self.namespace = node, node.get_namespace()
        self.heard, self.findings, self.programs, self._publishers = defaultdict(list), {}, [], {}
        self.listen("healthy", Bool)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._diagnosed, 10)

    def _diagnosed(self, message):
        prefix = f"{self.namespace[1:]}/physfusion: "
        self.findings |= {x.name.removeprefix(prefix): x for x in message.status if x.name.startswith(prefix)}

    def says(self, part, text, level=None):
        found = self.findings.get(part)
        return found is not None and text in found.message and level in (None, found.level[0])

    def run(self, *command):
        self.programs.append(Program(*command))
        return self.programs[-1]

    def start(self, program="physfusion_node", **parameters):
        options = [x for name, value in parameters.items() for x in ("-p", f"{name}:={value}")]
        return self.run(program, "--ros-args", "-r", f"__ns:={self.namespace}", *options)

    def listen(self, name, kind=None, qos=200, topic=None):
        self.node.create_subscription(
            kind or TYPES[name], topic or f"physfusion/{name}", self.heard[name].append, qos
        )

    def start_node(self, *outputs, **parameters):
        for name in outputs:
            self.listen(name)
        program = self.start(**parameters)
        until(lambda: self.heard["healthy"] or program.process.poll() is not None)
        assert program.process.poll() is None, program.log
        return program

    def advertise(self, messages, **qos):
        """Make the publishers that these messages need, and wait until they are followed."""
        kinds = {(name, message.__msgtype__) for name, _, message in messages}
        for name, kind in kinds - set(self._publishers):
            profile = LATCHED if name == "tf_static" else QoSProfile(depth=100, **qos)
            publisher = self.node.create_publisher(message_class(kind), topic_of(name, kind), profile)
            self._publishers[name, kind] = publisher
        until(lambda: all(self._publishers[key].get_subscription_count() for key in kinds))
        time.sleep(0.8)

    def withdraw(self):
        while self._publishers:
            self.node.destroy_publisher(self._publishers.popitem()[1])

    def send(self, name, message):
        kind = message.__msgtype__
        self._publishers[name, kind].publish(bytes(typestore().serialize_cdr(message, kind)))

    def answer(self, output, stamp_s):
        """The output for the frame with this stamp."""
        return until(lambda: [x for x in self.heard[output] if abs(stamp_of(x) - stamp_s) < 1e-4])[-1]

    def play(self, messages, without=()):
        """Send messages at their own pace."""
        start_s = time.monotonic() - messages[0][1]
        for name, time_s, message in messages:
            time.sleep(max(start_s + time_s - time.monotonic(), 0))
            if name not in without:
                self.send(name, message)

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(PATIENCE_S)
        future = client.call_async(kind.Request(**request))
        until(future.done)
        return future.result()


@contextmanager
def new_boat():
    context = rclpy.Context()
    context.init(args=[])
    node = rclpy.create_node("tester", namespace=f"boat{next(NUMBERS)}", context=context)
    executor, done, boat = SingleThreadedExecutor(context=context), threading.Event(), Boat(node)
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield boat
    finally:
        done.set()
        thread.join()
        for program in boat.programs:
            program.stop()
            print(program.log)
        node.destroy_node()
        context.shutdown()
