from accounting.billing.operations import rename_group as rename_group  # MOVED
