name: Tables

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1,4"  # twice a week, since a cache that is unused for seven days is evicted

permissions:
  contents: read

concurrency: tables

jobs:
  tables:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      CONCRETE_CACHE: ${{ github.workspace }}/.concrete_cache
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # A stored cache never changes, so each run saves a new one. Fits carry their own keys.
      - uses: actions/cache/restore@v6
        with:
          path: ${{ env.CONCRETE_CACHE }}
          key: fits-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fits-
      - name: Check the committed tables for drift
        run: make check-tables
      - name: Run the tests that refit a paper's models
        if: ${{ !cancelled() }}
        run: make test-studies
      - name: Write the regenerated tables
        if: ${{ !cancelled() }}
        run: make tables
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: ${{ env.CONCRETE_CACHE }}
          key: fits-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: tables
          path: results/*/tables/  # the other results hold rows of other people's data
