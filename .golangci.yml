version: "2"

run:
  tests: true
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Rollback)\('
      # Methods that satisfy a documented interface need no comment of their own.
      - linters: [revive]
        text: 'exported method .* should have comment'

  settings:
    gocritic:
      disabled-checks: [appendAssign] # reusing a scratch buffer is the norm here
    revive:
      enable-default-rules: true
      rules:
        - {name: unused-parameter, disabled: true} # unparam knows about interfaces

    # Imports point down this list only. Each rule denies the whole module, then
    # allows what its packages may use; "$" ends an exact name. Tests, bench and
    # connector/connectortest are free.
    #
    #   cmd/tidemark
    #   cli, api, console                     cli may use api
    #   engine                                the only one to name connectors
    #   broadcast, syncer, feed, job, queue, alert
    #   verify, load, capture, deliver        verify may use load; both may use deliver
    #   connector/NAME                        only connector, sqldb and record
    #   connector/sqldb
    #   connector
    #   changelog, store                      changelog may use store
    #   mapping, config                       mapping may use config
    #   record
    depguard:
      rules:
        cmd:
          files: ["**/cmd/**", "!$test"]
          list-mode: lax
          deny: &module
            - {pkg: example.com/tidemark, desc: imports point down the list in .golangci.yml}
          allow:
            - example.com/tidemark/internal/cli
            - example.com/tidemark/internal/api
            - example.com/tidemark/internal/console
            - example.com/tidemark/internal/engine
            - example.com/tidemark/internal/broadcast
            - example.com/tidemark/internal/syncer
            - example.com/tidemark/internal/feed
            - example.com/tidemark/internal/job
            - example.com/tidemark/internal/queue
            - example.com/tidemark/internal/alert
            - example.com/tidemark/internal/verify
            - example.com/tidemark/internal/load
            - example.com/tidemark/internal/capture
            - example.com/tidemark/internal/deliver
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        cli:
          files: ["**/internal/cli/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/api
            - example.com/tidemark/internal/engine
            - example.com/tidemark/internal/broadcast
            - example.com/tidemark/internal/syncer
            - example.com/tidemark/internal/feed
            - example.com/tidemark/internal/job
            - example.com/tidemark/internal/queue
            - example.com/tidemark/internal/alert
            - example.com/tidemark/internal/verify
            - example.com/tidemark/internal/load
            - example.com/tidemark/internal/capture
            - example.com/tidemark/internal/deliver
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        faces:
          files: ["**/internal/api/**", "**/internal/console/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/engine
            - example.com/tidemark/internal/broadcast
            - example.com/tidemark/internal/syncer
            - example.com/tidemark/internal/feed
            - example.com/tidemark/internal/job
            - example.com/tidemark/internal/queue
            - example.com/tidemark/internal/alert
            - example.com/tidemark/internal/verify
            - example.com/tidemark/internal/load
            - example.com/tidemark/internal/capture
            - example.com/tidemark/internal/deliver
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        engine:
          files: ["**/internal/engine/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: example.com/tidemark/internal/api, desc: imports point down}
            - {pkg: example.com/tidemark/internal/cli, desc: imports point down}
            - {pkg: example.com/tidemark/internal/console, desc: imports point down}
            - {pkg: example.com/tidemark/internal/connector/connectortest, desc: for tests only}
            - {pkg: example.com/tidemark/internal/testdb, desc: for tests only}
        flows:
          files: ["**/internal/broadcast/**", "**/internal/syncer/**", "**/internal/feed/**", "**/internal/job/**", "**/internal/queue/**", "**/internal/alert/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/verify
            - example.com/tidemark/internal/load
            - example.com/tidemark/internal/capture
            - example.com/tidemark/internal/deliver
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        verify:
          files: ["**/internal/verify/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/load
            - example.com/tidemark/internal/deliver
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        load:
          files: ["**/internal/load/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/deliver
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        capture-and-deliver:
          files: ["**/internal/capture/**", "**/internal/deliver/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        connectors:
          files: ["**/internal/connector/*/**", "!**/internal/connector/sqldb/**", "!**/internal/connector/connectortest/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/connector/sqldb
            - example.com/tidemark/internal/record
        sqldb:
          files: ["**/internal/connector/sqldb/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/connector$
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        connector:
          files: ["**/internal/connector/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/changelog
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        changelog:
          files: ["**/internal/changelog/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/store
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/mapping
            - example.com/tidemark/internal/record
        mapping:
          files: ["**/internal/mapping/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/config
            - example.com/tidemark/internal/record
        config:
          files: ["**/internal/config/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - example.com/tidemark/internal/record
        leaves:
          files: ["**/internal/record/**", "**/internal/testdb/**", "!$test"]
          list-mode: lax
          deny: *module
