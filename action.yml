name: Handrail receipt
description: Require that a pull request carries a signed Handrail receipt for exactly its files.
inputs:
  workflow:
    description: The workflow that the run must have followed. It is looked up in the base branch, then among the built-in ones.
    default: ""
  keys:
    description: A file of trusted public keys, or a folder of .pem files, in the base branch.
    default: .handrail/keys
  rerun:
    description: Whether to run the workflow's tests gate and kept checks again, in a sandbox.
    default: "false"
  tests:
    description: With rerun, the test command for gates that name none.
    default: ""
  folder:
    description: The folder of the repository that runs work in.
    default: .
runs:
  using: composite
  steps:
    - uses: actions/checkout@v4
      with:
        ref: ${{ github.event.pull_request.head.sha }}
        fetch-depth: 0
        persist-credentials: false
        # What earlier steps installed for `rerun` stays.
        clean: false
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install Handrail
      shell: bash
      # Python would import the pull request's files if it started among them.
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # An editable install builds no web client.
      run: |
        "$PYTHON" -I -m venv handrail
        handrail/bin/pip install --quiet --editable "$GITHUB_ACTION_PATH"
    - name: Verify the receipt
      shell: bash
      env:
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        WORKFLOW: ${{ inputs.workflow }}
        KEYS: ${{ inputs.keys }}
        RERUN: ${{ inputs.rerun }}
        TESTS: ${{ inputs.tests }}
        FOLDER: ${{ inputs.folder }}
      run: bash "$GITHUB_ACTION_PATH/action/verify.sh" "$RUNNER_TEMP/handrail/bin/handrail"
