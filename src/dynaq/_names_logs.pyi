from .offline.advice import Advice as Advice
from .offline.advice import fit as fit
from .offline.log import Log as Log
from .offline.reading import read_log as read_log
from .offline.recording import record as record
