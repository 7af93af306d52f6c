package conf

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

func (g *graph) linkLoops() error {
	lastEnd := -1
	for end := range g.steps {
		step := &g.steps[end]
		repeat := step.Repeat
		if repeat == nil {
			continue
		}
		repeat.From = cmp.Or(repeat.From, step.Name)
		start, known := g.index[repeat.From]
		switch {
		case !known:
			return repeat.Errorf("from", "%s", g.unknown(repeat.From))
		case start > end:
			return repeat.Errorf("from", "a loop goes back to an earlier step, but %q comes later; put repeat in the loop's last step", repeat.From)
		case start <= lastEnd:
			return repeat.Errorf("from", "this loop would hold the one that ends at step %q; loops cannot nest or overlap", g.steps[lastEnd].Name)
		case g.path(end, start, map[int]bool{}) == nil:
			return repeat.Errorf("from", "step %q does not read step %q, even through others, so they make no loop", step.Name, repeat.From)
		}
		if err := repeat.markFeedback(g.steps[start : end+1]); err != nil {
			return err
		}
		lastEnd = end
	}
	return nil
}

// markFeedback marks the input that each round's result replaces in the next round: the input of the loop's first
// step, or the named side input or earlier step's result in every step of the loop.
func (r *Repeat) markFeedback(loop []Step) error {
	if r.Feeds == "input" {
		return r.markFeedbackSources(&loop[0])
	}
	if name, isStep := StepOf(r.Feeds); isStep {
		return r.markFeedbackStep(loop, name)
	}
	choices := []string{"input"}
	for _, step := range loop {
		for i := range step.Sides {
			side := &step.Sides[i]
			side.Fed, choices = side.Name == r.Feeds, append(choices, side.Name)
		}
	}
	if slices.Contains(choices, r.Feeds) {
		return nil
	}
	if match := nearest(r.Feeds, choices); match != "" {
		return r.Errorf("feeds", "feeds = %q names no side input in the loop; did you mean %q?", r.Feeds, match)
	}
	return r.Errorf("feeds", `feeds = %q names no side input in the loop; give the first round's with side = { %[1]q = "PATH" }`, r.Feeds)
}

// markFeedbackStep marks the sources and side inputs that read the named step.
func (r *Repeat) markFeedbackStep(loop []Step, name string) error {
	if slices.ContainsFunc(loop, func(step Step) bool { return step.Name == name }) {
		return r.Errorf("feeds", "feeds = %q names a step of the loop; name the earlier step whose result the first round starts from", r.Feeds)
	}
	found, mixed := false, false
	isFed := func(inputs []string) bool {
		reads := slices.ContainsFunc(inputs, func(input string) bool {
			read, isStep := StepOf(input)
			return isStep && read == name
		})
		found, mixed = found || reads, mixed || reads && len(inputs) > 1
		return reads
	}
	for _, step := range loop {
		for i := range step.Sources {
			step.Sources[i].Fed = isFed(slices.Concat(step.Sources[i].Input, step.Sources[i].InputList))
		}
		for i := range step.Sides {
			step.Sides[i].Fed = isFed(step.Sides[i].Input)
		}
	}
	switch {
	case !found:
		return r.Errorf("feeds", "feeds = %q, but no step of the loop reads that", r.Feeds)
	case mixed:
		return r.Errorf("feeds", "feeds = %q, but the loop reads that in one list with other input; give it a [[step.source]] or a side input of its own", r.Feeds)
	}
	return nil
}

func (r *Repeat) markFeedbackSources(step *Step) error {
	found := false
	for i := range step.Sources {
		source := &step.Sources[i]
		source.Fed = source.Inherits || len(step.Sources) == 1
		found = found || source.Fed
	}
	if !found {
		return r.Errorf("feeds", "each source of step %q names its own input, so none is the one that the loop feeds; "+
			"move that source's input up into the step, or feed a side input", step.Name)
	}
	return nil
}

var thresholdPattern = lazyRegexp(`^\s*([^<>=!]*?)\s*([<>=!]=|[<>])\s*(\S+)\s*$`)

func threshold(value any) (*Threshold, error) {
	written, _ := value.(string)
	if parts := thresholdPattern().FindStringSubmatch(written); parts != nil {
		name, badName := counterName(parts[1])
		limit, badLimit := strconv.ParseFloat(parts[3], 64)
		if badName == nil && badLimit == nil && !math.IsNaN(limit) && !math.IsInf(limit, 0) {
			return &Threshold{name, parts[2], limit}, nil
		}
	}
	return nil, expected(`GROUP.NAME, one of < <= == != >= > and a number, such as "kmeans.shift < 0.001"`, value)
}
