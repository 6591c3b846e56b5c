# A comment that stays.
feature: greeter
context: |
  Write in lower case.
tasks:
  - id: T10
    title: Part
    status: "not-started"  # as does this
    dependencies: [T2]
    verification-steps: |
      1. `test -s part.txt`
      2. `wc -l part.txt` should be 1
  - task_id: T2
    title: Greet
    status: not-started
    blocked_by: T1
    completed:
    verification_steps:
      - "`test -s greet.txt`"
  - {task: T1, title: Prepare, status: complete}
