name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable # for the standard library's latest fixes; go.mod names the oldest Go that works
          check-latest: true
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: go test ./...
      - run: go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./cmd/reprise

  release:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # for the changelog
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          check-latest: true
          cache: false
      - name: Build the Python wheels
        run: |
          for GOOS in linux darwin; do
            for GOARCH in amd64 arm64; do
              export GOOS GOARCH
              REPRISE_VERSION=$GITHUB_REF_NAME python3 -m pip wheel --no-deps --wheel-dir wheels ./python
            done
          done
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2 # as in .ci/full-parts/release.sh
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
