package check

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sluice/conf/typo"
	"sluice/internal/counter"
	"sluice/internal/data/format/columns"
	"sluice/internal/data/input"
	"sluice/internal/plan"
)

// warnOfUnseenColumns reports each column that no sampled JSON line has. That is not an error, because a key may be rare.
func (s *stepCheck) warnOfUnseenColumns(ctx context.Context) {
	if table := s.stage.Sink.Table; table != nil {
		for _, column := range s.baseline.Counters.UnseenColumns(counter.OutputTable, table.Names()) {
			s.warn(s.stage, newFinding("correct output_columns or, if the key is rare, raise --lines", "no printed JSON object has the column %q, so it is always null", column))
		}
	}
	for i, source := range s.stage.Sources {
		unseen := s.baseline.Counters.UnseenColumns(i, source.Format.Columns)
		if unseen == nil {
			continue
		}
		keys := s.sampledKeys(ctx, i)
		for _, column := range unseen {
			next := "correct columns or, if the key is rare, raise --lines"
			if similar := typo.Nearest(column, keys); similar != "" {
				next = fmt.Sprintf("did you mean %q? If not, %s", similar, next)
			}
			finding := newFinding(next, "no JSON line of the sample has the column %q, so it is always empty", column)
			if len(keys) > 0 {
				finding.Message += "; the sample's keys are " + columns.List(keys)
			}
			s.warn(s.stage, finding)
		}
	}
}

// sampledKeys returns the dotted paths of the keys in a source's sampled JSON lines.
func (s *stepCheck) sampledKeys(ctx context.Context, source int) []string {
	const maxKeys = 1000
	keys := map[string]bool{}
	var add func(prefix string, object map[string]any)
	add = func(prefix string, object map[string]any) {
		for key, value := range object {
			if inner, ok := value.(map[string]any); ok && len(inner) > 0 {
				add(prefix+key+".", inner)
			} else if len(keys) < maxKeys {
				keys[prefix+key] = true
			}
		}
	}
	for _, split := range s.whole.Splits {
		if split.Source != source {
			continue
		}
		whole := s.stage.Sources[source].FormatOf(split)
		whole.Kind, whole.Columns = plan.TextFormat, nil
		// The baseline trial has already read these lines, so errors are ignored. An unreadable line only leaves its
		// keys out of the list.
		_, _ = input.EachRecord(ctx, whole, split, func(line input.Record) error {
			var object map[string]any
			if json.Unmarshal(line.Text, &object) == nil {
				add("", object)
			}
			return nil
		})
	}
	return slices.Sorted(maps.Keys(keys))
}
