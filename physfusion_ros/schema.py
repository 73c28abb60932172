"""The base of every group of settings: typed, bounded, frozen and strict about names."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from physfusion_ros.errors import InputError


class Group(BaseModel):
    """Settings that belong together."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


G = TypeVar("G", bound=Group)


def leaves(group: type[Group], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting under `group`, by dotted name."""
    for name, field in group.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Group):
            yield from leaves(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def bounds(field: FieldInfo) -> tuple[float, float] | None:
    """A number's least and greatest value, if it has both."""
    limits = {
        name: getattr(rule, name)
        for rule in field.metadata
        for name in ("ge", "gt", "le")
        if hasattr(rule, name)
    }
    return (limits.get("ge", limits.get("gt", 0)), limits["le"]) if "le" in limits else None


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def parse(group: type[G], values: Mapping[str, Any]) -> G:
    """Check nested or dotted `values` and build the group from them."""
    known = [name for name, _ in leaves(group)]
    nested: dict[str, Any] = {}
    for name, value in flatten(values).items():
        if name not in known:
            nearest = get_close_matches(name, known, n=1, cutoff=0.0)[0]
            raise InputError(f"unknown setting '{name}'; the nearest is '{nearest}'")
        *parents, leaf = name.split(".")
        branch = nested
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[leaf] = value
    try:
        return group.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        got = "" if isinstance(first["input"], dict) else f" (got {first['input']!r})"
        raise InputError(f"bad setting '{where}': {first['msg']}{got}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        values = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold 'name: value' lines")
    return values or {}


def changed(group: G, values: Mapping[str, Any]) -> G:
    """The group with some values, given by dotted name, replaced and checked."""
    return parse(type(group), flatten(group.model_dump()) | dict(values))
