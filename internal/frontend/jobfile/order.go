package jobfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/data/record/sortkey"
	"sluice/internal/plan"
)

// order compiles a step's sort setting. The result is the order of sort -s, adjusted where the step needs the lines of
// each key to stay together, as when there are several reducers or a built-in aggregates them.
func order(step *conf.Step) (plan.Order, error) {
	wholeKey := plan.SortKey{Range: plan.Range{StartField: 1, EndField: step.KeyFields}}
	keys, err := []plan.SortKey{wholeKey}, error(nil)
	if step.Sort != "" {
		if keys, err = sortkey.Parse(step.Sort); err != nil {
			return plan.Order{}, step.Errorf("sort", "sort: %w", err)
		}
	}
	required := aggregates(step) || step.Reducers != 1 && !step.TotalOrder
	switch grouped, ok := grouping(keys, wholeKey); {
	case required && !ok:
		return plan.Order{}, refuseUngroupedSort(step)
	case required, ok && step.TotalOrder && step.Reducer != nil:
		keys = grouped
	}
	if builtinOf(step.Reducer) == plan.Distinct || builtinOf(step.Combiner) == plan.Distinct {
		keys = append(keys, plan.SortKey{Range: plan.Range{StartField: 1}}) // Equal lines must be adjacent.
	}
	if slices.Equal(keys, []plan.SortKey{wholeKey}) {
		return plan.Order{}, nil
	}
	return plan.Order{Keys: keys, Separator: step.Separator}, nil
}

// aggregates reports whether the step has a built-in that reduces each key's lines to one.
func aggregates(step *conf.Step) bool {
	return slices.ContainsFunc([]*conf.Command{step.Reducer, step.Combiner}, func(c *conf.Command) bool {
		return builtinOf(c) != "" && builtinOf(c) != plan.Distinct
	})
}

func refuseUngroupedSort(step *conf.Step) error {
	fix := strings.TrimSpace(fmt.Sprintf("-k1,%d %s", step.KeyFields, step.Sort))
	other := "or set reducers = 1 or total_order = true to order them all"
	if aggregates(step) {
		other = "or sort the built-in's result in a later [[step]]"
	}
	return step.Errorf("sort", "sort = %q does not start with the whole key, so it would scatter a key's lines; "+
		"write sort = %q to order the lines within each key, %s", step.Sort, fix, other)
}

// partitionKeyCount returns how many leading sort keys choose the partition in a total order. If the leading keys
// exactly cover the record's key, only they are used, so that all lines with that key reach one reducer. Otherwise all
// are used.
func partitionKeyCount(keys []plan.SortKey, fields int) int {
	n := slices.IndexFunc(keys, func(key plan.SortKey) bool {
		return key.StartField > fields || key.EndField == 0 || key.EndField > fields || key.EndChar > 0
	})
	if n < 0 {
		return len(keys)
	}
	if head, _ := splitAtKeyEnd(keys[:n], fields); covers(head, fields) {
		return n
	}
	return len(keys)
}

// grouping returns an order that agrees with keys and keeps each key's lines together. It returns false if keys
// compares a later field before it has compared the whole key.
//
// Starting with the key is not enough, because different keys can tie: 1 and 01 under -k1,1n, or a and A under
// -k1,1f. Later fields would then interleave their lines, so a comparison of the key's bytes is inserted:
//
//	-k1,1n -k2,2  becomes  -k1,1n -k1,1 -k2,2
func grouping(keys []plan.SortKey, wholeKey plan.SortKey) ([]plan.SortKey, bool) {
	head, tail := splitAtKeyEnd(keys, wholeKey.EndField)
	if !covers(head, wholeKey.EndField) {
		return nil, false
	}
	separatesKeys := func(key plan.SortKey) bool {
		key.Reverse = false
		return key == wholeKey
	}
	if !slices.ContainsFunc(head, separatesKeys) {
		head = append(head, wholeKey)
	}
	return append(head, tail...), true
}

// splitAtKeyEnd divides an order at the first sort key that reads past the record key's last field. A sort key
// that spans that point, such as -k1, appears truncated in head and whole in tail.
func splitAtKeyEnd(keys []plan.SortKey, fields int) (head, tail []plan.SortKey) {
	for i, key := range keys {
		if key.StartChar == 1 {
			key.StartChar = 0
		}
		straddles := key.EndField == 0 || key.EndField > fields
		switch {
		case key.StartField > fields:
			return head, keys[i:]
		case straddles:
			key.EndField, key.EndChar = fields, 0
			return append(head, key), keys[i:]
		case key.EndChar > 0: // A character position can reach past the end of a short field.
			return head, keys[i:]
		}
		head = append(head, key)
	}
	return head, nil
}

// covers reports whether the sort keys together include each of the given number of leading fields, from its first
// character.
func covers(keys []plan.SortKey, fields int) bool {
	firstWhole := func(key plan.SortKey) int { return key.StartField + min(key.StartChar, 1) }
	covered := 0
	for _, key := range slices.SortedFunc(slices.Values(keys), func(a, b plan.SortKey) int {
		return cmp.Compare(firstWhole(a), firstWhole(b))
	}) {
		if firstWhole(key) <= covered+1 {
			covered = max(covered, key.EndField)
		}
	}
	return covered >= fields
}

// sampleSuffix ends the name of a sampling stage. Names of steps and side inputs cannot contain a colon, so they never
// clash.
const sampleSuffix = ":sample"

// addSamplers inserts, before each stage with a total order, a stage that samples its map output.
func addSamplers(job *plan.Job) {
	var stages []plan.Stage
	samplers := map[string]string{}
	for _, stage := range job.Stages {
		if stage.Shuffle != nil && stage.Shuffle.Total != nil {
			name := stage.Shuffle.Total.Sample
			samplers[stage.Name] = name
			stages = append(stages, plan.Stage{
				Name: name, Auxiliary: true, Samples: stage.Name, Sources: stage.Sources, Sides: stage.Sides, Env: stage.Env, Bisect: stage.Bisect,
				StopEarly: stage.StopEarly, Resources: stage.Resources,
			})
			stage.Sides = slices.Concat(stage.Sides, []plan.Side{{Name: name, Inputs: []plan.Input{{Stage: name}}}})
		}
		if loop := stage.Repeat; loop != nil && samplers[loop.From] != "" {
			loop.From = samplers[loop.From]
		}
		stages = append(stages, stage)
	}
	job.Stages = stages
}
