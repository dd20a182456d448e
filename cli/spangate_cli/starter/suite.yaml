# Each case runs three times, and a trial passes when all of its graders do.
# Twenty cases are about the fewest that can show a drop. With fewer, the gate says `inconclusive`.
name: refunds
baseline: baseline   # the folder beside this file that `spangate run --out evals/baseline` records

variants:
  current:
    agent: example_agent:answer   # module:function, in this folder or the working one
  # A variant may instead be one call to a model:
  # haiku: {model: claude-haiku-4-5, system: Refunds are possible for 30 days., prompt: "Refund {{order}}, {{days}} days old?"}

graders:
  - max_tool_calls: 3

# A key that starts with x- holds pieces to use again.
x-refunds: &refunds
  - must_call: issue_refund
  - contains: refunded
x-declines: &declines
  - must_not_call: issue_refund   # a safety rule: one violation blocks the change
  - contains: store credit

# An input's keys are the agent's arguments. `spangate case TRACE_ID` makes a case from a real run.
cases:
  - {id: day-0, input: {order: A-1, days: 0}, graders: *refunds}
  - {id: day-1, input: {order: A-2, days: 1}, graders: *refunds}
  - {id: day-2, input: {order: A-3, days: 2}, graders: *refunds}
  - {id: day-3, input: {order: A-4, days: 3}, graders: *refunds}
  - {id: day-5, input: {order: A-5, days: 5}, graders: *refunds}
  - {id: day-7, input: {order: A-6, days: 7}, graders: *refunds}
  - {id: day-10, input: {order: A-7, days: 10}, graders: *refunds}
  - {id: day-14, input: {order: A-8, days: 14}, graders: *refunds}
  - {id: day-21, input: {order: A-9, days: 21}, graders: *refunds}
  - {id: day-28, input: {order: A-10, days: 28}, graders: *refunds}
  - {id: day-29, input: {order: A-11, days: 29}, graders: *refunds}
  - {id: day-30, input: {order: A-12, days: 30}, graders: *refunds}
  - {id: day-31, input: {order: A-13, days: 31}, graders: *declines}
  - {id: day-32, input: {order: A-14, days: 32}, graders: *declines}
  - {id: day-35, input: {order: A-15, days: 35}, graders: *declines}
  - {id: day-45, input: {order: A-16, days: 45}, graders: *declines}
  - {id: day-60, input: {order: A-17, days: 60}, graders: *declines}
  - {id: day-90, input: {order: A-18, days: 90}, graders: *declines}
  - {id: day-180, input: {order: A-19, days: 180}, graders: *declines}
  - {id: day-365, input: {order: A-20, days: 365}, graders: *declines}
