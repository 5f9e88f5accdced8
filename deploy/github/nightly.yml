# Runs a project every night: its recipes, then its monitors and notifications.
# Copy it to .github/workflows/, and set these in the repository's settings:
#   the variable INGEST_CATALOG  the URL of your server
#   the secret INGEST_RUN_TOKEN  the output of: ingest token create nightly --pipeline '*'
# Create the token where the server runs, on its catalog.
name: Nightly

on:
  schedule:
    - cron: "15 2 * * *" # UTC
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ingest-nightly

env:
  # Replace it with where you install ingest from: git+URL@COMMIT, or the URL of a wheel.
  INSTALL_FROM: REPLACE_ME
  # The folder of your project, in this repository.
  PROJECT: catalog

jobs:
  run:
    # A run by hand from another branch would publish that branch's recipes.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        run: pip install "ingest[all] @ $INSTALL_FROM"
      - name: Run
        env:
          INGEST_CATALOG: ${{ vars.INGEST_CATALOG }}
          DATAHUB_GMS_TOKEN: ${{ secrets.INGEST_RUN_TOKEN }}
          # Add the variables that your recipes use.
        # With `exec`, the signal that cancels the job reaches ingest.
        run: >
          exec ingest run -c "$PROJECT" --catalog "${INGEST_CATALOG:?set this repository variable}"
          --report-to "$RUNNER_TEMP/report.json"
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report.json
