name: Flow
description: Checks, tests and verifies the layout of Flow workflows, and annotates the pull request
branding:
  icon: git-merge
  color: blue

inputs:
  paths:
    description: Files or folders, one on each line
    default: .
  commands:
    description: Any of check, fmt, test and lock, separated by spaces. With none, the action only installs flow
    default: check fmt
  deny-warnings:
    description: Whether a warning fails the check
    default: "false"
  sarif:
    description: A file to which check also writes its diagnostics, as SARIF
    default: ""
  junit:
    description: A file to which test also writes its results, as JUnit XML
    default: ""
  features:
    description: Cargo features that later steps of the job need, such as runtime or temporal, separated by spaces
    default: ""
  install:
    description: Whether to build flow from this action's source. If not, it must be on PATH
    default: "true"

runs:
  using: composite
  steps:
    - id: plan
      if: inputs.install == 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" plan >>"$GITHUB_OUTPUT"
      env:
        INPUT_COMMANDS: ${{ inputs.commands }}
        INPUT_FEATURES: ${{ inputs.features }}
    - id: cache
      if: inputs.install == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/flow-action/${{ steps.plan.outputs.key }}
        key: flow-${{ runner.os }}-${{ runner.arch }}-${{ steps.plan.outputs.key }}
    - if: inputs.install == 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" install >>"$GITHUB_PATH"
      env:
        PLAN_KEY: ${{ steps.plan.outputs.key }}
        PLAN_FEATURES: ${{ steps.plan.outputs.features }}
    # Saved here, since a job that fails its check saves no cache at its end.
    - if: inputs.install == 'true' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/flow-action/${{ steps.plan.outputs.key }}
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" run
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_COMMANDS: ${{ inputs.commands }}
        INPUT_DENY_WARNINGS: ${{ inputs.deny-warnings }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_JUNIT: ${{ inputs.junit }}
