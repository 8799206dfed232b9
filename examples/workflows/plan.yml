# Shows on each pull request what its queues would do to the work on the cluster, and fails if they evict any.
# mlconform is a git submodule at tools/mlconform. The kubeconfig's user need only be able to read.
name: Plan the queues
on:
  pull_request:
    paths: [clusters/production/**]
permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Write the kubeconfig
        env:
          KUBECONFIG_TEXT: ${{ secrets.READ_ONLY_KUBECONFIG }}
        run: umask 077 && printf '%s' "$KUBECONFIG_TEXT" > kubeconfig
      - uses: ./tools/mlconform
        env:
          KUBECONFIG: kubeconfig
        with:
          plan: clusters/production --context production
