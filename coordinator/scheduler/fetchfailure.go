package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	// unreachableAfter is how long fetches from one executor must keep failing before the scheduler acts. That lets a brief
	// fault pass, and lets missed heartbeats expose a dead server first. unreachableByManyAfter applies when several
	// executors fail to reach a server that still sends heartbeats.
	unreachableAfter       = 15 * time.Second
	unreachableByManyAfter = 5 * time.Second
	// A link counts as healed after linkHealsAfter without a failure, which is longer than a stalled fetch takes to fail.
	linkHealsAfter = time.Minute
)

// A brokenLink is a series of fetch failures between a reducer's executor (client) and a map output's (server).
type brokenLink struct {
	client, server *executor
	since, last    time.Time
}

// handleFetchFailure handles a reducer's report that it could not fetch a map output. A missing or corrupt output is
// recomputed. If the server stays unreachable, one end of the link is excluded and its shuffle work moves elsewhere.
func (a *attempt) handleFetchFailure(failure protocol.FetchFailure) {
	st, index := a.task.stage, failure.Output.Map
	if a.task.group.kind != protocol.Reduce || index < 0 || index >= len(st.maps.tasks) {
		return
	}
	t := st.maps.tasks[index]
	if !t.done || t.winner.id != failure.Output.ID {
		return // The output has already been withdrawn.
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

// blame returns the executor at fault, or nil if it is too soon to say. If clients A and B both fail to reach C, then C is
// at fault. If A fails to reach both C and D, then A is. A lone broken link is blamed on the server, unless the server is
// the only executor left to run tasks.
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

// excludeClient excludes an executor that cannot fetch from others, and reschedules its reducers that are still
// copying.
func (st *stage) excludeClient(e *executor, cause *fault.Error) {
	e.exclude(cause.Message)
	st.brokenLinks = slices.DeleteFunc(st.brokenLinks, func(link *brokenLink) bool { return link.client == e })
	for _, a := range e.attempts {
		if a.wanted() && a.task.stage == st && a.copying() {
			a.abandon(cause)
		}
	}
}

// excludeServer excludes an executor that others cannot fetch from, and reruns its maps, finished or not.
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
