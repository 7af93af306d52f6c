package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/plan"
	"sluice/internal/record"
)

// order compiles a step's sort. With one reducer it is exactly that of sort -s. With more, each
// reducer sees only some keys, so the order must keep the lines of a key together, as it must
// for a built-in.
func order(step *conf.Step) (plan.Order, error) {
	if step.Sort == "" {
		return plan.Order{}, nil
	}
	keys, err := record.ParseSort(step.Sort)
	if err != nil {
		return plan.Order{}, step.Errorf("sort", "sort: %w", err)
	}
	wholeKey := plan.SortKey{Range: plan.Range{StartField: 1, EndField: step.KeyFields}}
	if step.Reducers != 1 || usesBuiltin(step) {
		var ok bool
		if keys, ok = grouping(keys, wholeKey); !ok {
			return plan.Order{}, refuseScatter(step)
		}
	}
	if slices.Equal(keys, []plan.SortKey{wholeKey}) {
		return plan.Order{}, nil
	}
	return plan.Order{Keys: keys, Separator: step.Separator}, nil
}

func usesBuiltin(step *conf.Step) bool { return isBuiltin(step.Reducer) || isBuiltin(step.Combiner) }

func refuseScatter(step *conf.Step) error {
	fix := strings.TrimSpace(fmt.Sprintf("-k1,%d %s", step.KeyFields, step.Sort))
	other := "or set reducers = 1 to order them all"
	if usesBuiltin(step) {
		other = "or sort the built-in's result in a later [[step]]"
	}
	return step.Errorf("sort", "sort = %q does not start with the whole key, so it would scatter a key's lines; "+
		"write sort = %q to order the lines within each key, %s", step.Sort, fix, other)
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
