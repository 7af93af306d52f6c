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
			problems = append(problems, fmt.Errorf("%v: broken invariant: %s", of, what))
		}
	}
	held, heldByStage, unreported := map[*job]int{}, map[*stage]int{}, 0
	for _, e := range s.executors {
		expect(e.live() || (len(e.attempts) == 0 && !e.schedulable && !e.unreported), "a lost executor has nothing", e.name)
		expect(!e.draining || !e.schedulable, "a draining executor gets no work", e.name)
		expect(!e.live() || e.draining || s.schedulable > 0, "some executor works", e.name)
		for _, a := range e.attempts {
			held[a.task.stage.job]++
			heldByStage[a.task.stage]++
			expect(!a.ahead || a.recalled || a.task.group.timing.Tasks > 0, "only maps that are known to be short are queued ahead", a.task)
		}
		sent := e.reservedBy(func(a *attempt) bool {
			return a.task.group.kind == protocol.Map && !a.ahead && a.progress.Phase != protocol.PhaseWaiting
		})
		// Later, attempts that a replaced coordinator sent may turn up beside them.
		justSent := slices.ContainsFunc(e.attempts, func(a *attempt) bool {
			return a.reported == 0 && a.started.Equal(s.now) && !a.ahead && a.task.group.kind == protocol.Map
		})
		expect(!justSent || !overbooked(e.machine.Offer().Minus(sent)), "a map that is not queued ahead fits when it is sent", e.name)
		if e.unreported {
			unreported++
		}
	}
	expect(unreported == s.unreported, "unreported executors are counted", "the executors")
	for _, j := range s.jobs {
		expect(held[j] == j.live, "live attempts are counted", j.id)
		expect(j.plan.MaxRunning == 0 || j.wantedAttempts() <= j.plan.MaxRunning, "max_running holds", j.id)
		progress := j.status(s.now).Progress
		expect(progress >= 0 && progress <= 1, "progress is a share", j.id)
		for _, st := range j.stages {
			expect(heldByStage[st] == st.live, "a step's live attempts are counted", j.id)
			expect(st.wantedAttempts() <= st.capped(st.wantedAttempts()), "a step's max_running holds", j.id)
			for _, g := range st.groups() {
				g.check(st.active() && slices.Contains(st.openGroups(), g), expect)
			}
		}
	}
	return errors.Join(problems...)
}

func (g *group) check(open bool, expect func(bool, string, any)) {
	var done, queued, running int
	var reserved protocol.Resources
	for _, t := range g.tasks {
		st := t.stage
		running += len(t.running)
		expect(open || len(t.running) == 0, "only open groups run", t)
		expect(len(t.running) <= 1 || (len(t.running) == 2 && st.job.plan.Speculate), "only a speculative attempt runs beside an attempt", t)
		expect(len(t.running) < 2 || t.running[0].executor != t.running[1].executor, "a speculative attempt runs elsewhere", t)
		for _, a := range t.running {
			reserved = reserved.Plus(g.need.reserve(a.executor))
			expect(a.executor.find(a.id) == a && a.wanted(), "an executor has the attempt", t)
			expect(g.kind != protocol.Reduce || a.logLength >= st.cleanFrom, "a reduce has no outdated input", t)
		}
		switch {
		case t.done:
			done++
			expect(t.winner != nil && len(t.running) == 0 && t.queued == notQueued, "a task that is done is no more", t)
			expect(!open || g.kind != protocol.Map || !st.shuffles() || t.winner.executor.live(), "output is on a live executor", t)
		case t.queued == delayedRetry:
			expect(len(t.running) == 0 && slices.Contains(g.queue.delayed, t), "a delayed task can be found", t)
		case t.queued != notQueued:
			queued++
			expect(len(t.running) == 0, "a queued task does not run", t)
			expect(slices.Contains(g.queue.retries, t) || slices.Contains(g.queue.ordered, t), "a queued task can be found", t)
		case open:
			expect(len(t.running) > 0 || slices.Contains(st.missing, t), "no task is forgotten", t)
		}
	}
	expect(done == g.done && queued == g.queue.length && running == len(g.running), "tasks are counted", g.kind)
	expect(reserved == g.reserved, "reservations are counted", g.kind)
}

func (t *task) String() string { return t.stage.job.id + " " + t.name() }

// CheckRecords returns an error unless the records restore the scheduler's state.
func (s *Scheduler) CheckRecords(now time.Time, records []JournalRecord, plans map[string]*plan.Job) error {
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
			return fmt.Errorf("restored as\n%.2000s %v\nand not\n%.2000s %v", got[i].Saved, got[i].Node, record.Saved, record.Node)
		}
	}
	for _, j := range s.jobs {
		if want, got := fmt.Sprint(j.totals()), fmt.Sprint(restored.jobByID[j.id].totals()); got != want {
			return fmt.Errorf("restored counters %s, and not %s", got, want)
		}
	}
	return restored.Check()
}
