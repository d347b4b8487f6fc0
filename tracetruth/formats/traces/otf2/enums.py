"""OTF2's enumerations, and how ours map to them."""

from enum import IntEnum

import _otf2

from tracetruth.data.definitions import Paradigm, Role


class Model(IntEnum):
    """OTF2's paradigms."""

    UNKNOWN = 0
    USER = 1
    COMPILER = 2
    OPENMP = 3
    MPI = 4
    MEASUREMENT_SYSTEM = 6
    SAMPLING = 21
    NONE = 22


class GroupType(IntEnum):
    COMM_LOCATIONS = 4
    COMM_GROUP = 5
    COMM_SELF = 6


class LocationType(IntEnum):
    CPU_THREAD = 1
    ACCELERATOR_STREAM = 2
    METRIC = 3


UINT64, DOUBLE = 4, 10
ACCUMULATED_START, ABSOLUTE_POINT = 0, 17
BINARY, DECIMAL = 0, 1
MEASUREMENT_ON, MEASUREMENT_OFF = 1, 2
ROOT_IS_SELF = -2
GLOBAL_MEMBERS = 1

PARADIGM_OF: dict[int, Paradigm] = {
    **dict.fromkeys((Model.UNKNOWN, Model.USER, Model.COMPILER, Model.SAMPLING), Paradigm.USER),
    Model.OPENMP: Paradigm.OPENMP,
    Model.MPI: Paradigm.MPI,
}
MODEL_OF = {
    Paradigm.USER: Model.USER,
    Paradigm.OPENMP: Model.OPENMP,
    Paradigm.MPI: Model.MPI,
    Paradigm.OTHER: Model.MEASUREMENT_SYSTEM,
}
WRITTEN_AS = {
    Role.COLL_NEIGHBOR: Role.COLL_ALL2ALL,
    **dict.fromkeys((Role.DEVICE_LAUNCH, Role.DEVICE_COPY, Role.DEVICE_WAIT), Role.WRAPPER),
}
"""The roles that OTF2 lacks. A reader gets them back from the names."""
_STAND_INS = WRITTEN_AS | {Role.PROGRAM: Role.ARTIFICIAL}
NUMBER_OF_ROLE: dict[Role, int] = {
    role: getattr(_otf2.RegionRole, _STAND_INS.get(role, role).name).value for role in Role
}
_READ_AS = {
    "UNKNOWN": Role.FUNCTION,
    "CODE": Role.FUNCTION,
    "WORKSHARE": Role.LOOP,
    "ORDERED_SBLOCK": Role.CRITICAL_SBLOCK,
}
ROLE_OF = {number: role for role, number in NUMBER_OF_ROLE.items() if role not in _STAND_INS}
ROLE_OF |= {getattr(_otf2.RegionRole, name).value: role for name, role in _READ_AS.items()}
