version: 2
project_name: reprise

env:
  - CGO_ENABLED=0

before:
  hooks:
    - mkdir -p completions
    - sh -ec 'for shell in bash zsh fish; do go run -trimpath ./cmd/reprise completion "$shell" >"completions/reprise.$shell"; done'

builds:
  - main: ./cmd/reprise
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/reprise-eval/reprise/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [README.md, CHANGELOG.md, LICENSE, THIRD_PARTY_NOTICES.txt, completions/*, docs/*, schemas/*.json]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    section: science
    license: Apache-2.0
    homepage: https://github.com/reprise-eval/reprise
    maintainer: The reprise project
    description: |-
      Check that an agent or a repository reproduces a paper's result
      It runs the attempt in a sandbox, replays it offline from nothing, grades
      only what was regenerated, and keeps a record that others can check.
    # The bundled suites need python3. Tasks at a git URL need git, and papers in PDF need pdftotext.
    recommends: [python3, git, ca-certificates]
    suggests: [poppler-utils, bash-completion]
    contents:
      - {src: completions/reprise.bash, dst: /usr/share/bash-completion/completions/reprise, file_info: {mode: 0644}}
      - {src: completions/reprise.zsh, dst: /usr/share/zsh/vendor-completions/_reprise, file_info: {mode: 0644}}
      - {src: completions/reprise.fish, dst: /usr/share/fish/vendor_completions.d/reprise.fish, file_info: {mode: 0644}}
      - {src: LICENSE, dst: /usr/share/doc/reprise/copyright, file_info: {mode: 0644}}
      - {src: THIRD_PARTY_NOTICES.txt, dst: /usr/share/doc/reprise/THIRD_PARTY_NOTICES.txt, file_info: {mode: 0644}}

checksum:
  name_template: checksums.txt

# A person publishes it, after reading the notes.
release:
  draft: true
  prerelease: auto
  extra_files:
    - glob: wheels/*.whl
