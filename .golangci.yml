version: "2"

run:
  build-tags: [browser, chaos, launch, storage]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    errcheck:
      # A message to the terminal has nowhere to report its own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        # test/imports holds the direction of imports. It cannot forbid os, which fmt imports.
        scheduler:
          files: ["${base-path}/coordinator/scheduler/**", "!$test"]
          deny:
            - { pkg: os, desc: the scheduler does no I/O }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
