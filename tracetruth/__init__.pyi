from .analyzers.diagnosis import analyze as analyze
from .data.finding import Finding as Finding
from .data.profile import Profile as Profile
from .data.trace import Trace as Trace
from .data.truth import Truth as Truth
from .formats.registry import read as read
from .support.errors import InputError as InputError
