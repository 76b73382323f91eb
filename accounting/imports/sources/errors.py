from accounting.imports.sources.output import Failed as Failed  # MOVED
from accounting.imports.sources.output import NotAllowed as NotAllowed  # MOVED
