from accounting.imports.log import notice_interruptions  # noqa: F401  # MOVED
