package scheduler

import (
	"maps"
	"math"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

const (
	// Delay scheduling: an idle executor waits rackWait before it takes a task whose split is on another host in its rack,
	// and anywhereWait before it takes any other.
	rackWait     = 2 * time.Second
	anywhereWait = 3 * time.Second
	// lookahead is how many of a host's tasks leastLikelyTaken examines.
	lookahead = 64
	// In estimating how busy a host is, each running task counts as heldWeight queued ones.
	heldWeight = 3
)

// locality indexes a queue's tasks by the hosts and racks that hold their splits.
type locality struct {
	need      *need
	locations []*location
	// at gives each task's locations, as indexes into locations.
	at    [][]int32
	byKey map[string][]*location
	// noPreference holds the tasks with no schedulable executor on their hosts or racks. When executors join or leave,
	// refresh rebuilds it, along with each location's server and rackOnly.
	noPreference stack
	membership   int
	// idleSince records since when each executor has had a free slot but no nearby task.
	idleSince map[*executor]time.Time
}

// A location is a host or a rack.
type location struct {
	rack bool
	// server is an executor at this location that can run the tasks, or nil.
	server *executor
	tasks  stack
	queued int
	// rackOnly holds a rack's tasks whose hosts have no schedulable executor.
	rackOnly stack
}

func newLocality(listing protocol.ListingResult, need *need) *locality {
	if len(listing.Locations) == 0 {
		return nil
	}
	l := &locality{need: need, at: listing.SplitLocations, byKey: map[string][]*location{}, membership: -1, idleSince: map[*executor]time.Time{}}
	for _, name := range listing.Locations {
		name = strings.ToLower(name)
		p := &location{rack: strings.HasPrefix(name, "/")}
		l.locations, l.byKey[name] = append(l.locations, p), append(l.byKey[name], p)
		if short, qualified := shortName(name); qualified && !p.rack {
			l.byKey[short+"."] = append(l.byKey[short+"."], p)
		}
	}
	return l
}

// locationKeys returns the keys of locality.byKey that match an executor. The short name node1 matches node1.example.com,
// but two qualified names must be equal.
func locationKeys(name string, machine protocol.Machine) []string {
	hosts := append([]string{name}, machine.Hosts...)
	if address, err := url.Parse(machine.Address); err == nil && address.Hostname() != "" {
		hosts = append(hosts, address.Hostname())
	}
	var keys []string
	for _, host := range hosts {
		host = strings.ToLower(host)
		if short, qualified := shortName(host); qualified {
			keys = append(keys, host, short)
		} else {
			keys = append(keys, host, host+".")
		}
	}
	if machine.Rack != "" {
		keys = append(keys, "/"+strings.ToLower(strings.TrimPrefix(machine.Rack, "/")))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func shortName(host string) (short string, qualified bool) {
	if _, err := netip.ParseAddr(host); err == nil {
		return host, false
	}
	short, _, qualified = strings.Cut(host, ".")
	return short, qualified
}

func (l *locality) locationsOf(e *executor) (locations []*location) {
	for _, key := range e.locationKeys {
		locations = append(locations, l.byKey[key]...)
	}
	return locations
}

func (l *locality) add(t *task) {
	for _, at := range l.at[t.index] {
		p := l.locations[at]
		p.tasks, p.queued = append(p.tasks, t), p.queued+1
	}
	l.indexIfNoHost(t)
}

func (l *locality) remove(t *task) {
	for _, at := range l.at[t.index] {
		l.locations[at].queued--
	}
}

func (l *locality) hostServed(t *task) bool {
	return slices.ContainsFunc(l.at[t.index], func(at int32) bool { return l.locations[at].server != nil && !l.locations[at].rack })
}

// indexIfNoHost handles a task none of whose hosts has an executor. It lists the task under each of its racks that has
// one or, failing that, in noPreference.
func (l *locality) indexIfNoHost(t *task) {
	if l.hostServed(t) {
		return
	}
	noPreference := true
	for _, at := range l.at[t.index] {
		if p := l.locations[at]; p.server != nil {
			p.rackOnly, noPreference = append(p.rackOnly, t), false
		}
	}
	if noPreference {
		l.noPreference = append(l.noPreference, t)
	}
}

// refresh rebuilds the index if executors have joined or left.
func (l *locality) refresh(s *Scheduler, ordered stack) {
	if l.membership == s.membership {
		return
	}
	l.membership, l.noPreference = s.membership, nil
	for _, p := range l.locations {
		p.server, p.rackOnly = nil, nil
	}
	for _, e := range s.executors {
		for _, p := range l.locationsOf(e) {
			if l.need.runsOn(e) {
				p.server = e
			}
		}
	}
	for _, t := range ordered {
		if t.queued == inOrder {
			l.indexIfNoHost(t)
		}
	}
}

// next returns the largest task for which no executor is nearer than e. Once e has been idle long enough, it returns a
// task from e's rack, and later any task. The stack `ordered` holds all the tasks by size, and its top one must still
// be queued.
func (l *locality) next(e *executor, ordered stack, idle bool) *task {
	l.refresh(e.sched, ordered)
	var local, inRack *task
	nearest, own := l.noPreference.top(), l.locationsOf(e)
	for _, p := range own {
		if p.rack {
			inRack, nearest = larger(inRack, p.tasks.top()), larger(p.rackOnly.top(), nearest)
		} else {
			local = larger(local, l.leastLikelyTaken(p, own))
		}
	}
	if t := larger(local, nearest); t != nil || !idle {
		delete(l.idleSince, e)
		return t
	}
	since, waiting := l.idleSince[e]
	switch waited := e.sched.now.Sub(since); {
	case !waiting:
		l.idleSince[e] = e.sched.now
	case waited >= rackWait && inRack != nil:
		return inRack
	case waited >= anywhereWait:
		return ordered.top()
	}
	return nil
}

// larger returns the larger of two tasks that may be nil, and the first if they are equal.
func larger(a, b *task) *task {
	if a == nil || (b != nil && b.weight > a.weight) {
		return b
	}
	return a
}

// leastLikelyTaken picks, among a host's largest tasks, the one whose other replicas are on the busiest hosts. Hosts then
// run out of local tasks at about the same time, so few maps read remotely.
func (l *locality) leastLikelyTaken(host *location, own []*location) *task {
	best, bestBacklog := host.tasks.top(), -1
	for _, t := range slices.Backward(host.tasks[max(0, len(host.tasks)-lookahead):]) {
		if t.queued != inOrder || t.weight != best.weight {
			continue
		}
		backlog := math.MaxInt
		for _, at := range l.at[t.index] {
			if p := l.locations[at]; p.server != nil && !p.rack && !slices.Contains(own, p) {
				backlog = min(backlog, p.queued+heldWeight*len(p.server.attempts))
			}
		}
		if backlog > bestBacklog {
			best, bestBacklog = t, backlog
		}
	}
	return best
}

func (l *locality) dependsOn(e *executor, ordered stack) bool {
	l.refresh(e.sched, ordered)
	return slices.ContainsFunc(l.locationsOf(e), func(p *location) bool {
		return !p.rack && slices.ContainsFunc(p.tasks, func(t *task) bool { return !t.done && !l.hostServed(t) })
	})
}

// countLocality returns a map's counters, plus map.local or map.rack_local if it ran near its split.
func (t *task) countLocality(e *executor, counters counter.Set) counter.Set {
	l := t.group.queue.locality
	if l == nil {
		return counters
	}
	key, own := "", l.locationsOf(e)
	for _, at := range l.at[t.index] {
		switch p := l.locations[at]; {
		case !slices.Contains(own, p):
		case !p.rack:
			key = counter.MapLocal
		case key == "":
			key = counter.MapRackLocal
		}
	}
	if key == "" {
		return counters
	}
	counted := counter.Set{key: 1}
	maps.Copy(counted, counters)
	return counted
}
