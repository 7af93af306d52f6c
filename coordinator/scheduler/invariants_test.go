package scheduler

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Check returns an error if the scheduler's state contradicts itself or breaks a rule.
func (s *Scheduler) Check() error {
	var problems []error
	expect := func(holds bool, what string, of any) {
		if !holds {
			problems = append(problems, fmt.Errorf("%v: not so that %s", of, what))
		}
	}
	held, awaited := map[*job]int{}, 0
	for _, e := range s.executors {
		expect(e.live() || (len(e.attempts) == 0 && !e.working && !e.awaited), "a lost executor has nothing", e.name)
		expect(!e.draining || !e.working, "a draining executor gets no work", e.name)
		expect(!e.live() || e.draining || s.working > 0, "some executor works", e.name)
		for _, a := range e.attempts {
			held[a.work.stage.job]++
		}
		if e.awaited {
			awaited++
		}
	}
	expect(awaited == s.awaited, "the awaited are counted", "the register")
	for _, j := range s.jobs {
		expect(held[j] == j.live, "live attempts are counted", j.id)
		expect(j.plan.MaxRunning == 0 || j.wantedAttempts() <= j.plan.MaxRunning, "max_running holds", j.id)
		progress := j.status(s.now).Progress
		expect(progress >= 0 && progress <= 1, "progress is a share", j.id)
		for _, st := range j.stages {
			for _, g := range st.groups() {
				g.check(st.active() && slices.Contains(st.openGroups(), g), expect)
			}
		}
	}
	return errors.Join(problems...)
}

func (g *group) check(open bool, expect func(bool, string, any)) {
	var done, queued, running int
	for _, w := range g.tasks {
		st := w.stage
		running += len(w.running)
		expect(open || len(w.running) == 0, "only open groups run", w)
		expect(len(w.running) <= 1 || (len(w.running) == 2 && st.job.plan.Speculate), "only a back-up runs beside an attempt", w)
		expect(len(w.running) < 2 || w.running[0].executor != w.running[1].executor, "a back-up runs elsewhere", w)
		for _, a := range w.running {
			expect(a.executor.find(a.id) == a && a.wanted(), "an executor has the attempt", w)
			expect(g.kind != protocol.Reduce || a.logLength >= st.cleanFrom, "a reduce has no outdated input", w)
		}
		switch {
		case w.done:
			done++
			expect(w.winner != nil && len(w.running) == 0 && w.queued == notQueued, "a task that is done is no more", w)
			expect(!open || g.kind != protocol.Map || !st.shuffles() || w.winner.executor.live(), "output is on a live executor", w)
		case w.queued != notQueued:
			queued++
			expect(len(w.running) == 0, "a queued task does not run", w)
			expect(slices.Contains(g.queue.retries, w) || slices.Contains(g.queue.ordered, w), "a queued task can be found", w)
		case open:
			expect(len(w.running) > 0 || slices.Contains(st.missing, w), "no task is forgotten", w)
		}
	}
	expect(done == g.done && queued == g.queue.length && running == len(g.running), "tasks are counted", g.kind)
}

func (w *work) String() string { return w.stage.job.id + " " + w.name() }

// CheckRecords returns an error unless the records restore the scheduler's state.
func (s *Scheduler) CheckRecords(now time.Time, records []Record, plans map[string]*plan.Job) error {
	restored := New(s.config)
	if err := restored.Restore(now, records, plans); err != nil {
		return err
	}
	want, got := s.Snapshot(now), restored.Snapshot(now)
	if len(got) != len(want) {
		return fmt.Errorf("restored as\n%+v\nand not\n%+v", got, want)
	}
	for i, record := range want {
		if !bytes.Equal(record.Saved, got[i].Saved) || fmt.Sprint(record.Node) != fmt.Sprint(got[i].Node) {
			return fmt.Errorf("restored as\n%s %v\nand not\n%s %v", got[i].Saved, got[i].Node, record.Saved, record.Node)
		}
	}
	for _, j := range s.jobs {
		if want, got := fmt.Sprint(j.totals()), fmt.Sprint(restored.jobByID[j.id].totals()); got != want {
			return fmt.Errorf("restored counters %s, and not %s", got, want)
		}
	}
	return restored.Check()
}
