package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A Table is the part of a file from which some settings came.
type Table struct {
	file   *file
	values map[string]any
	place  place
}

// Has reports whether the table sets a key.
func (t Table) Has(key string) bool {
	_, ok := t.values[key]
	return ok
}

// Errorf makes an error that starts with the file's name and the line of key, or else of the table.
func (t Table) Errorf(key, format string, args ...any) error {
	line := 0
	if offset := t.placeOf(key).offset; offset >= 0 {
		line = t.file.lineNumber(offset)
	}
	return placedError{t.file.errorAt(line, fmt.Errorf(format, args...))}
}

// A placedError already says where it is.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

func (t Table) placeOf(key string) place { return *cmp.Or(t.place.entries[key], &t.place) }

// decode stores every value. It goes in the file's order, so that it reports the first mistake.
func (t Table) decode(settings []setting) error {
	for _, key := range t.keys() {
		i := slices.IndexFunc(settings, func(s setting) bool { return s.key == key })
		if i < 0 {
			return t.Errorf(key, "unknown key %q%s", key, suggestKey(key, settings))
		}
		if err := settings[i].store(t.values[key]); err != nil {
			return t.refuseValue(key, err)
		}
	}
	return nil
}

func (t Table) keys() []string {
	return slices.SortedFunc(maps.Keys(t.values), func(a, b string) int {
		return cmp.Compare(t.placeOf(a).offset, t.placeOf(b).offset)
	})
}

// An entryError is a mistake in one entry of a value that is itself a table.
type entryError struct {
	key string
	error
}

func (t Table) refuseValue(key string, err error) error {
	if _, placed := errors.AsType[placedError](err); placed {
		return err
	}
	if entry, ok := errors.AsType[entryError](err); ok {
		return t.table(key).Errorf(entry.key, "%s.%s %w", key, entry.key, entry.error)
	}
	return t.Errorf(key, "%s %w", key, err)
}

// Inner gives the table that is a key's value, for errors about its entries.
func (t Table) Inner(key string) Table { return t.table(key) }

// table opens a value. If it is not a table, the result is empty.
func (t Table) table(key string) Table {
	values, _ := t.values[key].(map[string]any)
	return Table{t.file, values, t.placeOf(key)}
}

// tables opens a list of tables, written under [[heading]] lines or between braces.
func (t Table) tables(key, heading string) ([]Table, error) {
	list, isList := t.values[key].([]map[string]any)
	if !isList {
		if _, single := t.values[key].(map[string]any); single {
			return nil, fmt.Errorf("takes double brackets: write [[%s]]", heading)
		}
		var err error
		list, err = nonEmpty(listOf(tableOf("a [[" + heading + "]] table")))(t.values[key])
		if err != nil {
			return nil, err
		}
	}
	tables, where := make([]Table, len(list)), t.placeOf(key)
	for i, values := range list {
		if tables[i] = (Table{t.file, values, where}); i < len(where.items) {
			tables[i].place = *where.items[i]
		}
	}
	return tables, nil
}

// inherit gives the table, with those of the settings that only outer sets.
func (t Table) inherit(outer Table, settings []setting) Table {
	values, entries := map[string]any{}, map[string]*place{}
	for _, s := range settings {
		if outer.Has(s.key) {
			values[s.key], entries[s.key] = outer.values[s.key], outer.place.entries[s.key]
		}
	}
	maps.Copy(values, t.values)
	maps.Copy(entries, t.place.entries)
	t.values, t.place.entries = values, entries
	return t
}

// firstOf returns the first of keys that the table sets, or "".
func (t Table) firstOf(keys ...string) string {
	if i := slices.IndexFunc(keys, t.Has); i >= 0 {
		return keys[i]
	}
	return ""
}
