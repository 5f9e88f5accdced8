# Fails a pull request that would make a breaking change, and comments with the plan.
# Copy it to .github/workflows/, and set these in the repository's settings:
#   the variable INGEST_CATALOG   the URL of your server
#   the secret INGEST_PLAN_TOKEN  the output of: ingest token create pull-requests --role editor
# Create the token where the server runs, on its catalog.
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
      # GitHub would count a skipped job as a pass.
      - name: Require the token
        env:
          HAS_TOKEN: ${{ secrets.INGEST_PLAN_TOKEN != '' }}
        run: |
          if [ "$HAS_TOKEN" != true ]; then
            echo "::error::The secret INGEST_PLAN_TOKEN is not set. Forks get no secrets, and Dependabot has its own."
            exit 1
          fi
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
        id: plan
        env:
          INGEST_CATALOG: ${{ vars.INGEST_CATALOG }}
          DATAHUB_GMS_TOKEN: ${{ secrets.INGEST_PLAN_TOKEN }}
          # Add the variables that your recipes use.
        run: >
          exec ingest plan -c "$PROJECT" --catalog "${INGEST_CATALOG:?set this repository variable}"
          --fail-on breaking --markdown > "$RUNNER_TEMP/plan.md"
      - name: Comment
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        # All workflows comment as one user, so a mark tells this one's comment from theirs.
        run: |
          cd "$RUNNER_TEMP"
          [ -s plan.md ] || echo "The plan failed. The job's log says why." > plan.md
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          export MARK="<!-- ingest plan: $PROJECT -->"
          { echo "$MARK"; cat plan.md; } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          gh api "$issues/$NUMBER/comments" --paginate > comments.json
          id=$(jq -s 'add | map(select(.user.type == "Bot" and (.body | startswith(env.MARK))))[0].id // empty' comments.json)
          if [ -n "$id" ]; then
            gh api "$issues/comments/$id" --method PATCH --field body=@comment.md --silent
          else
            gh api "$issues/$NUMBER/comments" --method POST --field body=@comment.md --silent
          fi
