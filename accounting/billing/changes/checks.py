from accounting.billing.rules.checks import double_charges as double_charges  # MOVED
from accounting.billing.rules.checks import far_from_replaced as far_from_replaced  # MOVED
from accounting.billing.rules.checks import rate_class_warnings as rate_class_warnings  # MOVED
from accounting.billing.rules.checks import rate_warnings as rate_warnings  # MOVED
from accounting.billing.rules.checks import units_in_use as units_in_use  # MOVED
from accounting.billing.rules.checks import weightless_gpus as weightless_gpus  # MOVED
