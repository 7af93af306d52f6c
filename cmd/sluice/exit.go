package main

import (
	"cmp"
	"fmt"

	"sluice/internal/fault"
)

// An exitStatus is the error of a command that has already printed its failure. main exits with that code.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const exitCodeHelp = `Exit codes:
    0  succeeded, or skipped by if_exists
    1  the job failed
    2  refused before running: bad job file or flags, missing input, output exists
    3  the cluster could not be reached, or refused the token
    4  another run is writing the same output
  130  killed or interrupted`

func exitCode(class fault.Class) int {
	return cmp.Or(map[fault.Class]int{fault.Refused: 2, fault.Unreachable: 3, fault.Locked: 4, fault.Killed: 130}[class], 1)
}
