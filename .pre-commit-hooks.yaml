# Both hooks run the `flow` that is on PATH.

- id: flow-check
  name: flow check
  description: Checks every flow, since a change to one file can break those that use it
  entry: flow check
  language: system
  files: '(\.flow|(^|/)flow\.lock)$'
  exclude: '\.(js|mjs|cjs|jsx)\.flow$'
  pass_filenames: false

- id: flow-fmt
  name: flow fmt
  description: Formats the flows that are being committed
  entry: flow fmt
  # A user's `args`, such as `--check`, take the place of these.
  args: [--]
  language: system
  files: '\.flow$'
  exclude: '\.(js|mjs|cjs|jsx)\.flow$'
  require_serial: true
