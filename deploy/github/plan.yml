# Fails a pull request that would make a breaking change, and comments with the plan.
# Copy it to .github/workflows/, and set these in the repository's settings:
#   the variable INGEST_CATALOG   the URL of your server
#   the secret INGEST_PLAN_TOKEN  the output of: ingest token create pull-requests --role editor
name: Plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ingest-plan-${{ github.ref }}
  cancel-in-progress: true

env:
  # Replace it with where you install ingest from: git+URL@COMMIT, or the URL of a wheel.
  INSTALL_FROM: REPLACE_ME
  # The folder of your project, in this repository.
  PROJECT: catalog

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        run: pip install "ingest[all] @ $INSTALL_FROM"
      # Build here what the recipes read, such as with `dbt compile --target prod`.
      - name: Plan
        env:
          INGEST_CATALOG: ${{ vars.INGEST_CATALOG }}
          DATAHUB_GMS_TOKEN: ${{ secrets.INGEST_PLAN_TOKEN }}
          # Add the variables that your recipes use.
        run: >
          ingest plan -c "$PROJECT" --catalog "${INGEST_CATALOG:?set this repository variable}"
          --fail-on breaking --markdown > "$RUNNER_TEMP/plan.md"
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/plan.md" ]; then
            cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
          fi
