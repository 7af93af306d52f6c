// Package machine decides what a machine gives to Sluice: its slots, its memory and its GPUs.
//
// Fill a Resources with what the user has set, and call WithDefaults for the rest. The defaults follow the limits of the
// process's cgroup, so that a run in a container or in a batch system's job stays within them.
package machine

import (
	"cmp"
	"os"
	"runtime"
	"sync"

	"sluice/internal/protocol"
)

const (
	// engineBytesPerSlot lets a map sort the largest default split without spilling.
	engineBytesPerSlot = 256 << 20
	// leastBytesPerSlot is room for a small sort buffer and for a command such as Python with numpy. Where memory is
	// scarcer than that, there are fewer slots than processors.
	leastBytesPerSlot = 128 << 20
)

// Resources are what one executor, or one local run, has to work with.
type Resources struct {
	// Slots is how many processors tasks may reserve. A task takes one unless its step says otherwise.
	Slots int
	// Memory is the bytes for the engine's own buffers, in all slots together.
	Memory int64
	// MemoryForTasks is the bytes that tasks may reserve with task_memory.
	MemoryForTasks int64
	// GPUs names the GPUs as CUDA_VISIBLE_DEVICES does. It is empty but not nil if the user has said that there are
	// none, and commands are then told so too.
	GPUs []string
	// Labels are what a step's needs are matched against.
	Labels []string
}

// WithDefaults fills in the fields that are zero from this machine.
func (r Resources) WithDefaults() Resources {
	if r.GPUs == nil {
		visible, isSet := os.LookupEnv(GPUVariable)
		r.GPUs = defaultGPUs(visible, isSet, os.DirFS("/dev"))
	}
	return r.within(ownLimits())
}

// WithGrant fills in the fields that are zero from what a batch system has granted on another machine. If it does not
// allocate memory, memory is 0, and the sizes are left for that machine's defaults.
func (r Resources) WithGrant(processors int, memory int64) Resources {
	r.Slots = cmp.Or(r.Slots, processors)
	if memory == 0 {
		return r
	}
	return r.within(limits{processors: processors, memory: memory})
}

func (r Resources) within(host limits) Resources {
	slots := host.processors
	if host.memory > 0 {
		slots = int(max(1, min(int64(slots), host.memory/leastBytesPerSlot)))
	}
	r.Slots = cmp.Or(r.Slots, slots)
	memory := int64(min(r.Slots, host.processors)) * engineBytesPerSlot
	if host.memory > 0 { // The other half is for the commands, the program itself, and files that are being written.
		memory = min(memory, host.memory/2)
	}
	r.Memory, r.MemoryForTasks = cmp.Or(r.Memory, memory), cmp.Or(r.MemoryForTasks, host.memory)
	return r
}

// Offer returns the resources as the coordinator is told of them.
func (r Resources) Offer() protocol.Machine {
	return protocol.Machine{Slots: r.Slots, Memory: r.MemoryForTasks, GPUs: r.GPUs, Labels: r.Labels}
}

// Processors returns how many processors this process can keep busy.
func Processors() int { return ownLimits().processors }

// initialProcessors is read before anything changes GOMAXPROCS. It follows the process's affinity, and so a cpuset.
var initialProcessors = runtime.GOMAXPROCS(0)

var ownLimits = sync.OnceValue(func() limits {
	return limits{processors: initialProcessors, memory: physicalMemory()}.withinCgroups("/")
})
