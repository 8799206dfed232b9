name: mlconform
description: Runs mlconform's cases against an ML platform and publishes the report.
branding:
  icon: check-circle
  color: blue

inputs:
  target:
    description: The target file, or `lab`.
    required: true
  cases:
    description: Ids, ranges or areas, separated by spaces. Without these or a profile, every case runs.
    default: ""
  profile:
    description: The profile to run and judge.
    default: ""
  strict:
    description: With `true`, a skip, a waived failure or a check left out fails the job.
    default: "false"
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
        "$PYTHON" -m venv "$venv"
        "$venv/bin/pip" install --quiet --requirement "$GITHUB_ACTION_PATH/requirements.lock"
        "$venv/bin/pip" install --quiet --no-deps "$GITHUB_ACTION_PATH"
        mkdir -p "$venv/command"
        ln -sf "$venv/bin/mlconform" "$venv/command/mlconform"
        echo "$venv/command" >> "$GITHUB_PATH"

    - id: run
      name: Run the cases
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_CASES: ${{ inputs.cases }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_WORKERS: ${{ inputs.workers }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        options=(--target "$INPUT_TARGET" --workers "$INPUT_WORKERS" --out "$INPUT_OUT")
        if [ -n "$INPUT_PROFILE" ]; then options+=(--profile "$INPUT_PROFILE"); fi
        if [ -n "$INPUT_SHARD" ]; then options+=(--shard "$INPUT_SHARD"); fi
        case "$INPUT_STRICT" in
          true) options+=(--strict) ;;
          false) ;;
          *) echo "::error::The input strict must be true or false."; exit 2 ;;
        esac
        read -r -a ids <<< "${INPUT_CASES//$'\n'/ }"
        # exec, so that a cancelled job's signal reaches the harness and it cleans up.
        exec mlconform run "${options[@]}" -- "${ids[@]}"

    - id: sweep
      name: Remove what a cancelled run left
      if: cancelled()
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
      run: mlconform sweep --target "$INPUT_TARGET" --yes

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
