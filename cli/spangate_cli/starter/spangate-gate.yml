# Gates each pull request on a suite. `spangate init` writes this to .github/workflows/. Add your model's key as a secret.
#
# The baseline is read from the target branch, so a change cannot move its own bar. To accept a trade-off, or to change
# the suite, commit a new baseline in the pull request and have a reviewer add the label `new-baseline`.
name: spangate gate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

env:
  SUITE: evals/suite.yaml
  BASELINE: evals/baseline
  MAX_SPEND_USD: "10"

concurrency:
  group: spangate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check out the baseline
        uses: actions/checkout@v5
        with:
          ref: ${{ contains(github.event.pull_request.labels.*.name, 'new-baseline') && github.sha || github.base_ref }}
          path: .spangate/target
          sparse-checkout: ${{ env.BASELINE }}
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install the agent and spangate[evals]
        run: python -m pip install -r evals/requirements.txt

      - name: Gate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # With these two, the traces are stored and the report links to them.
          SPANGATE_URL: ${{ vars.SPANGATE_URL }}
          SPANGATE_TOKEN: ${{ secrets.SPANGATE_TOKEN }}
        run: >
          spangate gate "$SUITE" --baseline ".spangate/target/$BASELINE" --max-spend "$MAX_SPEND_USD"
          --out .spangate/run --markdown spangate-report/report.md --junit spangate-report/junit.xml

      # outputs.jsonl is not redacted, so it stays on the runner.
      - name: Collect the report
        if: ${{ !cancelled() && hashFiles('spangate-report/report.md') != '' }}
        run: |
          cat spangate-report/report.md >> "$GITHUB_STEP_SUMMARY"
          if [ -d .spangate/run ]; then cp .spangate/run/{results.jsonl,manifest.json} spangate-report/; fi

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: spangate-report
          path: spangate-report
          if-no-files-found: ignore

  # A job of its own, so that the pull request's code never runs beside a token that can write.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: spangate-report

      - if: ${{ hashFiles('report.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file report.md --edit-last --create-if-none
