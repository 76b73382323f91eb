# Prometheus alert rules for the scrape job "hpcreport" of docs/operators/production.md.
groups:
  - name: hpcreport
    rules:
      - alert: HpcreportDown
        expr: up{job="hpcreport"} == 0 or absent(up{job="hpcreport"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: hpcreport gives no metrics. The site or its database is down, or the token has expired.

      # The slowest usual source runs once a day.
      - alert: HpcreportSourceBehind
        expr: hpcreport_source_lag_seconds > 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The source {{ $labels.source }} has not reported for over 26 hours.

      - alert: HpcreportNoImports
        expr: hpcreport_import_lag_seconds > 3 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No runs of {{ $labels.cluster }} have been loaded for over 3 days.

      - alert: HpcreportStorageBehind
        expr: hpcreport_picture_age_seconds > 3 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The latest picture of {{ $labels.filesystem }} is over 3 days old.

      - alert: HpcreportImportsStuck
        expr: hpcreport_unfinished_imports{status=~"queued|interrupted"} > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Imports have been {{ $labels.status }} for 2 hours. See the worker and the import log.

      - alert: HpcreportRejectedLines
        expr: hpcreport_rejected_lines > 0 or hpcreport_rejected_storage_lines > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Rejected lines of {{ or $labels.cluster "storage reports" }} have waited a day for review.
