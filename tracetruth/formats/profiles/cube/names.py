"""CUBE's words for paradigms, roles and units."""

from tracetruth.data.definitions import Paradigm, Role

PARADIGMS = {
    "user": Paradigm.USER,
    "compiler": Paradigm.USER,
    "sampling": Paradigm.USER,
    "mpi": Paradigm.MPI,
    "openmp": Paradigm.OPENMP,
    "omp": Paradigm.OPENMP,
}
PARADIGM_WORDS = {Paradigm.USER: "user", Paradigm.MPI: "mpi", Paradigm.OPENMP: "openmp", Paradigm.OTHER: "measurement"}

ROLE_WORDS = {role: role.value.replace("_", " ") for role in Role} | {
    Role.PROGRAM: "artificial",
    Role.COLL_ONE2ALL: "one2all",
    Role.COLL_ALL2ONE: "all2one",
    Role.COLL_ALL2ALL: "all2all",
    Role.COLL_OTHER: "other collective",
    Role.TASK_WAIT: "taskwait",
}
ROLES = {word: role for role, word in ROLE_WORDS.items() if role is not Role.PROGRAM}

SECONDS = "sec"
COUNTS = ("", "#", "occ")
