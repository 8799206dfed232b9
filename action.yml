name: mlconform
description: Runs mlconform's cases against an ML platform and publishes the report.
branding:
  icon: check-circle
  color: blue

inputs:
  target:
    description: The target file, or `lab`, whose nodes take root or sudo. Several, one a line, are a fleet. Give this or `check`. With `plan`, it names the cluster to read.
    default: ""
  check:
    description: The arguments of `mlconform check`, separated by spaces, to judge manifests in the place of a run.
    default: ""
  plan:
    description: The arguments of `mlconform plan`, separated by spaces, to show what manifests would do to a cluster's work in the place of a run.
    default: ""
  static:
    description: With `true`, `check` runs its rules alone, and builds nothing.
    default: "false"
  cases:
    description: Ids, ranges or areas, separated by spaces. Without these or a profile, every case that the target opts in to runs.
    default: ""
  profile:
    description: The profile to run and judge.
    default: ""
  strict:
    description: With `true`, a skip, a waived failure or a check left out fails the job.
    default: "false"
  retry:
    description: How many times to run again what failed or could not be judged.
    default: "0"
  shard:
    description: K/N, to run one part of the cases.
    default: ""
  workers:
    description: How many cases run at once.
    default: auto
  out:
    description: The folder for the report.
    default: mlconform-report
  artifact:
    description: The name under which the report is uploaded. Empty for no upload.
    default: mlconform-report
  cache-lab:
    description: With `true`, the lab's downloads and builds are kept between jobs. `check` and `plan` always keep their own.
    default: "false"
  python-version:
    description: The Python that runs the harness. The job's own is left as it is.
    default: "3.11"

outputs:
  report:
    description: The folder that holds report.json and its views.
    value: ${{ inputs.out }}

# Inputs reach the shell as variables only, so that no input can become a command.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install mlconform
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/mlconform"
        # Outside /opt/hostedtoolcache, as on a self-hosted runner or in a container, this Python cannot find libpython.
        libraries="$(dirname "$(dirname "$PYTHON")")/lib"
        export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$venv"
        "$venv/bin/pip" install --quiet --requirement "$GITHUB_ACTION_PATH/requirements.lock"
        "$venv/bin/pip" install --quiet --no-deps "$GITHUB_ACTION_PATH"
        mkdir -p "$venv/command"
        # The command sets it for itself, so that later steps can use it and the job's own Python is left alone.
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec %q "$@"\n' \
          "$libraries" "$venv/bin/mlconform" > "$venv/command/mlconform"
        chmod +x "$venv/command/mlconform"
        echo "$venv/command" >> "$GITHUB_PATH"

    - id: lab
      name: Find the lab's cache
      if: inputs.cache-lab == 'true' || inputs.plan != '' || (inputs.check != '' && inputs.static != 'true')
      shell: bash
      run: echo "folder=${MLCONFORM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mlconform}" >> "$GITHUB_OUTPUT"

    # No key is just this prefix, so the newest build is taken, whichever job saved it.
    - id: restored
      name: Restore the lab's build
      if: steps.lab.outputs.folder != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.lab.outputs.folder }}
        key: mlconform-lab-${{ runner.os }}-${{ runner.arch }}-
        restore-keys: mlconform-lab-${{ runner.os }}-${{ runner.arch }}-

    - id: check
      name: Check the manifests
      if: inputs.check != ''
      shell: bash
      env:
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_STATIC: ${{ inputs.static }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        if [ -n "$INPUT_PLAN" ]; then
          echo "::error::Give the input check or the input plan. Each takes a step of its own, with its own out."
          exit 2
        fi
        if [ -n "$INPUT_TARGET" ]; then
          echo "::error::Give the input target or the input check. With both, no case would run."
          exit 2
        fi
        read -r -a words <<< "${INPUT_CHECK//$'\n'/ }"
        if [ "$INPUT_STATIC" = true ]; then words+=(--static); fi
        exec mlconform check --out "$INPUT_OUT" "${words[@]}"

    - id: plan
      name: Plan the change
      if: inputs.plan != ''
      shell: bash
      env:
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        read -r -a words <<< "${INPUT_PLAN//$'\n'/ }"
        if [ -n "$INPUT_TARGET" ]; then words+=(--target "${INPUT_TARGET%$'\n'}"); fi
        exec mlconform plan --out "$INPUT_OUT" "${words[@]}"

    - id: run
      name: Run the cases
      if: inputs.check == '' && inputs.plan == ''
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_CASES: ${{ inputs.cases }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_RETRY: ${{ inputs.retry }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_WORKERS: ${{ inputs.workers }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        options=(--workers "$INPUT_WORKERS" --retry "$INPUT_RETRY" --out "$INPUT_OUT")
        # An empty input is passed on, and refused, so that a gate never falls back to another target.
        while IFS= read -r target; do options+=(--target "$target"); done <<< "${INPUT_TARGET%$'\n'}"
        if [ -n "$INPUT_PROFILE" ]; then options+=(--profile "$INPUT_PROFILE"); fi
        if [ -n "$INPUT_SHARD" ]; then options+=(--shard "$INPUT_SHARD"); fi
        case "$INPUT_STRICT" in
          true) options+=(--strict) ;;
          false) ;;
          *) echo "::error::The input strict must be true or false."; exit 2 ;;
        esac
        read -r -a ids <<< "${INPUT_CASES//$'\n'/ }"
        # exec, so that a cancelled job's signal reaches the harness and it cleans up.
        exec bash "$GITHUB_ACTION_PATH/scripts/with_nodes.sh" "$INPUT_TARGET" "$INPUT_OUT" \
          mlconform run "${options[@]}" -- "${ids[@]}"

    - id: sweep
      name: Remove what a cancelled run left
      if: cancelled() && inputs.check == '' && inputs.plan == ''
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        code=0
        while IFS= read -r target; do
          bash "$GITHUB_ACTION_PATH/scripts/with_nodes.sh" "$target" "$INPUT_OUT" \
            mlconform sweep --target "$target" --yes < /dev/null || code=$?
        done <<< "${INPUT_TARGET%$'\n'}"
        exit "$code"

    # A failed case must not cost the next job the build.
    - id: built
      name: Name the lab's build
      if: ${{ !cancelled() && steps.lab.outputs.folder != '' }}
      shell: bash
      env:
        FOLDER: ${{ steps.lab.outputs.folder }}
      run: echo "key=$(bash "$GITHUB_ACTION_PATH/scripts/cache_key.sh" "$FOLDER")" >> "$GITHUB_OUTPUT"

    - name: Save the lab's build, if it has grown
      if: ${{ !cancelled() && steps.built.outputs.key != '' && steps.built.outputs.key != steps.restored.outputs.cache-matched-key }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.lab.outputs.folder }}
        key: ${{ steps.built.outputs.key }}

    - id: summary
      name: Publish the summary
      if: always()
      shell: bash
      env:
        INPUT_OUT: ${{ inputs.out }}
      run: |
        # A killed run leaves report.json without its views.
        if [ -f "$INPUT_OUT/report.json" ]; then
          mlconform report -- "$INPUT_OUT"
        fi
        if [ -f "$INPUT_OUT/summary.md" ]; then
          cat -- "$INPUT_OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"
        else
          echo "## mlconform wrote no report: nothing was tested" >> "$GITHUB_STEP_SUMMARY"
        fi

    - name: Upload the report
      if: always() && inputs.artifact != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
