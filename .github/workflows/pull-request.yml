name: Pull request

on: pull_request

permissions:
  contents: read

env:
  # The runners have no GPU. pip prefers this index's `+cpu` build of the pinned torch.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # The upgrade tests start from a released commit.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: .ci/run

  metrics:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      # HEAD is the pull request merged into its base, and HEAD^1 is that base.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make install
      - name: Reproduce the base and the head
        run: .venv/bin/hinting diff 'HEAD^1' HEAD > diff.md
      - name: Write the job summary
        if: ${{ !cancelled() }}
        run: |
          [ -s diff.md ] || echo "The metrics could not be reproduced: see the log." > diff.md
          cat diff.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: diff
          path: diff.md
          overwrite: true

  # The only job with a write token. It runs none of the pull request's code, and never for a fork.
  comment:
    needs: metrics
    if: >-
      ${{ !cancelled()
      && github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]' }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: diff
      - run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file diff.md
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
