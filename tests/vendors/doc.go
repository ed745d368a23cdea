// Package vendors checks that the model vendors' own SDKs can read what our test server writes.
// It is a module of its own because the SDKs take minutes to compile and nothing else needs them.
package vendors
