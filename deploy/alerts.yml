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

      # A routine that has never run has no series.
      - alert: HpcreportNoBackup
        expr: >
          hpcreport_routine_age_seconds{routine="backup"} > 86400
          or (up{job="hpcreport"} == 1 unless on (job, instance) hpcreport_routine_age_seconds{routine="backup"})
        for: 26h
        labels: {severity: warning}
        annotations:
          summary: There has been no backup for two nights, or none at all. See journalctl -u hpcreport-backup.

      - alert: HpcreportNoBeat
        expr: >
          hpcreport_routine_age_seconds{routine="tick"} > 2 * 3600
          or (up{job="hpcreport"} == 1 unless on (job, instance) hpcreport_routine_age_seconds{routine="tick"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The work that is due by the clock is not being done. See beat and the worker.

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
