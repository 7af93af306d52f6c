package jobfile

import (
	"slices"
	"testing"
)

func TestLoopInvariantSources(t *testing.T) {
	const loop = places + "reducer = 'python3 reduce.py'\nrepeat.max = 2\n"
	const sources = "\n[[source]]\n[[source]]\ninput = 'links'\n"
	for settings, want := range map[string]bool{
		loop + sources:                                         true,
		loop + sources + "mapper = 'cut -f1'":                  true,
		loop + sources + "mapper = 'python3 plain.py'":         true,
		loop + "side.s = 'table'" + sources + "mapper = 'cat'": true,
		loop + "total_order = true" + sources:                  false,

		loop + "side.s = 'table'\nrepeat.feeds = 's'" + sources:                    true,
		loop + "side.s = 'table'\nrepeat.feeds = 's'" + sources + "mapper = 'cat'": false,
		places + "reducer = 'cat'" + sources:                                       false,
	} {
		path := writeJob(t, settings, "reduce.py", "print(2)", "plain.py", "print(1)")
		stages := mustCompile(t, path, Overrides{}).Stages
		fed, other := stages[len(stages)-1].Sources[0], stages[len(stages)-1].Sources[1]
		if other.LoopInvariant != want || fed.Feedback && fed.LoopInvariant {
			t.Errorf("%s\nsteady is %v and %v", settings, fed.LoopInvariant, other.LoopInvariant)
		}
	}
}

func TestALoopHoldsItsFirstStepsSampler(t *testing.T) {
	job := mustCompile(t, writeJob(t, places+`step = [
		{ name = "before", total_order = true }, { name = "a", total_order = true },
		{ name = "b", repeat = { from = "a", max = 2 } }, { name = "after", total_order = true, reducers = 1 }]`), Overrides{})
	var names []string
	for i, stage := range job.Stages {
		names = append(names, stage.Name+map[bool]string{true: " loops"}[job.LoopOf(i) != nil])
	}
	if want := []string{"before:sample", "before", "a:sample loops", "a loops", "b loops", "after"}; !slices.Equal(names, want) {
		t.Errorf("got %q", names)
	}
}
