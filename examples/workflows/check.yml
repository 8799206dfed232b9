# Fails a pull request whose queues would leave a job waiting for ever.
# mlconform is a git submodule at tools/mlconform.
name: Check the queues
on:
  pull_request:
    paths: [clusters/production/**]
  # A pull request can read the caches of main, and not those of another pull request.
  push:
    branches: [main]
  # GitHub drops a cache that nobody has read for a week.
  schedule:
    - cron: "17 4 * * 1,4"
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: ./tools/mlconform
        with:
          check: clusters/production
