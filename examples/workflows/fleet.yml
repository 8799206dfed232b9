# Runs three clusters side by side every night, compares each with its earlier nights, and raises the alarm.
# mlconform is a git submodule at tools/mlconform. Each target names its context in `../kubeconfig`.
name: ML platform fleet
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency:
  group: mlconform
  cancel-in-progress: false

jobs:
  night:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      NIGHT: runs/${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Write the kubeconfig
        env:
          KUBECONFIG_TEXT: ${{ secrets.FLEET_KUBECONFIG }}
        run: umask 077 && printf '%s' "$KUBECONFIG_TEXT" > kubeconfig
      - uses: actions/cache/restore@v4
        with:
          path: runs/*/*/report.*
          key: mlconform-fleet-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mlconform-fleet-
      - uses: ./tools/mlconform
        with:
          target: |
            targets/asia.yaml
            targets/eu.yaml
            targets/us.yaml
          profile: cluster
          retry: 1
          out: ${{ env.NIGHT }}
          artifact: ""
      - name: Compare with earlier nights
        id: compare
        if: ${{ !cancelled() }}
        run: mlconform compare runs --html runs/index.html --markdown changes.md
      - name: Publish the changes
        if: ${{ !cancelled() }}
        run: cat changes.md >> "$GITHUB_STEP_SUMMARY"
      - name: Tell the chat
        if: ${{ !cancelled() && steps.compare.outcome == 'failure' }}
        env:
          WEBHOOK: ${{ secrets.CHAT_WEBHOOK }}
        run: jq --raw-input --slurp '{text:.}' changes.md | curl --fail --silent --show-error --json @- "$WEBHOOK"
      - name: Push the metrics
        if: ${{ !cancelled() && vars.PUSHGATEWAY != '' }}
        env:
          PUSHGATEWAY: ${{ vars.PUSHGATEWAY }}
        run: |
          for file in "$NIGHT"/*/metrics.prom; do
            name=$(basename "$(dirname "$file")")
            curl --fail --silent --show-error -X PUT --data-binary "@$file" "$PUSHGATEWAY/metrics/job/mlconform/instance/$name"
          done
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: runs/*/*/report.*
          key: mlconform-fleet-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: mlconform-fleet
          path: runs
