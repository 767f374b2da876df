# A GitHub workflow that reviews a commit, waits for an approval, and deploys that commit as it was reviewed.
#
# Copy comment.sh from this folder beside your helmfile, and put the plugin's repository in place of OWNER/REPOSITORY.
# Give the environment `production` required reviewers. Each job reads a kubeconfig from a secret.
name: review and deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency: production

env:
  KUBECONFIG: ${{ github.workspace }}/.kubeconfig
  HELMFILE_URL: https://github.com/helmfile/helmfile/releases/download/v1.5.2/helmfile_1.5.2_linux_amd64.tar.gz

jobs:
  review:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: OWNER/REPOSITORY@v0.3.0
      - name: Install helmfile and the kubeconfig
        env:
          CONTENTS: ${{ secrets.REVIEW_KUBECONFIG }}
        run: |
          curl -fsSL "$HELMFILE_URL" | sudo tar -xz -C /usr/local/bin helmfile
          (umask 077 && printenv CONTENTS >"$KUBECONFIG")
      - run: ./comment.sh
      - name: Show the review to whoever approves it
        if: always()
        run: cat comment.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: review
          path: nochange.jsonl

  deploy:
    needs: review
    runs-on: ubuntu-24.04
    # The job waits here until somebody approves it.
    environment: production
    steps:
      # Both jobs of a run check out the same commit.
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: OWNER/REPOSITORY@v0.3.0
      - name: Install helmfile and the kubeconfig
        env:
          CONTENTS: ${{ secrets.DEPLOY_KUBECONFIG }}
        run: |
          curl -fsSL "$HELMFILE_URL" | sudo tar -xz -C /usr/local/bin helmfile
          (umask 077 && printenv CONTENTS >"$KUBECONFIG")
      - uses: actions/download-artifact@v4
        with:
          name: review
      - name: Deploy what was reviewed
        env:
          HELM_NOCHANGE_REVIEWED: ${{ github.workspace }}/nochange.jsonl
        run: |
          eval "$(helm nochange shim env)"
          # helmfile applies one state file after the other, so all of them are compared with the review first.
          helmfile diff
          helmfile apply
