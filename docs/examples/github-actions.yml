# A gate that resumes: a command is skipped if it has passed and nothing that it looked at has changed.
#
# 1. Copy this file to .github/workflows/gate.yml.
# 2. Set the repository variables SAMRUN_REPOSITORY (a git URL) and SAMRUN_COMMIT to the samrun you want.
# 3. Put your own toolchain and commands in place of node and npm.
name: gate

# Under `pull_request`, a job writes only that pull request's cache. Never run its code in a workflow
# that can write the default branch's: it could leave a pass there.
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    env:
      # Each job, and each entry of a matrix, needs a name of its own here.
      CACHE: samrun-gate
      SAMRUN_REPOSITORY: ${{ vars.SAMRUN_REPOSITORY }}
      SAMRUN_COMMIT: ${{ vars.SAMRUN_COMMIT }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22

      # In a `container:` job, the checkout belongs to another user, so add this step:
      # - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - name: Restore samrun
        id: samrun
        uses: actions/cache/restore@v5
        with:
          path: ~/.samrun
          key: install-samrun-${{ runner.os }}-${{ runner.arch }}-${{ env.SAMRUN_COMMIT }}
      - name: Build samrun
        if: steps.samrun.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --root ~/.samrun --git "$SAMRUN_REPOSITORY" --rev "$SAMRUN_COMMIT" samrun
      - name: Save samrun
        if: steps.samrun.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.samrun
          key: ${{ steps.samrun.outputs.cache-primary-key }}
      - run: echo "$HOME/.samrun/bin" >> "$GITHUB_PATH"

      # A cache cannot be replaced, so each attempt saves under a new key. A re-run restores the newest
      # attempt of this run; a new run, the newest of its branch or else of the default branch.
      - name: Restore the checkpoint
        id: checkpoint
        uses: actions/cache/restore@v5
        with:
          path: |
            _build/checkpoint.json
            _build/checkpoint.journal
            _build/samrun/passes
          key: ${{ env.CACHE }}@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            ${{ env.CACHE }}@${{ github.run_id }}-
            ${{ env.CACHE }}@

      # --fresh, since it talks to a registry. The other commands need no flag: a resumed build restores its files.
      - run: samrun exec --junit _build/junit.xml --name install --fresh --preset network -- npm ci
      - run: samrun exec --junit _build/junit.xml --name lint -- npm run lint
      - run: samrun exec --junit _build/junit.xml --name test --timeout 30m -- npm test
      - run: samrun exec --junit _build/junit.xml --name build -- npm run build

      # actions/cache alone saves only after a success, and it is a failed job that is run again.
      - name: Save the checkpoint
        if: always() && steps.checkpoint.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: |
            _build/checkpoint.json
            _build/checkpoint.journal
            _build/samrun/passes
          key: ${{ steps.checkpoint.outputs.cache-primary-key }}

      - name: Write the report
        if: always() && steps.checkpoint.outcome == 'success'
        run: samrun report --out _build/report.html
      # In a clone, `gh run download RUN --name samrun-gate-1 --dir _build` puts the files where the
      # `samrun replay` command in the job's log expects them.
      - name: Upload the reports, logs and bundles
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: ${{ env.CACHE }}-${{ github.run_attempt }}
          path: |
            _build/junit.xml
            _build/report.html
            _build/samrun/runs/
