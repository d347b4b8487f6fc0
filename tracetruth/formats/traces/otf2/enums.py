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
ROLE_OF: dict[int, Role] = {getattr(_otf2.RegionRole, role.name).value: role for role in Role if role != Role.PROGRAM}
NUMBER_OF_ROLE = {role: number for number, role in ROLE_OF.items()}
NUMBER_OF_ROLE[Role.PROGRAM] = NUMBER_OF_ROLE[Role.ARTIFICIAL]
