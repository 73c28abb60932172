"""The settings as ROS parameters."""

from collections.abc import Sequence
from typing import Any, get_args

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from physfusion_ros.errors import InputError
from physfusion_ros.schema import bounds, changed, flatten, leaves, parse
from physfusion_ros.settings import LIVE, Settings

ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def _descriptor(name: str, field: FieldInfo) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(name=name, description=field.description or "")
    if limits := bounds(field):
        if field.annotation is int:
            descriptor.integer_range = [
                IntegerRange(from_value=int(limits[0]), to_value=int(limits[1]), step=1)
            ]
        else:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(limits[0]), to_value=float(limits[1]))
            ]
    elif choices := [choice for choice in get_args(field.annotation) if isinstance(choice, str)]:
        descriptor.additional_constraints = f"one of {', '.join(choices)}"
    return descriptor


def declare(node: Node) -> Settings:
    """Check the node's overrides, which it must have declared automatically, and declare every setting."""
    names = [name for name in node.get_parameters_by_prefix("") if not name.startswith(ROS_OWN)]
    given = {name: node.get_parameter(name).value for name in names}
    settings = parse(Settings, {name: () if value is None else value for name, value in given.items()})
    values = flatten(settings.model_dump(mode="json"))
    for name, field in leaves(Settings):
        if name in given:
            node.undeclare_parameter(name)
        descriptor = _descriptor(name, field)
        if values[name] == []:  # whose type cannot be told from its value
            node.declare_parameter(name, Parameter.Type.DOUBLE_ARRAY, descriptor, ignore_override=True)
            node.set_parameters([Parameter(name, Parameter.Type.DOUBLE_ARRAY, [])])
        else:
            descriptor.read_only = not name.startswith(LIVE)
            node.declare_parameter(name, values[name], descriptor, ignore_override=True)
    return settings


def updated(settings: Settings, parameters: Sequence[Parameter]) -> Settings:
    """The settings with these parameters, if they are valid."""
    values: dict[str, Any] = {x.name: x.value for x in parameters if not x.name.startswith(ROS_OWN)}
    if fixed := [name for name in values if not name.startswith(LIVE)]:
        raise InputError(f"{fixed[0]} can only be set at start")
    return changed(settings, {name: list(x) if hasattr(x, "typecode") else x for name, x in values.items()})
