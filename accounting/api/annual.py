from accounting.api.usage import AnnualReportView  # noqa: F401  # MOVED
