package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	// unreachableAfter is how long one executor must fail to reach another before that is acted on. It lets
	// a brief fault pass, and a dead server be found out by its silence. If several fail to reach a
	// server that still sends heartbeats, sharedPatience is enough.
	unreachableAfter       = 15 * time.Second
	unreachableByManyAfter = 5 * time.Second
	// A cut is taken to have healed after a longer time than a stalled copy needs to complain.
	linkHealsAfter = time.Minute
)

// A brokenLink is a run of complaints that one executor cannot reach another.
type brokenLink struct {
	client, server *executor
	since, last    time.Time
}

// handleFetchFailure weighs a reducer's complaint. An output that is gone is made again. If one stays out of
// reach, one of the two executors is benched and its part in the shuffle is moved.
func (a *attempt) handleFetchFailure(failure protocol.FetchFailure) {
	st, index := a.task.stage, failure.Output.Map
	if a.task.group.kind != protocol.Reduce || index < 0 || index >= len(st.maps.tasks) {
		return
	}
	t := st.maps.tasks[index]
	if !t.done || t.winner.id != failure.Output.ID {
		return // Withdrawn already.
	}
	client, server := a.executor, t.winner.executor
	cause := fault.New(fault.Unreachable, "%s could not copy from %s: %s", client.name, server.name, failure.Cause)
	if failure.Gone || client == server {
		st.withdraw(t, cause, false)
		st.redoMissing()
		return
	}
	switch st.noteBrokenLink(client, server).blame(st.brokenLinks) {
	case client:
		st.excludeClient(client, cause)
	case server:
		st.excludeServer(server, cause)
	}
}

func (st *stage) noteBrokenLink(client, server *executor) *brokenLink {
	now := client.sched.now
	at := slices.IndexFunc(st.brokenLinks, func(link *brokenLink) bool {
		return link.client == client && link.server == server && link.stillBroken()
	})
	if at < 0 {
		st.brokenLinks = slices.DeleteFunc(st.brokenLinks, func(link *brokenLink) bool { return !link.stillBroken() })
		at, st.brokenLinks = len(st.brokenLinks), append(st.brokenLinks, &brokenLink{client: client, server: server, since: now})
	}
	st.brokenLinks[at].last = now
	return st.brokenLinks[at]
}

func (link *brokenLink) stillBroken() bool {
	return link.client.live() && link.server.live() && link.client.sched.now.Sub(link.last) < linkHealsAfter
}

// blame returns the end of the cut that is at fault, or nil if it is too soon to say.
func (link *brokenLink) blame(all []*brokenLink) *executor {
	s := link.client.sched
	brokenFor := s.now.Sub(link.since)
	if brokenFor < unreachableByManyAfter || s.now.Sub(link.server.lastHeartbeat) >= unreachableByManyAfter/2 {
		return nil
	}
	var clients, servers int
	for _, other := range all {
		if other.stillBroken() && other.server == link.server {
			clients++
		}
		if other.stillBroken() && other.client == link.client {
			servers++
		}
	}
	onlyServerWorks := link.server.schedulable && s.schedulable == 1
	switch {
	case clients > servers && !onlyServerWorks:
		return link.server
	case brokenFor < unreachableAfter:
		return nil
	case servers > 1 || !link.client.schedulable || onlyServerWorks:
		return link.client
	default:
		return link.server
	}
}

// excludeClient moves the reducers that are copying on an executor that cannot reach others.
func (st *stage) excludeClient(e *executor, cause *fault.Error) {
	e.exclude(cause.Message)
	st.brokenLinks = slices.DeleteFunc(st.brokenLinks, func(link *brokenLink) bool { return link.client == e })
	for _, a := range e.attempts {
		if a.wanted() && a.task.stage == st && a.copying() {
			a.abandon(cause)
		}
	}
}

// excludeServer moves the maps of an executor that others cannot reach, finished or not.
func (st *stage) excludeServer(e *executor, cause *fault.Error) {
	e.exclude(cause.Message)
	st.brokenLinks = slices.DeleteFunc(st.brokenLinks, func(link *brokenLink) bool { return link.server == e })
	for _, a := range e.attempts {
		if a.wanted() && a.task.group == st.maps {
			a.abandon(cause)
		}
	}
	st.withdrawAllOn(e, cause)
}
