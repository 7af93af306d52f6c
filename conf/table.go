package conf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// A Table is the part of a file from which some settings came.
type Table struct {
	file   *file
	values map[string]toml.Primitive
}

// Has reports whether the table sets a key.
func (t Table) Has(key string) bool {
	_, ok := t.values[key]
	return ok
}

// Errorf makes an error that starts with the file's name and, if the table sets key, its line.
func (t Table) Errorf(key, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if value, ok := t.values[key]; ok {
		return t.file.errorAt(t.file.lineOf(value), err)
	}
	return t.file.errorAt(0, err)
}

// decode stores every value. It goes in the file's order, so that it reports the first mistake.
func (t Table) decode(settings []setting) error {
	for _, key := range t.keys() {
		i := slices.IndexFunc(settings, func(s setting) bool { return s.key == key })
		if i < 0 {
			return t.Errorf(key, "unknown key %q%s", key, suggestKey(key, settings))
		}
		var value any
		if err := t.file.meta.PrimitiveDecode(t.values[key], &value); err != nil {
			return t.Errorf(key, "%s: %w", key, err)
		}
		if err := settings[i].store(value); err != nil {
			return t.refuseValue(key, err)
		}
	}
	return nil
}

func (t Table) keys() []string {
	var keys []string
	pending := maps.Clone(t.values)
	for _, key := range t.file.meta.Keys() {
		if _, ok := pending[key[0]]; ok {
			keys = append(keys, key[0])
			delete(pending, key[0])
		}
	}
	return keys
}

// An entryError is a mistake in one entry of a value that is itself a table.
type entryError struct {
	key string
	error
}

func (t Table) refuseValue(key string, err error) error {
	if entry, ok := errors.AsType[entryError](err); ok {
		return t.file.table(t.values[key]).Errorf(entry.key, "%s.%s %w", key, entry.key, entry.error)
	}
	return t.Errorf(key, "%s %w", key, err)
}

// table opens a value. If it is not a table, the result is empty.
func (f *file) table(value toml.Primitive) Table {
	table := Table{file: f}
	_ = f.meta.PrimitiveDecode(value, &table.values)
	return table
}

// lineOf gives the line on which a value starts, or zero. The library tells a position only in an
// error, so this provokes one.
func (f *file) lineOf(value toml.Primitive) int {
	refusal, _ := errors.AsType[toml.ParseError](f.meta.PrimitiveDecode(value, new(refuser)))
	if refusal.Position.Line > 0 {
		return f.lineNumber(refusal.Position.Start)
	}
	// A table that only dotted keys imply has no position, so take one of its entries'.
	if entries := f.table(value).values; len(entries) > 0 {
		return f.lineOf(entries[slices.Min(slices.Collect(maps.Keys(entries)))])
	}
	return 0
}

type refuser struct{}

func (*refuser) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// isHeading reports whether a table was opened by a line of the form [name].
func (f *file) isHeading(value toml.Primitive) bool {
	line := strings.Split(f.text, "\n")[max(f.lineOf(value), 1)-1]
	return strings.HasPrefix(strings.TrimSpace(line), "[")
}
