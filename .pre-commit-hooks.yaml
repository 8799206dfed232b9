- id: mlconform-check
  name: Check Kueue queues and the jobs that use them
  entry: mlconform check --static
  language: python
  files: \.(ya?ml|json)$
  # One changed file says nothing without the others, so the hook reads the folders in `args` whole.
  pass_filenames: false
  args: [.]
