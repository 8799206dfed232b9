# Runs the `cluster` profile in two shards, merges them, and compares the result with earlier nights.
# mlconform is a git submodule at tools/mlconform; the target's kubeconfig is `kubeconfig`, beside it.
name: ML platform nightly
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
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Write the kubeconfig
        env:
          KUBECONFIG_TEXT: ${{ secrets.STAGING_KUBECONFIG }}
        run: umask 077 && printf '%s' "$KUBECONFIG_TEXT" > kubeconfig
      - uses: ./tools/mlconform
        with:
          target: mlconform.yaml
          profile: cluster
          shard: ${{ matrix.shard }}/2
          artifact: shard-${{ matrix.shard }}

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    env:
      RUN: runs/${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: pipx install ./tools/mlconform
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: parts
      - uses: actions/cache/restore@v4
        with:
          path: runs/*/report.json
          key: mlconform-runs-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mlconform-runs-
      - name: Merge the shards
        run: find parts -name report.json -exec mlconform report --out "$RUN" {} +
      - name: Compare with earlier nights
        if: ${{ !cancelled() }}
        run: |
          cat "$RUN/summary.md" >> "$GITHUB_STEP_SUMMARY"
          runs=(runs/*/report.json)
          if [ "${#runs[@]}" -gt 1 ]; then mlconform compare runs; fi
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: runs/*/report.json
          key: mlconform-runs-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: mlconform-report
          path: ${{ env.RUN }}
