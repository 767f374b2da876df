name: helm nochange
description: Installs the Helm plugin that skips spurious upgrades. Helm has to be on PATH.

inputs:
  shim:
    description: Whether to stand in for helm-diff too, as helmfile needs.
    default: "false"
  download-url:
    description: The folder of a mirror that holds the release's archives and SHA256SUMS.
    default: ""

outputs:
  wrapper:
    description: The path of the wrapper, for HELMFILE_HELM_BINARY.
    value: ${{ steps.install.outputs.wrapper }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        SHIM: ${{ inputs.shim }}
        DOWNLOAD_URL: ${{ inputs.download-url }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh"'
