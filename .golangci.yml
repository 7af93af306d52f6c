version: "2"

run:
  build-tags: [browser, chaos, storage]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    errcheck:
      # A message to the terminal has nowhere to report its own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        leaves:
          files: ["${base-path}/pipes/**", "${base-path}/spill/**", "${base-path}/fetch/**", "${base-path}/conf/**"]
          deny:
            - { pkg: sluice/internal, desc: this package stands alone }
            - { pkg: sluice/coordinator, desc: this package stands alone }
            - { pkg: sluice/executor, desc: this package stands alone }
            - { pkg: sluice/pipes$, desc: this package stands alone }
            - { pkg: sluice/spill$, desc: this package stands alone }
            - { pkg: sluice/fetch$, desc: this package stands alone }
            - { pkg: sluice/conf$, desc: this package stands alone }
        coordinator:
          files: ["${base-path}/coordinator/**"]
          deny:
            - { pkg: sluice/executor, desc: the two share only internal/protocol }
        executor:
          files: ["${base-path}/executor/**"]
          deny:
            - { pkg: sluice/coordinator, desc: the two share only internal/protocol }
        scheduler:
          files: ["${base-path}/coordinator/scheduler/**", "!$test"]
          deny:
            - { pkg: os, desc: the scheduler does no I/O }
            - { pkg: net$, desc: the scheduler does no I/O }
            - { pkg: net/http, desc: the scheduler does no I/O }
            - { pkg: github.com/nats-io, desc: the scheduler does no I/O }
        engine:
          files: ["!${base-path}/cmd/**", "!${base-path}/internal/frontend/hadoop/**", "!${base-path}/internal/storage/hdfs_client.go", "!$test"]
          deny:
            - { pkg: sluice/internal/hadoop, desc: the engine sees Hadoop's habits only as values in a plan }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
