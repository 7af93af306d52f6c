package web

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"sluice/internal/protocol"
)

const (
	defaultWidth, mostWidth = 1000, 4000
	// mostRows is shared among the executors. Each has at least one, and what does not fit overlaps.
	mostRows = 64
	// leastBar is the pixels below which neighbouring attempts become one bar.
	leastBar = 4
	// An attempt is slow if it takes slowFactor times as long as is usual for its kind in its stage,
	// and slowMargin more.
	slowFactor, slowMargin = 2, time.Second
)

// A timeline is a job's attempts as bars. Its size depends on the width asked for and on the number
// of executors, not of attempts. Times are seconds since the job was submitted.
type timeline struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Lanes []lane  `json:"lanes"`
}

type lane struct {
	Executor string `json:"executor"`
	Rows     int    `json:"rows"`
	Bars     []bar  `json:"bars"`
}

// A bar stands for Count attempts of one class, and names the longest.
type bar struct {
	Row     int     `json:"row"`
	From    float64 `json:"from"`
	To      float64 `json:"to"`
	Class   string  `json:"class"`
	Running bool    `json:"running,omitempty"`
	Count   int     `json:"count"`
	Log     string  `json:"log"`
	Step    string  `json:"step"`

	attempt *protocol.Attempt
	longest float64
}

// slotTime is how long an attempt has held a slot by now.
func slotTime(a *protocol.Attempt, now time.Time) time.Duration {
	if a.Started.IsZero() {
		return 0
	}
	return max(0, cmp.Or(a.Ended, now).Sub(a.Started))
}

func drawTimeline(c *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	from, width := c.number("from", 0), min(max(c.number("width", defaultWidth), 1), mostWidth)
	to := c.number("to", max(job.Status.Elapsed.Seconds(), from+0.001))
	if to <= from {
		c.misuse = errors.New("to must be later than from")
		return nil, c.misuse
	}
	byExecutor := barsByExecutor(job, attempts)
	t := timeline{From: from, To: to, Lanes: []lane{}}
	for _, name := range slices.Sorted(maps.Keys(byExecutor)) {
		bars := slices.DeleteFunc(byExecutor[name], func(b bar) bool { return b.To < from || b.From > to })
		t.Lanes = append(t.Lanes, pack(name, bars, max(1, mostRows/len(byExecutor)), (to-from)/width))
	}
	return t, nil
}

// barsByExecutor gives each attempt a bar for its time in a slot, and a reduce another for the time before.
func barsByExecutor(job protocol.Job, attempts []protocol.Attempt) map[string][]bar {
	now, usual := job.Until(), usualTimes(attempts)
	bars := map[string][]bar{}
	for i := range attempts {
		a := &attempts[i]
		add := func(class string, from, to time.Time) {
			b := bar{Class: class, Running: to.IsZero(), Count: 1, Step: a.Step, attempt: a}
			b.From = from.Sub(job.Submitted).Seconds()
			b.To = max(b.From, cmp.Or(to, now).Sub(job.Submitted).Seconds())
			b.longest = b.To - b.From
			bars[a.Executor] = append(bars[a.Executor], b)
		}
		class := classify(a, slotTime(a, now), usual[kindInStage{a.Stage, a.Kind}])
		switch {
		case !a.Started.IsZero():
			if a.Kind == protocol.Reduce && a.Assigned.Before(a.Started) {
				add("copy", a.Assigned, a.Started)
			}
			add(class, a.Started, a.Ended)
		case a.Kind == protocol.Reduce && a.State == protocol.AttemptRunning:
			add("copy", a.Assigned, a.Ended)
		case a.Kind == protocol.Map && (a.State == protocol.AttemptRunning || a.State == protocol.AttemptStopped):
			// It has only waited.
		default:
			add(class, a.Assigned, a.Ended)
		}
	}
	return bars
}

func classify(a *protocol.Attempt, took, usual time.Duration) string {
	switch {
	case a.State == protocol.AttemptFailed || a.State == protocol.AttemptLost:
		return string(a.State)
	case usual > 0 && took > slowFactor*usual && took > usual+slowMargin:
		return "slow"
	case a.State == protocol.AttemptStopped:
		return string(a.State)
	case a.Number > 1:
		return "retry"
	default:
		return string(a.Kind)
	}
}

type kindInStage struct {
	stage int
	kind  protocol.TaskKind
}

// usualTimes are the medians of the attempts that succeeded.
func usualTimes(attempts []protocol.Attempt) map[kindInStage]time.Duration {
	times := map[kindInStage][]time.Duration{}
	for i := range attempts {
		if a := &attempts[i]; a.State == protocol.AttemptSucceeded {
			key := kindInStage{a.Stage, a.Kind}
			times[key] = append(times[key], slotTime(a, a.Ended))
		}
	}
	medians := map[kindInStage]time.Duration{}
	for key, all := range times {
		slices.Sort(all)
		medians[key] = all[(len(all)-1)/2]
	}
	return medians
}

// pack lays bars out in at most so many rows, and joins those of a class that could not be told
// apart where a pixel is so many seconds. So a failure never vanishes among successes.
func pack(executor string, bars []bar, rows int, pixel float64) lane {
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Compare(a.From, b.From) })
	type place struct {
		row     int
		class   string
		running bool
	}
	l, latest := lane{Executor: executor, Bars: []bar{}}, map[place]int{}
	var ends []float64
	for _, b := range bars {
		// Heartbeats date an attempt only roughly, so one may seem to start before its slot was free.
		b.Row = slices.IndexFunc(ends, func(end float64) bool { return end <= b.From+min(b.longest/4, 0.05) })
		crowded := b.Row < 0 && len(ends) == rows
		if crowded {
			b.Row = slices.Index(ends, slices.Min(ends))
		} else if b.Row < 0 {
			b.Row, ends = len(ends), append(ends, b.To)
		}
		ends[b.Row] = max(ends[b.Row], b.To)
		here := place{b.Row, b.Class, b.Running}
		if at, ok := latest[here]; ok && b.From < l.Bars[at].To+pixel && (crowded || b.longest < leastBar*pixel) {
			l.Bars[at].join(b)
			continue
		}
		latest[here], l.Bars = len(l.Bars), append(l.Bars, b)
	}
	for i := range l.Bars {
		b := &l.Bars[i]
		b.Log, b.From, b.To = b.attempt.LogName(), math.Round(b.From*1e4)/1e4, math.Round(b.To*1e4)/1e4
	}
	l.Rows = max(1, len(ends))
	return l
}

func (b *bar) join(other bar) {
	b.To, b.Count = max(b.To, other.To), b.Count+1
	if other.longest > b.longest {
		b.attempt, b.longest, b.Step = other.attempt, other.longest, other.Step
	}
}
