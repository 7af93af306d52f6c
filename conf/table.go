package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A Table is the TOML table that some settings came from. It lets an error name the right line.
type Table struct {
	file     *file
	values   map[string]any
	position position
}

// Has reports whether the table sets a key.
func (t Table) Has(key string) bool {
	_, ok := t.values[key]
	return ok
}

// Errorf returns an error that starts with the file's name and the line of key, or the table's line if key is absent.
func (t Table) Errorf(key, format string, args ...any) error {
	return positionedError{fmt.Errorf("%s: %w", t.Where(key), fmt.Errorf(format, args...))}
}

// Where returns the file's name and the line of key, as in "job.toml:7", or the table's line if key is absent.
func (t Table) Where(key string) string {
	offset := t.positionOf(key).offset
	if offset < 0 {
		return t.file.path
	}
	return fmt.Sprintf("%s:%d", t.file.path, t.file.lineNumber(offset))
}

// A positionedError is an error whose message already starts with a file and line.
type positionedError struct{ error }

func (e positionedError) Unwrap() error { return e.error }

func (t Table) positionOf(key string) position { return *cmp.Or(t.position.entries[key], &t.position) }

// A setting is a key of a job file, and the function that checks and stores its value.
type setting struct {
	key   string
	store func(value any) error
}

// A reader checks a TOML value and converts it. Its errors are phrased to follow the key's name: "must be true or
// false".
type reader[T any] func(value any) (T, error)

func bind[T any](key string, field *T, read reader[T]) setting {
	return setting{key, func(value any) (err error) {
		*field, err = read(value)
		return err
	}}
}

// decode checks and stores every value. It works in file order, so the first mistake is the one reported.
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
		return cmp.Compare(t.positionOf(a).offset, t.positionOf(b).offset)
	})
}

// An entryError is a mistake in one entry of a value that is itself a table.
type entryError struct {
	key string
	error
}

func (t Table) refuseValue(key string, err error) error {
	if _, placed := errors.AsType[positionedError](err); placed {
		return err
	}
	if entry, ok := errors.AsType[entryError](err); ok {
		return t.Inner(key).Errorf(entry.key, "%s.%s %w", key, entry.key, entry.error)
	}
	return t.Errorf(key, "%s %w", key, err)
}

// Inner returns the table that is the value of key. It is empty if the value is not a table.
func (t Table) Inner(key string) Table {
	values, _ := t.values[key].(map[string]any)
	return Table{t.file, values, t.positionOf(key)}
}

// tables returns a list of tables, written either under [[heading]] lines or inline.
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
	tables, where := make([]Table, len(list)), t.positionOf(key)
	for i, values := range list {
		tables[i] = Table{t.file, values, where}
		if i < len(where.items) {
			tables[i].position = *where.items[i]
		}
	}
	return tables, nil
}

// inherit returns a copy of t in which each of the given settings that t lacks is taken from outer.
func (t Table) inherit(outer Table, settings []setting) Table {
	values, entries := map[string]any{}, map[string]*position{}
	for _, s := range settings {
		// input and input_list are alternatives, so a table that sets one does not inherit the other.
		replaced := t.inputKey() != "" && (s.key == "input" || s.key == "input_list") || s.key == "input_base" && t.inputKey() == "input"
		if outer.Has(s.key) && !replaced {
			values[s.key], entries[s.key] = outer.values[s.key], outer.position.entries[s.key]
		}
	}
	maps.Copy(values, t.values)
	maps.Copy(entries, t.position.entries)
	t.values, t.position.entries = values, entries
	return t
}

// firstOf returns the first of keys that the table sets, or "".
func (t Table) firstOf(keys ...string) string {
	if i := slices.IndexFunc(keys, t.Has); i >= 0 {
		return keys[i]
	}
	return ""
}

// inputKey returns the key with which the table names its input, or "".
func (t Table) inputKey() string { return t.firstOf("input_list", "input") }

// firstEnabled is firstOf, but skips keys that are set to false.
func (t Table) firstEnabled(keys ...string) string {
	return t.firstOf(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return t.values[key] == false })...)
}
