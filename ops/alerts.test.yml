rule_files: [alerts.yml]

tests:
  - name: A healthy daemon raises nothing, though strangers knock at its webhook
    interval: 1m
    input_series:
      - { series: 'up{job="stablehand"}', values: 1x200 }
      - { series: "stablehand_alerts", values: 0x200 }
      - { series: "stablehand_last_sweep_timestamp_seconds", values: 0+60x200 }
      - { series: "stablehand_oldest_due_task_seconds", values: 2x200 }
      - { series: 'stablehand_deliveries_total{outcome="stored"}', values: 0+1x200 }
      - { series: 'stablehand_deliveries_total{outcome="unsigned"}', values: 0+9x200 }
      - { series: 'stablehand_github_calls_total{status="200"}', values: 0+9x200 }
      - { series: 'stablehand_github_calls_total{status="502"}', values: 0+1x200 }
      - { series: 'stablehand_runners{state="ready"}', values: 4x200 }
      - { series: 'stablehand_oldest_backport_seconds{phase="conflict"}', values: 99999x200 }
      - { series: "stablehand_branch_red", values: 0x200 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 3h, exp_samples: [] }

  - name: Each of the nine rules can fire
    interval: 1m
    input_series:
      - { series: "stablehand_alerts", values: 1x200 }
      - { series: "stablehand_last_sweep_timestamp_seconds", values: 0x200 }
      - { series: "stablehand_oldest_due_task_seconds", values: 0+60x200 }
      - { series: 'stablehand_deliveries_total{outcome="unsigned"}', values: 0+1x200 }
      - { series: 'stablehand_github_calls_total{status="none"}', values: 0+1x200 }
      - { series: 'stablehand_runners{state="quarantined"}', values: 1x200 }
      - { series: 'stablehand_oldest_backport_seconds{phase="testing"}', values: 99999x200 }
      - { series: "stablehand_branch_red", values: 1x200 }
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 3h
        exp_samples: [{ value: 9 }]
