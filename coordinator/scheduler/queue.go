package scheduler

import (
	"cmp"
	"slices"
)

// queueing says whether a task is in its group's queue, and how.
type queueing uint8

const (
	notQueued queueing = iota
	inOrder
	forRetry
	delayedRetry
)

// A queue holds the tasks of a group that wait for an executor.
type queue struct {
	length int
	// retries are assigned first, regardless of locality, and preferably to an executor where they have not failed.
	retries []*task
	ordered stack
	// delayed holds the failed tasks whose retry_wait is not over. They do not count in length.
	delayed []*task
	// locality is nil if no split has a location.
	locality *locality
}

// A stack holds queued tasks, with the next one last. A task may be in several stacks, so a dequeued task is removed lazily,
// when it reaches the top.
type stack []*task

func (s *stack) top() *task {
	for ; len(*s) > 0; *s = (*s)[:len(*s)-1] {
		if t := (*s)[len(*s)-1]; t.queued == inOrder {
			return t
		}
	}
	return nil
}

// queueAll queues the group's unfinished tasks, largest first, so that the last to finish is a small one.
func (g *group) queueAll() {
	tasks := slices.Clone(g.tasks)
	slices.SortStableFunc(tasks, func(a, b *task) int { return cmp.Compare(b.weight, a.weight) })
	for _, t := range slices.Backward(tasks) {
		if !t.done {
			g.queue.add(t)
		}
	}
}

// add puts a task at the head of the queue.
func (q *queue) add(t *task) {
	if t.stage.job.sched.now.Before(t.retryTime()) {
		t.queued, q.delayed = delayedRetry, append(q.delayed, t)
		return
	}
	q.length++
	if slices.ContainsFunc(t.past, func(a *attempt) bool { return a.failedOrLost() && a.executor.schedulable }) {
		t.queued, q.retries = forRetry, append(q.retries, t)
		return
	}
	t.queued, q.ordered = inOrder, append(q.ordered, t)
	if q.locality != nil {
		q.locality.add(t)
	}
}

func (q *queue) remove(t *task) {
	switch t.queued {
	case notQueued:
		return
	case delayedRetry:
		t.queued, q.delayed = notQueued, slices.DeleteFunc(q.delayed, func(other *task) bool { return other == t })
		return
	case forRetry:
		at := slices.Index(q.retries, t)
		q.retries = slices.Delete(q.retries, at, at+1)
	case inOrder:
		if q.locality != nil {
			q.locality.remove(t)
		}
	}
	q.length--
	t.queued = notQueued
}

// next returns the task that an executor should take, or nil. idle is true if the executor has a free slot.
func (q *queue) next(e *executor, idle bool) *task {
	t := q.first(e)
	if t == nil || t.queued == forRetry || q.locality == nil {
		return t
	}
	return q.locality.next(e, q.ordered, idle)
}

// first is like next, but ignores where the splits are.
func (q *queue) first(e *executor) *task {
	if at := slices.IndexFunc(q.retries, e.suitsRetry); at >= 0 {
		return q.retries[at]
	}
	if len(q.retries)+len(q.delayed) > 0 && e.onProbation() {
		return nil
	}
	return q.ordered.top()
}

// dependsOn reports whether an unfinished task has its input on e and on no schedulable executor.
func (q *queue) dependsOn(e *executor) bool {
	return q.locality != nil && q.locality.dependsOn(e, q.ordered)
}
