- id: samrun-gate
  name: samrun gate
  description: Checks skills, agents, plugin manifests and conflict markers before a commit.
  entry: samrun gate --pre-commit
  # A file's name may begin with a dash.
  args: ["--"]
  language: system
  # A commit that only deletes files names none, and must still pass the [gate] commands.
  always_run: true
  # Only the commit itself: at any other stage the commands would run again.
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
  require_serial: true
- id: samrun-check
  name: samrun check
  description: Runs the git commands of changed documents, and fails if one is broken.
  entry: samrun check
  args: ["--"]
  language: system
  files: '(?i)\.(md|markdown|mdx|adoc|asciidoc|asc|rst)$'
  types: [text]
  # samrun uses every core itself.
  require_serial: true
