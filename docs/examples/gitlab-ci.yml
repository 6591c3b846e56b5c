# A gate that resumes: a command is skipped if it has passed and nothing that it looked at has changed.
#
# 1. Copy this file to .gitlab-ci.yml.
# 2. Set the CI/CD variables SAMRUN_REPOSITORY (a git URL) and SAMRUN_COMMIT to the samrun you want.
# 3. Put your own image and commands in place of node and npm. The image needs git, and a C library no
#    older than that of the image that builds samrun.

stages: [tools, test]

# A cache or an artifact must lie in the checkout.
samrun:
  stage: tools
  image: rust:1.95-bookworm
  # With this commit already installed, cargo builds nothing.
  cache:
    key: install-samrun-$SAMRUN_COMMIT
    paths: [_build/samrun-install/]
  script:
    - cargo install --locked --root _build/samrun-install --git "$SAMRUN_REPOSITORY" --rev "$SAMRUN_COMMIT" samrun
  artifacts:
    paths: [_build/samrun-install/bin/samrun]
    expire_in: 1 week

gate:
  stage: test
  image: node:22-bookworm
  needs: [samrun]
  # One checkpoint for each job and branch, replaced also when the job fails. Runners on several machines
  # need a distributed cache to share it.
  #
  # Keep "Use separate caches for protected branches" on, or any branch could write the default branch's
  # checkpoint and give it a pass. A developer's branch then cannot read that checkpoint either, so
  # `fallback_keys` would find nothing.
  cache:
    key: samrun-$CI_JOB_NAME_SLUG-$CI_COMMIT_REF_SLUG
    paths:
      - _build/checkpoint.json
      - _build/checkpoint.journal
      - _build/samrun/passes/
    when: always
  # A job that reaches its own limit saves nothing, so the script's limit is shorter.
  timeout: 60m
  variables:
    RUNNER_SCRIPT_TIMEOUT: 50m
  before_script:
    - export PATH="$CI_PROJECT_DIR/_build/samrun-install/bin:$PATH"
  script:
    # --fresh, since it talks to a registry. The other commands need no flag: a resumed build restores its files.
    - samrun exec --junit _build/junit.xml --name install --fresh --preset network -- npm ci
    - samrun exec --junit _build/junit.xml --name lint -- npm run lint
    - samrun exec --junit _build/junit.xml --name test --timeout 30m -- npm test
    - samrun exec --junit _build/junit.xml --name build -- npm run build
  # It has a shell of its own, without that PATH.
  after_script:
    - _build/samrun-install/bin/samrun report --out _build/report.html
  # Unzipped at the top of a clone, the files are where the `samrun replay` command in the job's log
  # expects them.
  artifacts:
    when: always
    paths: [_build/report.html, _build/samrun/runs/]
    reports:
      junit: _build/junit.xml
    expire_in: 1 week
