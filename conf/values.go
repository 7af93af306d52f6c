package conf

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// expected returns the error for a value of the wrong kind.
func expected(what string, value any) error {
	return fmt.Errorf("must be %s, not %s", what, describe(value))
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%.60q", value)
	case int64, bool:
		return fmt.Sprint(value)
	case float64:
		return "the decimal " + fmt.Sprint(value)
	case []any:
		return "a list"
	case map[string]any, []map[string]any:
		return "a table"
	default:
		return "a date or time"
	}
}

// unquoteHint adds advice to an error about a value that would be valid without its quotes.
func unquoteHint(err error, value any) error {
	quoted, _ := value.(string)
	if _, notNumber := strconv.ParseFloat(quoted, 64); notNumber == nil || quoted == "true" || quoted == "false" {
		return fmt.Errorf("%w; write it without quotes", err)
	}
	return err
}

func boolean(value any) (bool, error) {
	flag, ok := value.(bool)
	if !ok {
		return false, unquoteHint(expected("true or false", value), value)
	}
	return flag, nil
}

func between(least, most int64) reader[int] {
	return func(value any) (int, error) {
		n, ok := value.(int64)
		switch {
		case !ok:
			return 0, unquoteHint(expected("a whole number", value), value)
		case n < least:
			return 0, expected(fmt.Sprintf("at least %d", least), value)
		case n > most:
			return 0, expected(fmt.Sprintf("at most %d", most), value)
		}
		return int(n), nil
	}
}

func tableOf(what string) reader[map[string]any] {
	return func(value any) (map[string]any, error) {
		table, ok := value.(map[string]any)
		if !ok {
			return nil, expected(what, value)
		}
		return table, nil
	}
}

func fraction(value any) (float64, error) {
	if value == int64(1) {
		return 1, nil
	}
	if part, ok := value.(float64); ok && part > 0 && part <= 1 {
		return part, nil
	}
	return 0, unquoteHint(expected("a share above 0 and at most 1, such as 0.8", value), value)
}

// argument reads any string that can be passed to a process.
func argument(value any) (string, error) {
	s, ok := value.(string)
	switch {
	case !ok:
		return "", expected("text in quotes", value)
	case strings.Contains(s, "\x00"):
		return "", errors.New("cannot hold a NUL character")
	}
	return s, nil
}

var errEmpty = errors.New("is empty; give it a value or remove it")

func text(value any) (string, error) {
	s, err := argument(value)
	if err == nil && strings.TrimSpace(s) == "" {
		return "", errEmpty
	}
	return s, err
}

func oneOf(choices ...string) reader[string] {
	return func(value any) (string, error) {
		word, _ := value.(string)
		if slices.Contains(choices, word) {
			return word, nil
		}
		last := len(choices) - 1
		err := expected(`"`+strings.Join(choices[:last], `", "`)+`" or "`+choices[last]+`"`, value)
		if match := nearest(word, choices); match != "" {
			err = fmt.Errorf("%w; did you mean %q?", err, match)
		}
		return "", err
	}
}

// listOf reads a list. It accepts a single value as a list of one.
func listOf[T any](read reader[T]) reader[[]T] {
	return func(value any) ([]T, error) {
		values, ok := value.([]any)
		if !ok {
			item, err := read(value)
			return []T{item}, err
		}
		items := make([]T, len(values))
		for i := range values {
			var err error
			if items[i], err = read(values[i]); err != nil {
				return nil, fmt.Errorf("entry %d %w", i+1, err)
			}
		}
		return items, nil
	}
}

func nonEmpty[T any](read reader[[]T]) reader[[]T] {
	return func(value any) ([]T, error) {
		items, err := read(value)
		if err == nil && len(items) == 0 {
			return nil, errEmpty
		}
		return items, err
	}
}
