package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/internal/data/format/columns"
	"sluice/internal/plan"
)

var (
	errNotUTF8   = ValueError{"is not UTF-8", `set encoding to that of the input, such as "windows-1252", or have the command print UTF-8`}
	errNotObject = ValueError{
		"is not a JSON object",
		`print one JSON object on each line; or, to print fields with tabs between, name them in output_columns and leave out output_lines`,
	}
)

// parseFields fills w.row from a line of escaped fields with tabs between.
func (w *Writer) parseFields(line []byte) error {
	if !utf8.Valid(line) {
		return errNotUTF8
	}
	if fields := bytes.Count(line, []byte("\t")) + 1; fields != len(w.row) {
		remedy := `print one field for each column, with tabs between; write a tab or newline within a value as \t or \n`
		if bytes.HasPrefix(line, []byte("{")) {
			remedy = `if the command prints JSON objects, set output_lines = "jsonl"`
		}
		return ValueError{fmt.Sprintf("has %d tab-separated %s, but output_columns names %d", fields, plural(fields, "field"), len(w.row)), remedy}
	}
	hasEscapes := bytes.IndexByte(line, '\\') >= 0
	for i := range w.row {
		var field []byte
		field, line, _ = bytes.Cut(line, []byte("\t"))
		if hasEscapes {
			w.scratch[i] = columns.AppendUnescaped(w.scratch[i][:0], field)
			field = w.scratch[i]
		}
		if err := w.parseValue(i, field); err != nil {
			return err
		}
	}
	return nil
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// copyObject handles a line of a table that has no columns: the whole object is the row's only value.
func (w *Writer) copyObject(line []byte) error {
	line = bytes.TrimSpace(line)
	switch {
	case !utf8.Valid(line):
		return errNotUTF8
	case line[0] != '{':
		return errNotObject
	case !json.Valid(line):
		if err := columns.CheckJSON(line); err != nil {
			return ValueError{err.Error(), errNotObject.Remedy}
		}
		return ValueError{"has NaN or Infinity, which JSON cannot represent", "print null instead"}
	case w.rows == nil:
		return nil
	}
	w.row = append(w.row[:0], Value{Text: line})
	return w.rows.WriteRow(w.row)
}

// parseObject fills w.row from the members of a JSON object. A JSON string is parsed as a field would be, so "12" fits
// an int column.
func (w *Writer) parseObject(line []byte) error {
	if !utf8.Valid(line) {
		return errNotUTF8
	}
	values, err := w.picker.Values(line)
	if err != nil {
		return ValueError{err.Error(), errNotObject.Remedy}
	}
	for i, value := range values {
		switch {
		case len(value) == 0 || string(value) == "null":
			w.row[i] = Value{Null: true}
			continue
		case value[0] == '"' && w.table.Columns[i].Type != plan.JSONColumn:
			w.scratch[i] = columns.AppendUnquoted(w.scratch[i][:0], value)
			value = w.scratch[i]
		}
		if err := w.parseValue(i, value); err != nil {
			return err
		}
	}
	return nil
}

// parseValue sets one value of w.row from its text. It may overwrite that column's scratch buffer, even if text is in it.
func (w *Writer) parseValue(i int, text []byte) error {
	column, v := &w.table.Columns[i], &w.row[i]
	*v = Value{Text: text}
	if column.Type == plan.StringColumn {
		return nil
	}
	text = bytes.Trim(text, " ") // wc and uniq -c pad their numbers.
	v.Text, v.Null = text, len(text) == 0
	var expected string
	switch {
	case v.Null:
	case column.Type == plan.IntColumn:
		expected = parseInt(v, &w.scratch[i])
	case column.Type == plan.FloatColumn:
		expected = parseFloat(v, &w.scratch[i])
	case column.Type == plan.BoolColumn:
		expected = parseBool(v)
	case column.Type == plan.DateColumn:
		expected = parseDate(v)
	case column.Type == plan.TimestampColumn:
		expected = parseTimestamp(v, &w.scratch[i], w.zone)
	default:
		expected = parseJSON(v)
	}
	if expected == "" {
		return nil
	}
	remedy := "print " + expected + ", or nothing for null; or change the column's type in output_columns"
	return ValueError{fmt.Sprintf("has %s in column %s, which is not of type %s", quote(text), column.Name, column.Type), remedy}
}

// Each parser below reads v.Text, and rewrites it if it is not in the standard spelling. If the text is not of the
// type, the parser returns a description of what it expected.

func parseInt(v *Value, scratch *[]byte) (expected string) {
	var err error
	if v.Int, err = strconv.ParseInt(string(v.Text), 10, 64); err != nil {
		return "a whole number that fits in 64 bits"
	}
	*scratch = strconv.AppendInt((*scratch)[:0], v.Int, 10)
	v.Text = *scratch
	return ""
}

var notANumber, infinity, minusInfinity = []byte("NaN"), []byte("inf"), []byte("-inf")

// parseFloat keeps the digits that were printed, such as 1.50, wherever JSON allows them.
func parseFloat(v *Value, scratch *[]byte) (expected string) {
	var err error
	if bytes.EqualFold(v.Text, []byte("-nan")) { // C's printf writes the sign.
		v.Text = notANumber
	}
	if v.Float, err = strconv.ParseFloat(string(v.Text), 64); err != nil || isGoSyntax(v.Text) {
		return "a number such as 1234.5 or 1e-3"
	}
	switch {
	case math.IsNaN(v.Float):
		v.Text = notANumber
	case math.IsInf(v.Float, 1):
		v.Text = infinity
	case math.IsInf(v.Float, -1):
		v.Text = minusInfinity
	case columns.CheckJSON(v.Text) != nil: // Such as +1, .5 or 007.
		*scratch = strconv.AppendFloat((*scratch)[:0], v.Float, 'g', -1, 64)
		v.Text = *scratch
	}
	return ""
}

// isGoSyntax reports whether a number that strconv accepts is hexadecimal, or has underscores.
func isGoSyntax(number []byte) bool {
	return slices.ContainsFunc(number, func(b byte) bool { return b == 'x' || b == 'X' || b == '_' })
}

var trueText, falseText = []byte("true"), []byte("false")

func parseBool(v *Value) (expected string) {
	switch {
	case bytes.EqualFold(v.Text, trueText) || string(v.Text) == "1":
		v.Bool, v.Text = true, trueText
	case bytes.EqualFold(v.Text, falseText) || string(v.Text) == "0":
		v.Text = falseText
	default:
		return "true, false, 1 or 0"
	}
	return ""
}

func parseDate(v *Value) (expected string) {
	var err error
	if v.Time, err = time.Parse(time.DateOnly, string(v.Text)); err != nil {
		return "a date such as 2026-12-24"
	}
	return ""
}

const localLayout = "2006-01-02T15:04:05"

// timestampLayouts are RFC 3339 and the variants that date, Python and SQL print. Package time accepts a fraction
// after the seconds of each.
var timestampLayouts = []string{time.RFC3339, localLayout, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// parseTimestamp keeps the UTC offset that was printed. A time without one is in zone.
func parseTimestamp(v *Value, scratch *[]byte, zone *time.Location) (expected string) {
	// Standard RFC 3339 needs no rewriting. UnmarshalText also accepts a one-digit hour and a decimal comma, so rule
	// those out.
	if v.Time.UnmarshalText(v.Text) == nil && v.Text[len("2006-01-02T15")] == ':' && bytes.IndexByte(v.Text, ',') < 0 {
		return ""
	}
	text := strings.ToUpper(strings.Replace(string(v.Text), " ", "T", 1))
	for _, layout := range timestampLayouts {
		var err error
		if v.Time, err = time.ParseInLocation(layout, text, zone); err != nil {
			continue
		}
		if layout == localLayout && !occursOnce(text, zone) {
			return "the time with its UTC offset, since daylight saving skips or repeats it in " + zone.String()
		}
		if _, offset := v.Time.Zone(); offset%60 != 0 { // RFC 3339 cannot write the seconds of a zone's historical offset.
			v.Time = v.Time.UTC()
		}
		*scratch = v.Time.AppendFormat((*scratch)[:0], time.RFC3339Nano)
		v.Text = *scratch
		return ""
	}
	return "a time such as 2026-12-24T18:30:00Z"
}

// occursOnce reports whether a valid local time occurs exactly once in a zone, which is false if daylight saving skips
// or repeats it. It tests the time under the zone's UTC offsets of a day earlier and a day later.
func occursOnce(local string, zone *time.Location) bool {
	wall, _ := time.Parse(localLayout, local)
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-26*time.Hour)), offsetAt(wall.Add(26*time.Hour))
	return before == after || (offsetAt(wall.Add(-before)) == before) != (offsetAt(wall.Add(-after)) == after)
}

func parseJSON(v *Value) (expected string) {
	if !json.Valid(v.Text) {
		return `JSON with each backslash doubled, as in any field (output_lines = "jsonl" needs no such escaping)`
	}
	if bytes.ContainsAny(v.Text, "\t\n\r") { // Only white space between tokens can hold these.
		v.Text = columns.AppendCompact(nil, v.Text)
	}
	v.Null = string(v.Text) == "null"
	return ""
}
