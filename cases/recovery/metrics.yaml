time_to_notice:
  label: Time to notice
  unit: s
  says: "The other ranks took {} to notice"
  recorded_for: [C80, C81, C82, C83]
time_to_resume:
  label: Time to resume
  unit: s
  says: "Training took {} to make its next step"
  recorded_for: [C80, C81, C82, C83]
steps_lost: {label: Training lost, unit: steps, says: "Training lost {}", recorded_for: [C80, C81, C82, C83]}
projected_goodput:
  label: Projected goodput
  unit: "%"
  says: "The projected goodput is {}"
  recorded_for: [C80, C81, C82, C83]

C85.time_to_notice_after_*: {label: Time to notice the *, unit: s, says: "The other ranks took {} to notice the *"}
C85.time_to_resume_after_*:
  label: Time to resume after the *
  unit: s
  says: "After the *, training took {} to make its next step"
C85.steps_lost_after_*: {label: Training lost to the *, unit: steps, says: "The * cost {}"}
C85.projected_goodput_after_*: {label: Projected goodput if each failure is like the *, unit: "%"}
accelerators: {label: Accelerators held, unit: count}
ranks: {label: Ranks, unit: count}
compared_step: {label: Step compared with an uninterrupted run, unit: count}

time_to_release_after_exit_0: {label: Time until the next job runs after an exit 0, unit: s}
time_to_release_after_crashes: {label: Time until the next job runs after the crashes, unit: s}
node: {label: Node that was stopped, unit: text}
digest: {label: Digest of the weights, unit: text}
uninterrupted_digest: {label: Digest without the interruption, unit: text}
