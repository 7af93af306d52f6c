package firstrows

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"sluice/internal/data/format"
	"sluice/internal/data/input"
	"sluice/internal/plan"
)

// headerLines is enough to get past any titles, and to meet most members of JSON lines that do not all have the same.
const headerLines = 100

// ColumnsOf returns the names by which the columns key can pick fields from a file of CSV, TSV, JSON lines or Parquet.
func ColumnsOf(ctx context.Context, file plan.File, settings plan.Format) ([]string, error) {
	var lines [][]byte
	size := 0
	asLines := plan.Format{Codecs: settings.Codecs, Encoding: settings.Encoding, TitleLines: settings.TitleLines}
	_, err := input.EachRecord(ctx, asLines, wholeFile(file), func(line input.Record) error {
		lines, size = append(lines, bytes.Clone(line.Text)), size+len(line.Text)
		if len(lines) == headerLines || size > maxTextBytes {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	var names []string
	for _, line := range lines {
		names = addPaths(names, "", line)
	}
	if names == nil {
		names = format.HeaderNames(append(bytes.Join(lines, []byte("\n")), '\n'), settings)
	}
	return names[:min(len(names), maxColumns)], nil
}

// addPaths adds the new names of a JSON object's members, with a dot before the members of an inner object.
func addPaths(names []string, prefix string, object []byte) []string {
	const maxPathBytes = 200
	members, _ := parseObject(object)
	for _, m := range members {
		switch name := prefix + m.name; {
		case len(names) == maxColumns:
			return names
		case m.value[0] == '{' && len(name) < maxPathBytes:
			names = addPaths(names, name+".", m.value)
		case !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return names
}
