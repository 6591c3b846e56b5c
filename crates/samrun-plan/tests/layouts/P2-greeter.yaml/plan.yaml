feature: greeter
context: Write in lower case.
task_files:
- task-1.10.yaml
- task-1.9.yaml
