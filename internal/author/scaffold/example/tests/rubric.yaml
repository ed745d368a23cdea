# A leaf is decided by a claim, by a check, or with neither by a judge that reads its requirements.
# Without this file, the score is the weighted share of claims met.
id: root
sub_tasks:
  - id: residuals
    task_category: Execution
    requirements: There is a residual for each point, and they sum to zero.
    check: size(json("outputs/results.json").residuals) == 11 && abs(sum(json("outputs/results.json").residuals)) < 1e-6
  - {id: slope, weight: 2, task_category: Validation, claim: slope}
  - {id: intercept, weight: 2, task_category: Validation, claim: intercept}
