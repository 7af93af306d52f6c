package supervisor

import (
	"strconv"
	"syscall"
)

const (
	// fastestGrowth is about how many bytes a command can take in a nanosecond.
	fastestGrowth               = 4
	shortestPause, longestPause = 2e6, 200e6 // In nanoseconds.
	// restRatio keeps measuring to a twentieth of one processor.
	restRatio = 20
)

// CanMeasureMemory reports whether the host lets a supervisor enforce a Request's MemoryLimit.
func CanMeasureMemory() bool { return len(readSmallFile("/proc/self/stat")) > 0 }

// guardMemory kills the command once it holds more than limit, and returns when it has gone. It
// looks more often as the limit nears.
func (s *server) guardMemory(c *command, limit int64) {
	for c.isRunning() {
		began := processorTime()
		held := memoryHeld(limit)
		if held > limit {
			// Pages count twice if a process forks between one reading and the next.
			held = min(held, memoryHeld(limit))
		}
		if held > limit {
			c.ifRunning(func(pid int) {
				send(Event{Kind: OverLimit, Value: held})
				s.confinement.kill(pid)
			})
			return
		}
		collectGarbage()
		pause := min(max((limit-held)/fastestGrowth, shortestPause), longestPause)
		sleep(max(pause, restRatio*(processorTime()-began)))
	}
}

// memoryHeld returns the bytes that the supervisor's descendants hold. Up to limit it may overstate
// them, since the exact figure takes a walk through every page.
func memoryHeld(limit int64) (held int64) {
	processes := withOwnMemory(Descendants(syscall.Getpid()))
	for _, process := range processes {
		held += process.resident
	}
	if held <= limit {
		return held
	}
	held = 0
	for _, process := range processes {
		held += process.share()
	}
	return held
}

// withOwnMemory leaves out each process that is between vfork and exec, and so shows its parent's.
func withOwnMemory(processes []Process) (kept []Process) {
	byID := make(map[int]Process, len(processes))
	for _, process := range processes {
		byID[process.ID] = process
		if parent := byID[process.parent]; !process.forked || process.resident != parent.resident {
			kept = append(kept, process)
		}
	}
	return kept
}

// share is the process's part of the memory that it shares with others, plus its own. Mapped files
// do not count, since the kernel can take their pages back.
func (p Process) share() (bytes int64) {
	rollup := readSmallFile("/proc/" + strconv.Itoa(p.ID) + "/smaps_rollup")
	itemised := false
	for _, line := range split(rollup, '\n') {
		// Such as "Pss_Anon:     108 kB", with an empty field for each further space.
		if fields := split([]byte(line), ' '); len(fields) > 1 && (fields[0] == "Pss_Anon:" || fields[0] == "Pss_Shmem:") {
			kibibytes, _ := strconv.ParseInt(fields[len(fields)-1], 10, 64)
			bytes, itemised = bytes+kibibytes<<10, true
		}
	}
	if !itemised {
		now, _ := readProcess(strconv.Itoa(p.ID)) // The kernel is old, or the process hides itself or has gone.
		return now.resident
	}
	return bytes
}

func processorTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return usage.Utime.Nano() + usage.Stime.Nano()
}
