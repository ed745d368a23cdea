// Package peers holds the benchmark that runs reprise beside Harbor and Inspect, on the same tasks and the same scripted model.
// It is all tests: .ci/peers installs what it needs and runs it, and docs/internals/performance.md has the method.
package peers
