# Prometheus rules for the metrics.prom that every run writes. docs/nightly.md shows how to get it there.
groups:
  - name: mlconform
    rules:
      - alert: MlconformCaseFailed
        expr: mlconform_case_verdict{verdict="fail"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.case }} fails on {{ $labels.target }}: {{ $labels.title }}"
      # This also covers a required case that skipped, which is no failure of a case.
      - alert: MlconformProfileFailed
        expr: mlconform_profile_verdict{verdict="failure"} == 1
        labels: {severity: warning}
        annotations:
          summary: "The profile {{ $labels.profile }} does not hold on {{ $labels.target }}"
      - alert: MlconformCouldNotJudge
        expr: mlconform_run_exit_code > 1
        labels: {severity: warning}
        annotations:
          summary: "The last run on {{ $labels.target }} could not judge, or did not finish"
      - alert: MlconformLeftSomethingBehind
        expr: mlconform_run_leftovers > 0
        labels: {severity: critical}
        annotations:
          summary: "A run left things on {{ $labels.target }}, which may bill. Run mlconform sweep"
      - alert: MlconformNoRunTonight
        expr: time() - mlconform_run_start_timestamp_seconds > 30 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} has had no run for 30 hours"
      - alert: MlconformNoMetrics
        expr: absent(mlconform_run_exit_code)
        for: 30h
        labels: {severity: warning}
        annotations:
          summary: No run's metrics reach Prometheus
      - alert: MlconformWaiverExpiresSoon
        expr: mlconform_waiver_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: info}
        annotations:
          summary: "The waiver for {{ $labels.case }} on {{ $labels.target }} ends within two weeks, or has ended"
