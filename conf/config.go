package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Config is a parsed sluice.toml: values for the flags that describe a machine or a cluster. Keys at the top
// apply to every command, and keys in a table to the command that it is named after.
type Config struct{ top Table }

// ReadConfig parses a file and refuses unknown keys. Flags lists the flags that each table may set,
// with "" for the top. A key is a flag's name, with underscores or hyphens.
func ReadConfig(path string, flags map[string][]string) (Config, error) {
	top, err := readFile(path, "settings file")
	if err != nil {
		return Config{}, err
	}
	for _, key := range top.keys() {
		_, isTable := top.values[key].(map[string]any)
		switch {
		case !isTable:
			err = checkConfigKey(top, key, flags[""])
		case key == "" || flags[key] == nil:
			tables := slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(name string) bool { return name == "" })
			err = top.Errorf(key, "unknown table [%s]; there are [%s]", key, strings.Join(tables, "] and ["))
		default:
			for _, inner := range top.Inner(key).keys() {
				err = cmp.Or(err, checkConfigKey(top.Inner(key), inner, flags[key]))
			}
		}
		if err != nil {
			return Config{}, err
		}
	}
	return Config{top}, nil
}

func checkConfigKey(table Table, key string, flags []string) error {
	flag := strings.ReplaceAll(key, "_", "-")
	switch match := nearest(key, flags); {
	case slices.Contains(flags, flag) && flag != key && table.Has(flag):
		return table.Errorf(key, "%s is also set as %s; keep only one", key, flag)
	case slices.Contains(flags, flag):
		return nil
	case match != "":
		return table.Errorf(key, "unknown key %q; did you mean %q?", key, strings.ReplaceAll(match, "-", "_"))
	default:
		return table.Errorf(key, "unknown key %q; see docs/reference/settings.md for the keys", key)
	}
}

// Has reports whether the named table, or else the top level, sets a flag.
func (c Config) Has(table, flag string) bool {
	key := strings.ReplaceAll(flag, "-", "_")
	return c.top.Inner(table).firstOf(key, flag) != "" || c.top.firstOf(key, flag) != ""
}

// Apply calls set with a flag's value as it would be typed on a command line, or once for each item of a list. The
// value comes from the named table, or else from the top level. An error includes the file and line.
func (c Config) Apply(table, flag string, set func(value string, listed bool) error) error {
	for _, t := range []Table{c.top.Inner(table), c.top} {
		key := t.firstOf(strings.ReplaceAll(flag, "-", "_"), flag)
		if key == "" {
			continue
		}
		values, listed := t.values[key].([]any)
		if !listed {
			values = []any{t.values[key]}
		}
		for _, value := range values {
			typed, err := asTyped(value)
			if err != nil {
				return t.Errorf(key, "%s %w", key, err)
			}
			if err := set(typed, listed); err != nil {
				return t.Errorf(key, "%s: %w", key, err)
			}
		}
		break
	}
	return nil
}

// ApplyEntries is like Apply, for a flag whose value may be written as a table of numbers: it calls set with each entry.
// It reports false, and does nothing, unless the named table sets the flag to a table.
func (c Config) ApplyEntries(table, flag string, set func(name, number string) error) (bool, error) {
	outer := c.top.Inner(table)
	key := outer.firstOf(strings.ReplaceAll(flag, "-", "_"), flag)
	if _, isTable := outer.values[key].(map[string]any); !isTable {
		return false, nil
	}
	entries := outer.Inner(key)
	for _, name := range entries.keys() {
		if err := set(name, fmt.Sprint(entries.values[name])); err != nil {
			return true, entries.Errorf(name, "%s: %w", key, err)
		}
	}
	return true, nil
}

func asTyped(value any) (string, error) {
	if number, ok := value.(int64); ok {
		return strconv.FormatInt(number, 10), nil
	}
	return argument(value)
}

// ParseDuration reads a positive duration, such as "90s", "10m" or "2d".
func ParseDuration(s string) (time.Duration, error) {
	span, err := duration(s)
	if err != nil || span == 0 {
		return 0, errors.New(`expected a duration such as "90s", "10m" or "2d"`)
	}
	return span, nil
}
