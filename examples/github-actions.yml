# For .github/workflows/ of a kernel's repository, whose config.yaml names the kernel.
# Set the repository's variable GPUPERF_SOURCE to gpuperf's git+URL.
name: Kernel speed
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: gpuperf-${{ github.event.pull_request.number }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash
env:
  REPEATS: "3"
jobs:
  compare:
    # A fork's code must not run on your machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # One job, so that both runs have the same card. The runner needs Python and `gh`.
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: branch
          persist-credentials: false
      - name: Install gpuperf
        env:
          SOURCE: ${{ vars.GPUPERF_SOURCE }}
        run: |
          python3 -m venv "$RUNNER_TEMP/gpuperf"
          "$RUNNER_TEMP/gpuperf/bin/pip" install "gpuperf[cuda13] @ $SOURCE"
          echo "$RUNNER_TEMP/gpuperf/bin" >>"$GITHUB_PATH"
      # `measurements` makes no report, and leaves a wrong kernel to the comparison.
      - name: Measure the base
        working-directory: base
        run: gpuperf sweep measurements --config run=base repeats="$REPEATS"
      - name: Measure the branch
        working-directory: branch
        run: gpuperf sweep measurements --config run=branch repeats="$REPEATS"
      # In the base's folder, so that the thresholds are not the pull request's own.
      - name: Compare
        working-directory: base
        run: |
          gpuperf compare results/base ../branch/results/branch --strict --format markdown 2>&1 |
            tee "$RUNNER_TEMP/comparison.md" "$GITHUB_STEP_SUMMARY"
      - name: Post the comparison
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/comparison.md" ]; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comparison.md"
          fi
