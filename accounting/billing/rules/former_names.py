from accounting.billing.rules.naming import lines_of as lines_of  # MOVED
from accounting.billing.rules.naming import name_now as name_now  # MOVED
from accounting.billing.rules.naming import visible_lines as visible_lines  # MOVED
