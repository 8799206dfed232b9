# Blocks a change to the platform unless the `smoke` profile holds.
# mlconform is a git submodule at tools/mlconform; the target's kubeconfig is `kubeconfig`, beside it.
name: ML platform gate
on:
  pull_request:
permissions:
  contents: read
# Runs wait for each other: a cancelled one has only seconds to clean up.
concurrency:
  group: mlconform
  cancel-in-progress: false

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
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
          profile: smoke
