package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	// patience is how long one executor must fail to reach another before that is acted on. It lets
	// a brief fault pass, and a dead server be found out by its silence. If several fail to reach a
	// server that still sends heartbeats, sharedPatience is enough.
	patience       = 15 * time.Second
	sharedPatience = 5 * time.Second
	// A cut is taken to have healed after a longer time than a stalled copy needs to complain.
	healsAfter = time.Minute
)

// A cut is a run of complaints that one executor cannot reach another.
type cut struct {
	client, server *executor
	since, last    time.Time
}

// complain weighs a reducer's complaint. An output that is gone is made again. If one stays out of
// reach, one of the two executors is benched and its part in the shuffle is moved.
func (a *attempt) complain(complaint protocol.FetchFailure) {
	st, index := a.work.stage, complaint.Output.Map
	if a.work.group.kind != protocol.Reduce || index < 0 || index >= len(st.maps.tasks) {
		return
	}
	w := st.maps.tasks[index]
	if !w.done || w.winner.id != complaint.Output.ID {
		return // Withdrawn already.
	}
	client, server := a.executor, w.winner.executor
	cause := fault.New(fault.Unreachable, "%s could not copy from %s: %s", client.name, server.name, complaint.Cause)
	if complaint.Gone || client == server {
		st.withdraw(w, cause, false)
		st.redoMissing()
		return
	}
	switch st.noteCut(client, server).blame(st.cuts) {
	case client:
		st.shunClient(client, cause)
	case server:
		st.shunServer(server, cause)
	}
}

func (st *stage) noteCut(client, server *executor) *cut {
	now := client.sched.now
	at := slices.IndexFunc(st.cuts, func(c *cut) bool { return c.client == client && c.server == server && c.stands() })
	if at < 0 {
		st.cuts = slices.DeleteFunc(st.cuts, func(c *cut) bool { return !c.stands() })
		at, st.cuts = len(st.cuts), append(st.cuts, &cut{client: client, server: server, since: now})
	}
	st.cuts[at].last = now
	return st.cuts[at]
}

func (c *cut) stands() bool {
	return c.client.live() && c.server.live() && c.client.sched.now.Sub(c.last) < healsAfter
}

// blame returns the end of the cut that is at fault, or nil if it is too soon to say.
func (c *cut) blame(all []*cut) *executor {
	s := c.client.sched
	lasted := s.now.Sub(c.since)
	if lasted < sharedPatience || s.now.Sub(c.server.heard) >= sharedPatience/2 {
		return nil
	}
	var clients, servers int
	for _, other := range all {
		if other.stands() && other.server == c.server {
			clients++
		}
		if other.stands() && other.client == c.client {
			servers++
		}
	}
	onlyServerWorks := c.server.working && s.working == 1
	switch {
	case clients > servers && !onlyServerWorks:
		return c.server
	case lasted < patience:
		return nil
	case servers > 1 || !c.client.working || onlyServerWorks:
		return c.client
	default:
		return c.server
	}
}

// shunClient moves the reducers that are copying on an executor that cannot reach others.
func (st *stage) shunClient(e *executor, cause *fault.Error) {
	e.bench(cause.Message)
	st.cuts = slices.DeleteFunc(st.cuts, func(c *cut) bool { return c.client == e })
	for _, a := range e.attempts {
		if a.wanted() && a.work.stage == st && a.copying() {
			a.abandon(cause)
		}
	}
}

// shunServer moves the maps of an executor that others cannot reach, finished or not.
func (st *stage) shunServer(e *executor, cause *fault.Error) {
	e.bench(cause.Message)
	st.cuts = slices.DeleteFunc(st.cuts, func(c *cut) bool { return c.server == e })
	for _, a := range e.attempts {
		if a.wanted() && a.work.group == st.maps {
			a.abandon(cause)
		}
	}
	st.withdrawAllOn(e, cause)
}
