"""`mlconform check`: the judgement of C25 and C26 on files, by the rules alone or on a private control plane."""
