"""Message classes for packages that the rclpy wheels lack, such as vision_msgs.

Our messages travel as CDR bytes (`publish(bytes)`, `raw=True`), so Fast DDS needs only a type's name, hash and
fields. This file builds the C structs that hold those. Their layouts are those of the wheels pinned in pyproject.toml.
"""

import ctypes
import os
from ctypes import POINTER, Structure, addressof, c_bool, c_char_p, c_size_t, c_uint8, c_uint32, c_void_p
from functools import cache
from importlib import import_module, metadata
from typing import Any, TypeVar

from keensight.core.errors import KeensightError
from keensight.io.ros.definitions import fields_of, hash_of

T = TypeVar("T")

_WHEEL = "ros-rclpy"
_WHEEL_VERSION = "7.1.6"
_FASTRTPS = "rosidl_typesupport_fastrtps_c"
_INTROSPECTION = "rosidl_typesupport_introspection_c"
_NESTED = 18
_PRIMITIVES = {"float32": 1, "float64": 2, "bool": 6, "uint8": 8, "int8": 9, "uint16": 10, "int16": 11}
_PRIMITIVES |= {"uint32": 12, "int32": 13, "uint64": 14, "int64": 15, "string": 16}

_alive: list[object] = []  # C holds these by address for as long as the process lives


class _Handle(Structure):
    """rosidl_message_type_support_t"""

    _fields_ = (
        ("identifier", c_char_p),
        *((name, c_void_p) for name in ("data", "get_handle", "get_hash", "get_description", "get_sources")),
    )


class _Callbacks(Structure):
    """message_type_support_callbacks_t"""

    _fields_ = (
        ("namespace", c_char_p),
        ("name", c_char_p),
        *((name, c_void_p) for name in ("serialize", "deserialize", "get_size", "get_max_size", "key")),
    )


class _Hash(Structure):
    """rosidl_type_hash_t"""

    _fields_ = (("version", c_uint8), ("value", c_uint8 * 32))


class _Description(Structure):
    """rosidl_runtime_c__type_description__TypeDescription: a name, then two sequences that stay empty."""

    _fields_ = (("name", c_char_p), ("size", c_size_t), ("capacity", c_size_t), ("sequences", c_size_t * 6))


class _Member(Structure):
    """rosidl_typesupport_introspection_c__MessageMember"""

    _fields_ = (
        ("name", c_char_p),
        ("type_id", c_uint8),
        ("string_bound", c_size_t),
        ("nested", c_void_p),
        ("is_key", c_bool),
        ("is_array", c_bool),
        ("array_size", c_size_t),
        ("is_bounded", c_bool),
        ("offset", c_uint32),
        ("default_and_accessors", c_void_p * 7),
    )


class _Members(Structure):
    """rosidl_typesupport_introspection_c__MessageMembers"""

    _fields_ = (
        ("namespace", c_char_p),
        ("name", c_char_p),
        ("count", c_uint32),
        ("size", c_size_t),
        ("has_key", c_bool),
        ("members", c_void_p),
        ("init_and_fini", c_void_p * 2),
    )


@cache
def message_class(msg_type: str) -> Any:
    """The installed class for a type such as vision_msgs/msg/Detection2DArray, or else one that carries only bytes."""
    package, _, name = msg_type.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except ImportError:
        if not runs_on_pinned_wheels():
            if "ROS_DISTRO" not in os.environ:
                raise KeensightError(
                    f"These rclpy wheels lack {package}, and only Jazzy's {_WHEEL_VERSION} can do without it. "
                    'Source an installed ROS 2, or in a new venv run: pip install ".[ros]"'
                ) from None
            apt_name = f"ros-{os.environ['ROS_DISTRO']}-{package.replace('_', '-')}"
            raise KeensightError(f"This ROS 2 lacks {package}. Run: sudo apt install {apt_name}") from None
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_void_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
    capsule = new_capsule(addressof(_fastrtps_handle(msg_type)), None, None)
    # rclpy checks that these exist, and calls none of them for raw messages.
    unused = ("_CREATE_ROS_MESSAGE", "_DESTROY_ROS_MESSAGE", "_CONVERT_FROM_PY", "_CONVERT_TO_PY")
    metaclass = type(f"Metaclass_{name}", (type,), {"_TYPE_SUPPORT": capsule} | dict.fromkeys(unused, NotImplemented))
    return metaclass(name, (), {"__module__": f"{package}.msg"})


def runs_on_pinned_wheels() -> bool:
    try:
        wheel = metadata.distribution(_WHEEL)
    except metadata.PackageNotFoundError:
        return False
    rclpy_file = str(import_module("rclpy").__file__)
    return wheel.version == _WHEEL_VERSION and rclpy_file == str(wheel.locate_file("rclpy/__init__.py"))


def _fastrtps_handle(msg_type: str) -> _Handle:
    package, _, name = msg_type.split("/")

    def unbounded(bounds: Any) -> int:
        bounds[0] = 0
        return 0

    max_size = _function(unbounded, c_size_t, POINTER(c_uint8))
    callbacks = _keep(_Callbacks(f"{package}::msg".encode(), name.encode(), get_max_size=max_size))
    digest = hash_of(msg_type)
    type_hash = _keep(_Hash(1, (c_uint8 * 32)(*digest)))
    description = _keep(_Description(msg_type.encode(), len(msg_type), len(msg_type) + 1))
    no_sources = _keep((c_size_t * 3)())
    handle = _keep(_Handle(_identifier(_FASTRTPS), addressof(callbacks)))
    handles = {_FASTRTPS.encode(): addressof(handle), _INTROSPECTION.encode(): _introspection_handle(msg_type)}
    handle.get_handle = _function(lambda _, wanted: handles.get(wanted), c_void_p, c_void_p, c_char_p)
    handle.get_hash = _function(lambda _: addressof(type_hash), c_void_p, c_void_p)
    handle.get_description = _function(lambda _: addressof(description), c_void_p, c_void_p)
    handle.get_sources = _function(lambda _: addressof(no_sources), c_void_p, c_void_p)
    return handle


@cache
def _introspection_handle(msg_type: str) -> int:
    fields = fields_of(msg_type)
    members = _keep((_Member * len(fields))())
    for member, (field_name, (form, details)) in zip(members, fields, strict=True):
        member.name = field_name.encode()
        if form.name in ("ARRAY", "SEQUENCE"):
            member.is_array = True
            (form, details), member.array_size = details
        if form.name == "NAME":
            member.type_id = _NESTED
            member.nested = _introspection_handle(details)
        else:
            member.type_id = _PRIMITIVES[details[0]]
    package, _, name = msg_type.split("/")
    table = _keep(_Members(f"{package}__msg".encode(), name.encode(), len(fields), members=addressof(members)))
    get_handle = ctypes.cast(ctypes.CDLL("librosidl_runtime_c.so").get_message_typesupport_handle_function, c_void_p)
    return addressof(_keep(_Handle(_identifier(_INTROSPECTION), addressof(table), get_handle)))


def _identifier(library: str) -> c_char_p:
    """The library's own string, since ROS compares these by address."""
    return c_char_p.in_dll(ctypes.CDLL(f"lib{library}.so"), f"{library}__identifier")


def _function(body: Any, result: Any, *arguments: Any) -> c_void_p:
    return ctypes.cast(_keep(ctypes.CFUNCTYPE(result, *arguments)(body)), c_void_p)


def _keep(value: T) -> T:
    _alive.append(value)
    return value
