import accounting.backfill.admin.plans
import accounting.backfill.admin.snapshots  # noqa: F401
