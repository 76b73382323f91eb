# Tests of the alert rules, for `promtool test rules`. Each has one series that fires and one that does not.
rule_files: [../../../deploy/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'up{job="hpcreport", instance="down"}', values: 0x330}
      - {series: 'up{job="hpcreport", instance="restarted"}', values: 1 1 0 1x330}
      - {series: 'up{job="hpcreport", instance="new"}', values: 1x330}
      - {series: 'hpcreport_routine_age_seconds{job="hpcreport", instance="restarted", routine="backup"}', values: 0+300x330}
      - {series: 'hpcreport_routine_age_seconds{job="hpcreport", instance="restarted", routine="tick"}', values: 3600x330}
      - {series: 'hpcreport_routine_age_seconds{job="hpcreport", instance="stale", routine="backup"}', values: 90000x330}
      - {series: 'hpcreport_routine_age_seconds{job="hpcreport", instance="stale", routine="tick"}', values: 9000x330}
      - {series: 'hpcreport_source_lag_seconds{source="failing"}', values: 97200x330}
      - {series: 'hpcreport_source_lag_seconds{source="daily"}', values: 86700x330}
      - {series: 'hpcreport_import_lag_seconds{cluster="silent"}', values: 345600x330}
      - {series: 'hpcreport_import_lag_seconds{cluster="weekend"}', values: 216000x330}
      - {series: 'hpcreport_picture_age_seconds{filesystem="silent"}', values: 345600x330}
      - {series: 'hpcreport_picture_age_seconds{filesystem="daily"}', values: 86700x330}
      - {series: 'hpcreport_unfinished_imports{status="queued"}', values: 1x330}
      - {series: 'hpcreport_unfinished_imports{status="running"}', values: 1x330}
      - {series: 'hpcreport_rejected_lines{cluster="bad"}', values: 3x330}
      - {series: 'hpcreport_rejected_lines{cluster="clean"}', values: 0x330}
      - {series: hpcreport_rejected_storage_lines, values: 1x330}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, source, cluster, filesystem, status) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 27h
        exp_samples:
          - {value: 1, labels: '{alertname="HpcreportDown", instance="down"}'}
          - {value: 1, labels: '{alertname="HpcreportNoBackup", instance="new"}'}
          - {value: 1, labels: '{alertname="HpcreportNoBackup", instance="stale"}'}
          - {value: 1, labels: '{alertname="HpcreportNoBeat", instance="new"}'}
          - {value: 1, labels: '{alertname="HpcreportNoBeat", instance="stale"}'}
          - {value: 1, labels: '{alertname="HpcreportSourceBehind", source="failing"}'}
          - {value: 1, labels: '{alertname="HpcreportNoImports", cluster="silent"}'}
          - {value: 1, labels: '{alertname="HpcreportStorageBehind", filesystem="silent"}'}
          - {value: 1, labels: '{alertname="HpcreportImportsStuck", status="queued"}'}
          - {value: 1, labels: '{alertname="HpcreportRejectedLines", cluster="bad"}'}
          - {value: 1, labels: '{alertname="HpcreportRejectedLines"}'}
  - name: Nothing is scraped under the job's name.
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="HpcreportDown"}'}
