package hadoop

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/plan"
)

// mapKey returns where Hadoop ends the key in a line of map output.
func mapKey(source plan.Source) plan.Key {
	switch mapper := source.Mapper; {
	case mapper != nil && mapper.Stdout.Kind == plan.KeyValueLines:
		return plan.Key{Separator: mapper.Stdout.Separator, Fields: mapper.Stdout.KeyFields}
	case mapper == nil && source.Format.Pairing == plan.KeyBeforeSeparator:
		return plan.Key{Separator: string(source.Format.PairSeparator), Fields: 1}
	}
	return plan.Key{Separator: "\t", Fields: 1}
}

// shuffle writes the shuffle's settings. A job file has one key, whereas Hadoop sorts by a key and may partition
// by part of it.
func (f *jobFile) shuffle(stage plan.Stage) {
	shuffle := stage.Shuffle
	if shuffle == nil {
		return
	}
	sorted := mapKey(stage.Sources[0])
	grouped, canGroup := groupedFields(shuffle.Partitioner, sorted)
	order, canOrder := lineOrder(shuffle.Order, sorted, grouped)
	f.setIf(sorted.Separator != "\t", "separator", sorted.Separator)
	f.setIf(grouped != 1, "key_fields", grouped)
	f.differs(!canOrder, "Hadoop sorted by fields within the key, cut at %q; print those as fields of the line, and set sort.", shuffle.Order.Separator)
	f.setIf(len(order) > 0, "sort", sortOptions(order))
	if reducers := shuffle.Reducers; reducers > 1 && (!canGroup || !startsWithKey(order, grouped)) {
		f.differs(true, "Hadoop had %d reducers. For more than one, the fields that choose the reducer must lead both the line and the sort.", reducers)
		f.set("reducers", 1)
	} else {
		f.differs(reducers > 1 && shuffle.Reducer != nil, "A reducer that prints something for its whole input, not for each key, will see other keys.")
		f.set("reducers", reducers)
	}
	f.reducing("combiner", shuffle.Combiner, sorted)
	f.differs(shuffle.Reducer != nil, "Hadoop drops the output of a reducer that got no lines; a job file keeps it.")
	f.reducing("reducer", shuffle.Reducer, sorted)
}

func (f *jobFile) reducing(role string, command *plan.Command, key plan.Key) {
	if command != nil {
		f.noteSeparatorChange(key.Separator, command.Stdin, "the "+role+" reads")
		f.differs(role == "combiner" && !command.Self && (command.Stdout.Separator != key.Separator || command.Stdout.KeyFields != key.Fields),
			"Hadoop found the key in the combiner's lines as in the reducer's; here it is as in the mapper's.")
		f.command(role, command)
	}
}

// groupedFields returns how many leading fields of the key the partitioner hashes. It returns false if the
// partitioner hashes anything other than leading fields.
func groupedFields(partitioner plan.Partitioner, key plan.Key) (int, bool) {
	fields := 0
	for _, r := range partitioner.Ranges {
		if r.StartField > fields+1 || r.StartChar > 1 || r.EndChar > 0 || r.EndField > 0 && partitioner.Separator != key.Separator {
			return key.Fields, false
		}
		fields = max(fields, lastField(r, key))
	}
	if fields == 0 {
		return key.Fields, true
	}
	return fields, true
}

func lastField(r plan.Range, key plan.Key) int {
	if r.EndField == 0 {
		return key.Fields
	}
	return min(r.EndField, key.Fields)
}

// lineOrder converts an order on the fields of the key to one on the fields of the line. It is empty for the
// default order.
func lineOrder(order plan.Order, key plan.Key, grouped int) (keys []plan.SortKey, ok bool) {
	whole := plan.SortKey{Range: plan.Range{StartField: 1, EndField: key.Fields}}
	ok = order.Separator == key.Separator || !slices.ContainsFunc(order.Keys, func(k plan.SortKey) bool {
		return k.StartField > 1 || k.EndField > 0
	})
	for _, k := range order.Keys {
		if k.EndField > key.Fields {
			k.EndChar = 0
		}
		k.EndField = lastField(k.Range, key)
		if ok && k.StartField <= k.EndField {
			keys = append(keys, k)
		}
	}
	if len(keys) == 0 && grouped == key.Fields {
		return nil, ok
	}
	if len(keys) == 0 {
		keys = []plan.SortKey{{Range: plan.Range{StartField: 1, EndField: grouped}}}
	}
	return append(keys, whole), ok
}

// startsWithKey reports whether an order begins with the key's fields, complete and in sequence.
func startsWithKey(order []plan.SortKey, fields int) bool {
	covered := 0
	for _, k := range order {
		if k.StartField != covered+1 || k.StartChar > 1 || k.EndChar > 0 || k.EndField > fields ||
			k.Numeric && k.EndField > k.StartField {
			return false
		}
		covered = k.EndField
		if covered == fields {
			return true
		}
	}
	return len(order) == 0
}

func sortOptions(order []plan.SortKey) string {
	var words []string
	for _, k := range order {
		word := "-k" + position(k.StartField, k.StartChar) + "," + position(k.EndField, k.EndChar)
		if k.Numeric {
			word += "n"
		}
		if k.Reverse {
			word += "r"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func position(field, char int) string {
	if char == 0 {
		return fmt.Sprint(field)
	}
	return fmt.Sprintf("%d.%d", field, char)
}
