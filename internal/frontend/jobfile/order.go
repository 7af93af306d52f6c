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

// order compiles a step's sort. It is exactly that of sort -s where one reducer sees every line, or
// a total order has no reducer to serve. Otherwise it must keep the lines of a key together.
func order(step *conf.Step) (plan.Order, error) {
	wholeKey := plan.SortKey{Range: plan.Range{StartField: 1, EndField: step.KeyFields}}
	keys, err := []plan.SortKey{wholeKey}, error(nil)
	if step.Sort != "" {
		if keys, err = sortkey.Parse(step.Sort); err != nil {
			return plan.Order{}, step.Errorf("sort", "sort: %w", err)
		}
	}
	required := foldsKeys(step) || step.Reducers != 1 && !step.TotalOrder
	switch grouped, ok := grouping(keys, wholeKey); {
	case required && !ok:
		return plan.Order{}, refuseScatter(step)
	case required, ok && step.TotalOrder && step.Reducer != nil:
		keys = grouped
	}
	if builtinOf(step.Reducer) == plan.Distinct || builtinOf(step.Combiner) == plan.Distinct {
		keys = append(keys, plan.SortKey{Range: plan.Range{StartField: 1}}) // Equal lines must be neighbours.
	}
	if slices.Equal(keys, []plan.SortKey{wholeKey}) {
		return plan.Order{}, nil
	}
	return plan.Order{Keys: keys, Separator: step.Separator}, nil
}

// foldsKeys reports whether the step has a built-in that makes one line of each key's.
func foldsKeys(step *conf.Step) bool {
	return slices.ContainsFunc([]*conf.Command{step.Reducer, step.Combiner}, func(c *conf.Command) bool {
		return builtinOf(c) != "" && builtinOf(c) != plan.Distinct
	})
}

func refuseScatter(step *conf.Step) error {
	fix := strings.TrimSpace(fmt.Sprintf("-k1,%d %s", step.KeyFields, step.Sort))
	other := "or set reducers = 1 or total_order = true to order them all"
	if foldsKeys(step) {
		other = "or sort the built-in's result in a later [[step]]"
	}
	return step.Errorf("sort", "sort = %q does not start with the whole key, so it would scatter a key's lines; "+
		"write sort = %q to order the lines within each key, %s", step.Sort, fix, other)
}

// undivided is how many of a total order's first ranges choose the reducer: those that read the
// key alone if they cover it, so that its lines meet, and otherwise all.
func undivided(keys []plan.SortKey, fields int) int {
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

// grouping returns an order that agrees with keys and keeps each key's lines together. It reports
// false if keys looks beyond the key before it has looked at all of it.
//
// Starting with the key is not quite enough, for different keys can tie: 1 and 01 under -k1,1n, a
// and A under -k1,1f. Later fields would then interleave their lines, so the key's bytes go between:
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

// splitAtKeyEnd divides an order where it first reads past the key's last field. A range that
// straddles that point, as -k1 does, is in head up to there and in tail whole.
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
		case key.EndChar > 0: // Counting characters runs on past the end of a short field.
			return head, keys[i:]
		}
		head = append(head, key)
	}
	return head, nil
}

// covers reports whether the ranges, together, hold each of the first fields from its start.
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
