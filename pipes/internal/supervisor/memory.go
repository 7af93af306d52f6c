package supervisor

import (
	"strconv"
	"syscall"
)

const (
	// fastestGrowth estimates the most bytes that a command can allocate per nanosecond.
	fastestGrowth               = 4
	shortestPause, longestPause = 2e6, 200e6 // In nanoseconds.
	// idleRatio limits measuring to a twentieth of one CPU.
	idleRatio = 20
)

// CanMeasureMemory reports whether the host lets a supervisor enforce a Request's MemoryLimit.
func CanMeasureMemory() bool { return len(readSmallFile("/proc/self/stat")) > 0 }

// enforceMemoryLimit polls the command's memory until it ends, and kills it if that exceeds limit. It polls more often
// as the limit gets closer.
func (s *server) enforceMemoryLimit(c *command, limit int64) {
	for c.running.Load() {
		began := processorTime()
		used := memoryUsed(limit)
		if used > limit {
			// Measure again, since pages are counted twice if a process forks during a measurement.
			used = min(used, memoryUsed(limit))
		}
		if used > limit {
			c.ifRunning(func(pid int) {
				send(Event{Kind: OverLimit, Value: used})
				s.tracker.kill(pid)
			})
			return
		}
		collectGarbage()
		pause := min(max((limit-used)/fastestGrowth, shortestPause), longestPause)
		sleep(max(pause, idleRatio*(processorTime()-began)))
	}
}

// memoryUsed returns the bytes that the supervisor's descendants use. A result below limit may be an overestimate,
// because the exact figure needs a slow walk of the page tables.
func memoryUsed(limit int64) (used int64) {
	processes := withOwnMemory(Descendants(syscall.Getpid()))
	for _, process := range processes {
		used += process.resident
	}
	if used <= limit {
		return used
	}
	used = 0
	for _, process := range processes {
		used += process.proportionalSize()
	}
	return used
}

// withOwnMemory drops processes that are between vfork and exec, which report their parent's memory.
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

// proportionalSize returns the process's private memory plus its share of shared memory (PSS). Mapped files do not
// count, since the kernel can reclaim their pages.
func (p Process) proportionalSize() (bytes int64) {
	rollup := readSmallFile("/proc/" + strconv.Itoa(p.ID) + "/smaps_rollup")
	itemised := false
	for _, line := range split(rollup, '\n') {
		// A line looks like "Pss_Anon:     108 kB". Our split function drops the "kB", which no space follows, so the
		// last field is the number.
		if fields := split([]byte(line), ' '); len(fields) > 1 && (fields[0] == "Pss_Anon:" || fields[0] == "Pss_Shmem:") {
			kibibytes, _ := strconv.ParseInt(fields[len(fields)-1], 10, 64)
			bytes, itemised = bytes+kibibytes<<10, true
		}
	}
	if !itemised {
		now, _ := readProcess(strconv.Itoa(p.ID)) // The kernel is old, or the process is unreadable or has exited.
		return now.resident
	}
	return bytes
}

func processorTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return usage.Utime.Nano() + usage.Stime.Nano()
}
