package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

func (s *stepCheck) tryWithoutCombiner(ctx context.Context) error {
	if !s.combines() {
		return nil
	}
	plain, err := s.run(ctx, variant{layout: s.whole, change: dropCombiner})
	return s.compareCombinerTrial(ctx, plain, err, "left out")
}

func (s *stepCheck) tryCombiner(ctx context.Context) error {
	if !s.combines() {
		return nil
	}
	cut, err := s.run(ctx, variant{layout: s.resplit})
	if err := s.compareCombinerTrial(ctx, cut, err, "on each split"); err != nil {
		return err
	}
	twice, err := s.run(ctx, variant{layout: s.resplit, change: func(stage *plan.Stage) { stage.Shuffle.Reducer, stage.Sink = nil, plan.Sink{} }})
	if err == nil {
		twice, err = s.shuffleOnly(ctx, twice.answer, func(*plan.Stage) {})
	}
	if err := s.compareCombinerTrial(ctx, twice, err, "run twice"); err != nil {
		return err
	}
	s.passed = append(s.passed, "combined never, once and twice")
	return nil
}

// compareCombinerTrial reports a problem if a trial that used the combiner differently failed or changed the
// answer.
func (s *stepCheck) compareCombinerTrial(ctx context.Context, other *trial, err error, how string) error {
	const advice = "a combiner runs any number of times on parts of a key's lines, so it must write what it reads: " +
		"keep a sum and a count, say, rather than a mean. Or remove it"
	if isTaskFailure(err) {
		failure := fault.From(when("with the combiner "+how, err))
		failure.Next = advice
		return s.found(failure)
	} else if err != nil {
		return err
	}
	d, err := s.differs(ctx, other)
	if err != nil || d.none() {
		return err
	}
	return s.found(newFinding(advice, "the combiner changes the answer%s", d.show("run once", how)))
}

// A group is one key's lines.
type group struct {
	key   string
	lines []string
}

func (s *stepCheck) groups() (groups []group) {
	keyOf := record.KeyOf(s.stage.Shuffle.Key)
	for _, line := range s.sorted {
		if key := string(keyOf([]byte(line))); len(groups) == 0 || groups[len(groups)-1].key != key {
			groups = append(groups, group{key: key})
		}
		groups[len(groups)-1].lines = append(groups[len(groups)-1].lines, line)
	}
	return groups
}

// tryLastKey detects a reducer that forgets to print its last key: it prints nothing for a key unless another
// key follows. A reducer that filters keys on purpose omits the key in both cases.
func (s *stepCheck) tryLastKey(ctx context.Context) error {
	if s.stage.Shuffle == nil || !isProcess(s.stage.Shuffle.Reducer) {
		return nil
	}
	groups := s.groups()
	if len(groups) == 1 { // Invent a second key. If the reducer fails on it, the trial finds nothing.
		later := group{key: groups[0].key + "0"}
		for _, line := range groups[0].lines {
			later.lines = append(later.lines, later.key+line[len(groups[0].key):])
		}
		groups = append(groups, later)
	}
	reduce := func(lines ...[]string) (answer []string, ok bool, err error) {
		made, err := s.shuffleOnly(ctx, slices.Concat(lines...), func(stage *plan.Stage) { stage.Sink, stage.Bisect = plan.Sink{}, false })
		if isTaskFailure(err) {
			return nil, false, nil
		} else if err != nil {
			return nil, false, err
		}
		return made.answer, true, nil
	}
	always, _, err := reduce() // This is what the reducer prints for any input, such as a heading.
	if err != nil {
		return err
	}
	for _, at := range s.candidateKeys(groups) {
		key, next := groups[at], groups[at+1]
		var said [3][]string
		for i, lines := range [][]string{key.lines, next.lines, slices.Concat(key.lines, next.lines)} {
			answer, ok, err := reduce(lines)
			said[i] = without(answer, always)
			if err != nil {
				return err
			} else if !ok || i < 2 && len(said[i]) > 0 {
				break
			}
		}
		// Output that appears only once a second key follows suggests a forgotten last key. A reducer that compares
		// neighbouring keys behaves the same way, so it is excused if its output names the second key and not the
		// first.
		if both := strings.Join(said[2], "\n"); len(said[2]) > 0 && (strings.Contains(both, key.key) || !strings.Contains(both, next.key)) {
			return s.found(newFinding("after the loop over its input, write out the key that it still holds",
				"the reducer forgets its last key: it writes nothing for \"%s\" unless another key follows%s",
				abridge(key.key), difference{nil, said[2]}.show("that key alone", "with the next")))
		}
	}
	s.passed = append(s.passed, "the reducer's last key")
	return nil
}

// candidateKeys picks the groups that even a filtering reducer is likely to print: the first, the largest, and
// one that appears in the answer. It never picks the last group.
func (s *stepCheck) candidateKeys(groups []group) []int {
	if len(groups) < 2 {
		return nil
	}
	groups = groups[:len(groups)-1]
	largest := slices.MaxFunc(groups, func(a, b group) int { return cmp.Compare(len(a.lines), len(b.lines)) })
	picked := []int{0, slices.IndexFunc(groups, func(g group) bool { return g.key == largest.key })}
	if len(s.baseline.answer) > 0 {
		line, named := s.baseline.answer[len(s.baseline.answer)/2], 0
		for i, g := range groups {
			if strings.Contains(line, g.key) && (len(g.key) > len(groups[named].key) || !strings.Contains(line, groups[named].key)) {
				named = i
			}
		}
		picked = append(picked, named)
	}
	slices.Sort(picked)
	return slices.Compact(picked)
}

// tryReducers detects a reducer that must see every line. If the engine chooses the number of reducers, that
// is a problem: the answer would be right on a small input and wrong on a large one. If the job sets the
// number, it is only a warning, since a heading or a top ten per part may be intended.
func (s *stepCheck) tryReducers(ctx context.Context) error {
	shuffle := s.stage.Shuffle
	if shuffle == nil || !isProcess(shuffle.Reducer) || shuffle.Reducers == 1 {
		return nil
	}
	const advice = `set reducers = 1 if the reducer must see every line; if it groups by a key that does not end at a tab, set separator = " " or the like`
	var crash *fault.Error
	for i, reducers := range []int{3, 2, 7} { // A few keys could all hash to one partition, so try several counts.
		layout := *s.whole
		layout.Reducers = reducers
		shared, err := s.run(ctx, variant{layout: &layout})
		if isTaskFailure(err) {
			if i == 0 {
				crash = fault.From(when("with several reducers, of which some may get no input", err))
			}
			continue
		}
		if err != nil {
			return err
		}
		d, err := s.differs(ctx, shared)
		if err != nil {
			return err
		}
		if d.none() {
			continue
		}
		finding := newFinding(advice, "the answer depends on the number of reducers%s", d.show("with 1", fmt.Sprint("with ", reducers)))
		if shuffle.Reducers == 0 {
			return s.found(finding)
		}
		s.warn(s.stage, finding)
		return nil
	}
	if crash != nil {
		if crash.Next == plan.FileNameAdvice {
			return s.found(crash)
		}
		crash.Next = "have the reducer accept empty input, or set reducers = 1"
		s.warn(s.stage, crash)
		return nil
	}
	s.passed = append(s.passed, "several reducers")
	return nil
}
