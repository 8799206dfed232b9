"""What is settled before anything is created: capabilities, permissions, blockers and a first target."""
