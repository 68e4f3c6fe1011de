version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    errcheck:
      exclude-functions: # they return nil, and have a result only to be an io.Closer
        - (*github.com/executor/executor.Pool).Close
        - (*github.com/executor/executor.ScheduledPool).Close
    usetesting:
      context-background: false # the library treats it specially, so tests name it
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-naming
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/executor/executor]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
