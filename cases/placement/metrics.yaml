domains: {label: Domains, unit: text}
held_back_because: {label: Held back because, unit: text}
node: {label: Node that was stopped, unit: text}
outcome: {label: After the loss, unit: text}
time_to_place_again: {label: Time until the gang is whole again, unit: s, says: "The gang took {} to be whole again"}
