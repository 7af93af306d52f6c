package executor

import (
	"context"
	"slices"
	"sync"

	"sluice/fetch/copier"
	"sluice/internal/protocol"
)

// A mapLog is this executor's copy of a stage's log of finished maps. Its reducers share it.
type mapLog struct {
	mu      sync.Mutex
	entries []protocol.MapOutput
	// latest is the position of each map's last entry.
	latest map[int]int
	// grown is closed, and replaced, when entries are added.
	grown chan struct{}
}

func (l *mapLog) length() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

// extend appends the entries of a page that the log does not have yet.
func (l *mapLog) extend(page protocol.MapLogPage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, entry := range page.Entries {
		if page.Cursor+i != len(l.entries) {
			continue
		}
		l.latest[entry.Map] = len(l.entries)
		l.entries = append(l.entries, entry)
	}
	close(l.grown)
	l.grown = make(chan struct{})
}

// read returns the map outputs from the cursor onward, without those that a later entry has withdrawn or replaced, and
// the next cursor. While the log has fewer than length entries, it returns nothing.
func (l *mapLog) read(cursor, length int) (outputs []copier.MapOutput, next int, grown <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; len(l.entries) >= length && cursor < len(l.entries); cursor++ {
		if entry := l.entries[cursor]; entry.ID != "" && l.latest[entry.Map] == cursor {
			outputs = append(outputs, copier.MapOutput(entry))
		}
	}
	return outputs, cursor, l.grown
}

// A mapLogReader is one reduce's copier.MapLog. It never returns a map output that the scheduler withdrew before it
// assigned the reduce. So when a rerun map gives different output, a reduce that is restarted for that reason cannot
// read the old output again.
type mapLogReader struct {
	executor *Executor
	attempt  *trackedAttempt
	cursor   int
}

func (r *mapLogReader) Next(ctx context.Context) ([]copier.MapOutput, error) {
	r.attempt.beganCopying.Store(true)
	for {
		outputs, next, grown := r.attempt.stage.log.read(r.cursor, r.attempt.LogLength)
		r.cursor = next
		if len(outputs) > 0 {
			return outputs, nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *mapLogReader) ReportFetchFailure(output copier.MapOutput, gone bool, cause error) {
	r.executor.fetchFailures.add(protocol.FetchFailure{Attempt: r.attempt.ID, Output: protocol.MapOutput(output), Gone: gone, Cause: cause.Error()})
	r.executor.requestHeartbeat()
}

// maxFetchFailures limits the fetch failures in one heartbeat. Dropping some is safe, since a reduce keeps
// reporting for as long as the failure lasts.
const maxFetchFailures = 512

// A fetchFailureQueue holds fetch failures until the next heartbeat.
type fetchFailureQueue struct {
	mu      sync.Mutex
	waiting []protocol.FetchFailure
}

func (c *fetchFailureQueue) add(failure protocol.FetchFailure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) < maxFetchFailures && !slices.Contains(c.waiting, failure) {
		c.waiting = append(c.waiting, failure)
	}
}

func (c *fetchFailureQueue) take() []protocol.FetchFailure {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.waiting
	c.waiting = nil
	return taken
}
