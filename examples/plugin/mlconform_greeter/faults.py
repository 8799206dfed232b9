from harness.lab.faults.registry import switch_fault

switch_fault(
    "GREET1",
    "forgets-names",
    part="greeter",
    step="The controller answers by name",
    about="The controller calls everybody a stranger.",
)
