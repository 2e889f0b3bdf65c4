# Prometheus rules, for a scrape job called `stablehand` on the board's listener.
# Check a change with: promtool test rules ops/alerts.test.yml
groups:
  - name: stablehand
    rules:
      - alert: StablehandDown
        expr: up{job="stablehand"} == 0 or absent(up{job="stablehand"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Stablehand does not answer. Requests wait until it is back.

      - alert: StablehandNeedsOperator
        expr: stablehand_alerts > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Stablehand has raised an alert. `stablehand doctor` shows it.

      - alert: StablehandSweepStalled
        expr: time() - stablehand_last_sweep_timestamp_seconds > 2 * 3600
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.repository }} has not been swept for two hours. Run `stablehand doctor`."

      - alert: StablehandBehind
        expr: stablehand_oldest_due_task_seconds > 1800
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A task has been due for half an hour. Look for a slow one in the log.

      - alert: StablehandRefusesWebhooks
        expr: >
          sum by (instance) (increase(stablehand_deliveries_total{outcome!="stored"}[30m])) > 5
          unless sum by (instance) (increase(stablehand_deliveries_total{outcome="stored"}[30m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Every webhook is being refused. Check the webhook secret and the disk.

      - alert: StablehandGitHubFailing
        expr: >
          sum by (instance) (rate(stablehand_github_calls_total{status=~"5..|401|429|none"}[30m]))
          / sum by (instance) (rate(stablehand_github_calls_total[30m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over a quarter of the calls to GitHub fail. Check its status, and the App's key.

      - alert: StablehandRunnersOut
        expr: stablehand_runners{state=~"faulty|quarantined"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Runners are {{ $labels.state }}. The board's fleet page says which, and why."

      - alert: StablehandGateSlow
        expr: stablehand_oldest_backport_seconds{phase="testing"} > 12 * 3600
        labels: { severity: warning }
        annotations:
          summary: "A backport of {{ $labels.repository }} has been testing for 12 hours."

      - alert: StablehandBranchRed
        expr: stablehand_branch_red == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The tip of {{ $labels.branch }} in {{ $labels.repository }} fails its tests."
