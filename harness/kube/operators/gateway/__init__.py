"""The Gateway API, whoever implements it: routes that split and pick traffic for model servers."""
