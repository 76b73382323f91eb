from scheduler.tables import CLUSTER_LENGTH, NAME_LENGTH, Columns, Kind, all_of  # noqa: F401  # MOVED
