package task

import (
	"math"
	"os"
	"runtime/debug"
	"sync"
)

var heapLimitMu sync.Mutex

// moveHeapLimit changes Go's memory limit by some bytes, unless there is none or the user has set it. That limit assumes
// that the slots' memory lies outside the heap. A hash table is on the heap, and would otherwise keep the collector running.
func moveHeapLimit(bytes int64) {
	heapLimitMu.Lock()
	defer heapLimitMu.Unlock()
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit + bytes)
	}
}
