"""Pure decisions: a finding, the rules and its history give an action with its reason."""
