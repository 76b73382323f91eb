from scheduler.collecting import Collector, Program

_QHOST = Program("qhost", lambda question: ["-xml"], inherits=("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT"))

COLLECTORS = (Collector("qhost", "Grid Engine: hosts (qhost)", _QHOST, minutes=60),)
