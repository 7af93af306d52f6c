package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// Resources are amounts of what a machine offers, and what a task wants or holds.
type Resources struct {
	// CPUs counts processors. A slot is one processor.
	CPUs int `json:"cpus"`
	// Memory is in bytes.
	Memory int64 `json:"memory"`
	GPUs   int   `json:"gpus"`
}

// Plus returns the sum of r and other.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.CPUs + other.CPUs, r.Memory + other.Memory, r.GPUs + other.GPUs}
}

// Minus returns r less other. The amounts may be negative.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.CPUs - other.CPUs, r.Memory - other.Memory, r.GPUs - other.GPUs}
}

// Covers reports whether r has enough of each resource that want asks for.
func (r Resources) Covers(want Resources) bool {
	return (want.CPUs == 0 || want.CPUs <= r.CPUs) && (want.Memory == 0 || want.Memory <= r.Memory) && (want.GPUs == 0 || want.GPUs <= r.GPUs)
}

// Offer returns all that the machine offers to tasks.
func (m Machine) Offer() Resources { return Resources{m.Slots, m.Memory, len(m.GPUs)} }

// Reserve returns what a task that wants so much holds while it runs on the machine: at least one processor. A task that
// wants more memory than the machine offers holds all of its memory and processors, so that it runs alone.
func (m Machine) Reserve(want Resources) Resources {
	want.CPUs = max(want.CPUs, 1)
	if m.TooSmallFor(want) {
		want.CPUs = max(want.CPUs, m.Slots)
	}
	want.Memory = min(want.Memory, m.Memory)
	return want
}

// TooSmallFor reports whether a task wants more memory than the machine offers.
func (m Machine) TooSmallFor(want Resources) bool { return m.Memory > 0 && want.Memory > m.Memory }

// CanRun reports whether the machine, when idle, could run a task that wants these resources and labels.
func (m Machine) CanRun(want Resources, labels []string) bool {
	for _, label := range labels {
		if !slices.Contains(m.Labels, label) {
			return false
		}
	}
	return want.CPUs <= m.Slots && want.GPUs <= len(m.GPUs)
}

// TasksAtOnce returns how many tasks that want these resources and labels the machine can run at once.
func (m Machine) TasksAtOnce(want Resources, labels []string) int {
	if !m.CanRun(want, labels) {
		return 0
	}
	reserve := m.Reserve(want)
	tasks := m.Slots / reserve.CPUs
	if reserve.Memory > 0 {
		tasks = int(min(int64(tasks), m.Memory/reserve.Memory))
	}
	if reserve.GPUs > 0 {
		tasks = min(tasks, len(m.GPUs)/reserve.GPUs)
	}
	return tasks
}

// growingClusterSlots is how many slots a cluster is taken to have while its executors are still joining. It is enough to
// keep several machines busy, and few enough that starting the tasks costs little if none comes.
const growingClusterSlots = 64

// MapSlots returns the number of maps at once for which a listing should divide its input.
func (a Assignment) MapSlots() int {
	slots := cmp.Or(a.MapsAtOnce, a.ClusterSlots)
	if a.ClusterGrowing {
		return max(slots, growingClusterSlots)
	}
	return slots
}

// A Grant is what an attempt holds on its machine, from when it gets a slot until its commands have exited.
type Grant struct {
	// Slot is a number below the machine's Slots that no other running attempt has.
	Slot   int   `json:"slot,omitempty"`
	CPUs   int   `json:"cpus,omitempty"`
	Memory int64 `json:"memory,omitempty"`
	// GPUs names the GPUs that are reserved for the attempt.
	GPUs []string `json:"gpus,omitempty"`
}

// Resources returns the amounts that the grant holds.
func (g Grant) Resources() Resources { return Resources{g.CPUs, g.Memory, len(g.GPUs)} }

// A Ledger records which of a machine's resources are granted. The executor keeps one, and so does the simulator's.
//
// The coordinator decides how much an attempt holds and sends only as many attempts as it believes will fit. But only the
// executor knows when a stopped attempt's processes are really gone, so it picks the slot and the GPUs, and makes
// attempts wait, in the order in which they asked, until Take succeeds. A Ledger is not safe for concurrent use.
type Ledger struct {
	free     Resources
	gpus     []string
	slotHeld []bool
	gpuHeld  []bool
}

// NewLedger returns the ledger of an idle machine.
func NewLedger(m Machine) *Ledger {
	return &Ledger{free: m.Offer(), gpus: m.GPUs, slotHeld: make([]bool, m.Slots), gpuHeld: make([]bool, len(m.GPUs))}
}

// Take grants a result of Machine.Reserve, with the lowest free slot and the first free GPUs. It reports false, and takes
// nothing, if too little is free.
func (l *Ledger) Take(reserve Resources) (Grant, bool) {
	if reserve.CPUs < 1 {
		panic(fmt.Sprintf("the reservation %+v has no processor", reserve))
	}
	if !l.free.Covers(reserve) {
		return Grant{}, false
	}
	l.free = l.free.Minus(reserve)
	grant := Grant{Slot: takeFirstFree(l.slotHeld), CPUs: reserve.CPUs, Memory: reserve.Memory}
	for range reserve.GPUs {
		grant.GPUs = append(grant.GPUs, l.gpus[takeFirstFree(l.gpuHeld)])
	}
	return grant, true
}

func takeFirstFree(held []bool) int {
	at := slices.Index(held, false)
	held[at] = true
	return at
}

// Release gives back a result of Take.
func (l *Ledger) Release(grant Grant) {
	l.free, l.slotHeld[grant.Slot] = l.free.Plus(grant.Resources()), false
	for _, name := range grant.GPUs {
		l.gpuHeld[slices.Index(l.gpus, name)] = false
	}
}

// CheckPool refuses a job that names a pool which a cluster's list of pools lacks. An empty list allows any.
func CheckPool(job *plan.Job, pools map[string]float64) *fault.Error {
	if _, known := pools[job.Pool]; known || job.Pool == "" || len(pools) == 0 {
		return nil
	}
	names := strings.Join(slices.Sorted(maps.Keys(pools)), ", ")
	failure := fault.New(fault.Refused, "%sthe cluster has no pool %q; its pools are %s", job.Positions.Prefix("pool"), job.Pool, names)
	failure.InJobFile = true
	return failure.WithNext("name one of those, or leave out pool to use your own share")
}
