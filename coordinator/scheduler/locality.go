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
	// An executor with a free slot leaves a task to those that hold its split for rackWait if it is
	// in the same rack, and otherwise for anywhereWait.
	rackWait     = 2 * time.Second
	anywhereWait = 3 * time.Second
	// lookahead is how far down a host's stack to look for the best of equally large tasks.
	lookahead = 64
	// heldWeight is how many tasks that a host might take delay it as much as one that it has.
	heldWeight = 3
)

// locality indexes a queue's ordered tasks by where their splits are.
type locality struct {
	places []*place
	// at gives the places of each task.
	at    [][]int32
	byKey map[string][]*place
	// homeless holds the tasks that no working executor is near. Like place.server and
	// place.hostless, it is right as of membership.
	homeless   stack
	membership int
	// passedOver is since when each executor has had a free slot and no task nearby.
	passedOver map[*executor]time.Time
}

// A place is a host or a rack.
type place struct {
	rack bool
	// server is a working executor that is there, or nil.
	server *executor
	tasks  stack
	queued int
	// hostless holds a rack's tasks whose hosts are not served.
	hostless stack
}

func newLocality(found protocol.ListingResult) *locality {
	if len(found.Locations) == 0 {
		return nil
	}
	l := &locality{at: found.SplitLocations, byKey: map[string][]*place{}, membership: -1, passedOver: map[*executor]time.Time{}}
	for _, name := range found.Locations {
		name = strings.ToLower(name)
		p := &place{rack: strings.HasPrefix(name, "/")}
		l.places, l.byKey[name] = append(l.places, p), append(l.byKey[name], p)
		if short, qualified := shortName(name); qualified && !p.rack {
			l.byKey[short+"."] = append(l.byKey[short+"."], p)
		}
	}
	return l
}

// placeKeys are the keys of the places that an executor is at. A short host name matches any
// qualified one that starts with it, but two qualified ones must be the same.
func placeKeys(name string, machine protocol.Machine) []string {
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

func (l *locality) placesOf(e *executor) (places []*place) {
	for _, key := range e.placeKeys {
		places = append(places, l.byKey[key]...)
	}
	return places
}

func (l *locality) add(w *work) {
	for _, at := range l.at[w.index] {
		p := l.places[at]
		p.tasks, p.queued = append(p.tasks, w), p.queued+1
	}
	l.fileIfHostless(w)
}

func (l *locality) remove(w *work) {
	for _, at := range l.at[w.index] {
		l.places[at].queued--
	}
}

func (l *locality) hostServed(w *work) bool {
	return slices.ContainsFunc(l.at[w.index], func(at int32) bool { return l.places[at].server != nil && !l.places[at].rack })
}

// fileIfHostless puts a task whose hosts have no executor where the nearest find it at once.
func (l *locality) fileIfHostless(w *work) {
	if l.hostServed(w) {
		return
	}
	homeless := true
	for _, at := range l.at[w.index] {
		if p := l.places[at]; p.server != nil {
			p.hostless, homeless = append(p.hostless, w), false
		}
	}
	if homeless {
		l.homeless = append(l.homeless, w)
	}
}

// refresh catches up with executors that have come and gone.
func (l *locality) refresh(s *Scheduler, ordered stack) {
	if l.membership == s.membership {
		return
	}
	l.membership, l.homeless = s.membership, nil
	for _, p := range l.places {
		p.server, p.hostless = nil, nil
	}
	for _, e := range s.executors {
		for _, p := range l.placesOf(e) {
			if e.working {
				p.server = e
			}
		}
	}
	for _, w := range ordered {
		if w.queued == inOrder {
			l.fileIfHostless(w)
		}
	}
}

// next returns the largest task that no executor is nearer to, or else, once this one has waited,
// any other. The last of ordered must be queued.
func (l *locality) next(e *executor, ordered stack, idle bool) *work {
	l.refresh(e.sched, ordered)
	var local, inRack *work
	nearest, own := l.homeless.top(), l.placesOf(e)
	for _, p := range own {
		if p.rack {
			inRack, nearest = larger(inRack, p.tasks.top()), larger(p.hostless.top(), nearest)
		} else {
			local = larger(local, l.leastLikelyTaken(p, own))
		}
	}
	if w := larger(local, nearest); w != nil || !idle {
		delete(l.passedOver, e)
		return w
	}
	since, waiting := l.passedOver[e]
	switch waited := e.sched.now.Sub(since); {
	case !waiting:
		l.passedOver[e] = e.sched.now
	case waited >= rackWait && inRack != nil:
		return inRack
	case waited >= anywhereWait:
		return ordered.top()
	}
	return nil
}

// larger returns the larger of two tasks that may be nil, and the first if they are equal.
func larger(a, b *work) *work {
	if a == nil || (b != nil && b.weight > a.weight) {
		return b
	}
	return a
}

// leastLikelyTaken picks, among a host's largest tasks, the one whose other hosts have the most
// still to do. Hosts then run out of local work together, and few have to take another's.
func (l *locality) leastLikelyTaken(host *place, own []*place) *work {
	best, bestBacklog := host.tasks.top(), -1
	for _, w := range slices.Backward(host.tasks[max(0, len(host.tasks)-lookahead):]) {
		if w.queued != inOrder || w.weight != best.weight {
			continue
		}
		backlog := math.MaxInt
		for _, at := range l.at[w.index] {
			if p := l.places[at]; p.server != nil && !p.rack && !slices.Contains(own, p) {
				backlog = min(backlog, p.queued+heldWeight*len(p.server.attempts))
			}
		}
		if backlog > bestBacklog {
			best, bestBacklog = w, backlog
		}
	}
	return best
}

func (l *locality) dependsOn(e *executor, ordered stack) bool {
	l.refresh(e.sched, ordered)
	return slices.ContainsFunc(l.placesOf(e), func(p *place) bool {
		return !p.rack && slices.ContainsFunc(p.tasks, func(w *work) bool { return !w.done && !l.hostServed(w) })
	})
}

// countLocality returns a map's counters, with how near to its split it ran.
func (w *work) countLocality(e *executor, counters counter.Set) counter.Set {
	l := w.group.queue.locality
	if l == nil {
		return counters
	}
	key, own := "", l.placesOf(e)
	for _, at := range l.at[w.index] {
		switch p := l.places[at]; {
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
