// Package chaos is the fault suite. Each trial starts a cluster of real processes, every one in a
// network namespace of its own, runs a job, injects faults, and compares the output's bytes
// and the counters with those of an undisturbed run on one machine. It also fails if a fault missed,
// anything hung, a daemon died, an executor did not rejoin, or a process or staged file was left.
//
// The product has no hooks for this. Jobs run their commands through testdata/gate, which tells the
// trial how far they are, and package syscallfault stops a coordinator at any file operation.
//
// Run it by make chaos or make chaos-short; docs/faults.md has more.
package chaos
