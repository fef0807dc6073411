name: toolcanary
description: Fuzz an MCP server in a sandbox, or scan client configs, tool lists and skills
branding:
  icon: shield
  color: yellow

inputs:
  args:
    description: The arguments of toolcanary. Quotes group words; nothing is expanded.
    default: scan .
  working-directory:
    description: The folder to run in
    default: .
  sandbox:
    description: Whether to install bubblewrap and allow user namespaces. Only a run that launches nothing can do without.
    default: "true"

outputs:
  status:
    description: The exit status of toolcanary
    value: ${{ steps.toolcanary.outputs.status }}

runs:
  using: composite
  steps:
    - name: Prepare the sandbox
      if: inputs.sandbox != 'false'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" prepare'
    - name: Install toolcanary
      shell: bash
      env:
        TOOLCANARY_REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
    - name: Run toolcanary
      id: toolcanary
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOLCANARY_ARGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" run'
