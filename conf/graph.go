package conf

import (
	"fmt"
	"slices"
	"strings"
)

// A graph records which steps read the results of which other steps.
type graph struct {
	steps []Step
	index map[string]int
	// reads holds, for each step, the steps whose results it reads.
	reads [][]reference
}

// A reference is one use of step:NAME, with the table and key where it is written.
type reference struct {
	name  string
	table Table
	key   string
}

// link connects the steps: it fills in default inputs, marks the inputs that receive a loop's feedback, and rejects
// cycles and unused steps.
func (j *Job) link() error {
	g := graph{steps: j.Steps, index: map[string]int{}}
	for i := range g.steps {
		step := &g.steps[i]
		if _, taken := g.index[step.Name]; taken {
			return step.Errorf("name", "two steps are named %q; rename one", step.Name)
		}
		g.index[step.Name] = i
		for s := range step.Sources {
			if source := &step.Sources[s]; source.Input == nil && source.InputList == nil && i > 0 {
				source.Input = []string{stepPrefix + g.steps[i-1].Name}
			}
		}
		g.reads = append(g.reads, step.references())
	}
	for _, check := range []func() error{g.checkReferences, g.linkLoops, g.checkUse} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Step) references() (all []reference) {
	add := func(inputs []string, table Table, key string) {
		for _, input := range inputs {
			if name, ok := StepOf(input); ok {
				all = append(all, reference{name, table, key})
			}
		}
	}
	for _, source := range s.Sources {
		add(source.Input, source.Table, "input")
	}
	for _, side := range s.Sides {
		add(side.Input, side.Table, side.Name)
	}
	return all
}

func (g *graph) checkReferences() error {
	for i, references := range g.reads {
		for _, r := range references {
			read, known := g.index[r.name]
			if !known {
				return r.table.Errorf(r.key, "%s", g.unknown(r.name))
			}
			if read < i {
				continue
			}
			if path := g.path(read, i, map[int]bool{}); path != nil {
				return r.table.Errorf(r.key, "the steps form a cycle: %s reads %s; to loop, use repeat",
					g.steps[i].Name, strings.Join(path, ", which reads "))
			}
			return r.table.Errorf(r.key, "step %q comes later than %q, which reads it; move it up, for the last step writes the output",
				r.name, g.steps[i].Name)
		}
	}
	return nil
}

func (g *graph) unknown(name string) string {
	var names []string
	for _, step := range g.steps {
		names = append(names, step.Name)
	}
	if match := nearest(name, names); match != "" {
		return fmt.Sprintf("no step is named %q; did you mean %q?", name, match)
	}
	return fmt.Sprintf("no step is named %q; the steps are %.200s", name, strings.Join(names, ", "))
}

// path returns the names of a chain of steps in which each reads the next, or nil if there is no such chain.
func (g *graph) path(from, to int, seen map[int]bool) []string {
	if from == to {
		return []string{g.steps[to].Name}
	}
	seen[from] = true
	for _, r := range g.reads[from] {
		if next, known := g.index[r.name]; known && !seen[next] {
			if rest := g.path(next, to, seen); rest != nil {
				return slices.Insert(rest, 0, g.steps[from].Name)
			}
		}
	}
	return nil
}

// checkUse rejects a step that the output does not depend on. Most likely a later step was meant to read it.
func (g *graph) checkUse() error {
	used := make([]bool, len(g.steps))
	used[len(used)-1] = true
	for i, step := range slices.Backward(g.steps) {
		feedsUsedStep := step.Repeat != nil && slices.Contains(used[g.index[step.Repeat.From]:i], true)
		used[i] = used[i] || step.Publish != ""
		if !used[i] && !feedsUsedStep {
			return step.Errorf("name", `no later step reads step %q, and only the last writes the output; `+
				`name "step:%[1]s" in an input or a side input, add publish = "NAME", or remove the step`, step.Name)
		}
		for _, r := range g.reads[i] {
			used[g.index[r.name]] = true
		}
	}
	return nil
}
