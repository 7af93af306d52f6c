package splitter

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/plan"
)

func TestALaterRoundKeepsWhatTheLoopDoesNotChange(t *testing.T) {
	dir := tree(t, map[string]string{"start": "1\n", "links/a": "a\n", "links/b": "b\n", "fed/1": "2\n", "fed/2": "3\n"})
	source := func(pattern string) plan.Source {
		return plan.Source{Inputs: []plan.Input{{Base: dir, Pattern: pattern}}}
	}
	job := jobOver(dir, plan.Source{})
	stage := &job.Stages[0]
	stage.Sources = []plan.Source{source("start"), source("links"), source("links")}
	stage.Sources[0].Feedback, stage.Sources[1].LoopInvariant = true, true
	stage.Sides = []plan.Side{{Name: "s", Inputs: source("links").Inputs}}
	stage.Shuffle, stage.Repeat = &plan.Shuffle{}, &plan.Repeat{Max: 2}
	first, err := Planner{}.Plan(t.Context(), job, 0, 1)
	must(t, err)

	first.Reducers = 7
	must(t, os.WriteFile(filepath.Join(dir, "links/late"), []byte("c\n"), 0o600))
	fed := []plan.File{{Location: filepath.Join(dir, "fed/1"), Size: 2}, {Location: filepath.Join(dir, "fed/2"), Size: 2}}
	second, err := Planner{Feedback: fed, LastRound: first}.Plan(t.Context(), job, 0, 1)
	must(t, err)
	var read []string
	for _, split := range second.Splits {
		read = append(read, input.Describe(split, dir))
	}
	if want := []string{"fed/1", "fed/2", "links/a", "links/b", "links/a", "links/b"}; !slices.Equal(read, want) {
		t.Errorf("the second round reads %q", read)
	}
	if !maps.Equal(second.Kept, map[int]int{2: 1, 3: 2}) || second.Reducers != 7 || len(second.Sides[0]) != 2 {
		t.Errorf("it keeps %v, with %d reducers and the sides %v", second.Kept, second.Reducers, second.Sides)
	}
}
