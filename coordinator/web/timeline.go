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
	defaultWidth, maxWidth = 1000, 4000
	// maxRows is divided among the executors. Each gets at least one row, and bars overlap if they do not fit.
	maxRows = 64
	// Adjacent attempts narrower than minBarPixels are merged into one bar.
	minBarPixels = 4
	// An attempt is slow if it exceeds the median for its stage and kind by both slowFactor and slowMargin.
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

// A bar represents Count attempts of one class. Log and Step are those of the longest.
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

// slotTime returns how long an attempt held its slot, or has held it so far.
func slotTime(a *protocol.Attempt, now time.Time) time.Duration {
	if a.Started.IsZero() {
		return 0
	}
	return max(0, cmp.Or(a.Ended, now).Sub(a.Started))
}

func drawTimeline(c *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	from, width := c.number("from", 0), min(max(c.number("width", defaultWidth), 1), maxWidth)
	to := c.number("to", max(job.Status.Elapsed.Seconds(), from+0.001))
	if to <= from {
		c.badRequest = errors.New("to must be later than from")
		return nil, c.badRequest
	}
	byExecutor := barsByExecutor(job, attempts)
	t := timeline{From: from, To: to, Lanes: []lane{}}
	for _, name := range slices.Sorted(maps.Keys(byExecutor)) {
		bars := slices.DeleteFunc(byExecutor[name], func(b bar) bool { return b.To < from || b.From > to })
		t.Lanes = append(t.Lanes, pack(name, bars, max(1, maxRows/len(byExecutor)), (to-from)/width))
	}
	return t, nil
}

// barsByExecutor makes a bar for each attempt's time in a slot, and one more for a reduce task's copy phase.
func barsByExecutor(job protocol.Job, attempts []protocol.Attempt) map[string][]bar {
	now, median := job.Until(), medianTimes(attempts)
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
		class := classify(a, slotTime(a, now), median[kindInStage{a.Stage, a.Kind}])
		switch {
		case !a.Started.IsZero():
			if a.Kind == protocol.Reduce && a.Assigned.Before(a.Started) {
				add("copy", a.Assigned, a.Started)
			}
			add(class, a.Started, a.Ended)
		case a.Kind == protocol.Reduce && a.State == protocol.AttemptRunning:
			add("copy", a.Assigned, a.Ended)
		case a.Kind == protocol.Map && (a.State == protocol.AttemptRunning || a.State == protocol.AttemptStopped):
			// This map task never got a slot, so there is nothing to draw.
		default:
			add(class, a.Assigned, a.Ended)
		}
	}
	return bars
}

func classify(a *protocol.Attempt, took, median time.Duration) string {
	switch {
	case a.State == protocol.AttemptFailed || a.State == protocol.AttemptLost || a.State == protocol.AttemptPreempted:
		return string(a.State)
	case a.Sample:
		return "sample"
	case median > 0 && took > slowFactor*median && took > median+slowMargin:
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

// medianTimes returns the median duration of successful attempts, for each stage and kind.
func medianTimes(attempts []protocol.Attempt) map[kindInStage]time.Duration {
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

// pack assigns bars to at most the given number of rows, and merges neighbours that would be too small to see.
// pixel is the width of one pixel in seconds. Only bars of the same class are merged, so a failure stays visible
// among successes.
func pack(executor string, bars []bar, rows int, pixel float64) lane {
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Compare(a.From, b.From) })
	type rowClass struct {
		row     int
		class   string
		running bool
	}
	l, latest := lane{Executor: executor, Bars: []bar{}}, map[rowClass]int{}
	var ends []float64
	for _, b := range bars {
		// Start times come from heartbeats and are approximate, so allow a small overlap within a row.
		b.Row = slices.IndexFunc(ends, func(end float64) bool { return end <= b.From+min(b.longest/4, 0.05) })
		crowded := b.Row < 0 && len(ends) == rows
		if crowded {
			b.Row = slices.Index(ends, slices.Min(ends))
		} else if b.Row < 0 {
			b.Row, ends = len(ends), append(ends, b.To)
		}
		ends[b.Row] = max(ends[b.Row], b.To)
		here := rowClass{b.Row, b.Class, b.Running}
		if at, ok := latest[here]; ok && b.From < l.Bars[at].To+pixel && (crowded || b.longest < minBarPixels*pixel) {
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
