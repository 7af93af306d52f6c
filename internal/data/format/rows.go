package format

import (
	"bytes"
	"unicode/utf8"

	"sluice/internal/data/format/columns"
	"sluice/internal/data/simd"
	"sluice/internal/plan"
)

// A RowParser checks the records of a table, and turns each into the line that the mapper gets. It is not safe for
// concurrent use.
type RowParser interface {
	// AppendLine appends the line for a record, with its LF, or nothing if the record holds no data. An error is a *RowError.
	AppendLine(dst, record []byte) ([]byte, error)
}

// A RowError is a record that cannot be read. The caller adds its file and line.
type RowError struct {
	// Problem is phrased to follow the record's location. Remedy, which may be empty, says what to do about it.
	Problem, Remedy string
	// Unskippable is set if the records after this one would be misread too.
	Unskippable bool
	// MayBeWholeFile is set if all the file's lines are probably like this one. The message then does not suggest
	// skip_bad_lines.
	MayBeWholeFile bool
	// OnlyIfLast is set if the record is an error only when it is the last in its table, as a row of totals is.
	// AppendLine has still appended its line, for the caller to keep if more rows follow.
	OnlyIfLast bool
}

func (e *RowError) Error() string { return e.Problem }

// errNotUTF8 refuses a row in an encoding that the job has not named, whose values would not match the same values in
// other files.
var errNotUTF8 = &RowError{
	Problem: "is not valid UTF-8",
	Remedy:  `set encoding, which is "windows-1252" for most files from Excel, or "utf-8" to keep the bytes as they are`,
}

// jsonRows is the RowParser of JSON lines. Without a picker it passes each valid line on unchanged.
type jsonRows struct {
	picker     *columns.JSONPicker
	checksUTF8 bool
}

// NewJSONRows returns the parser for JSON lines, which picks the settings' columns if there are any.
func NewJSONRows(settings plan.Format) RowParser {
	if settings.Columns == nil {
		return &jsonRows{}
	}
	return &jsonRows{picker: columns.NewJSONPicker(settings.Columns), checksUTF8: settings.Encoding == ""}
}

// UnseenColumns returns JSONPicker.Unseen for a parser from NewJSONRows, and nil if there is no parser or it picks no columns.
func UnseenColumns(parser RowParser) []int {
	if j, ok := parser.(*jsonRows); ok && j.picker != nil {
		return j.picker.Unseen()
	}
	return nil
}

func (j *jsonRows) AppendLine(dst, record []byte) (line []byte, err error) {
	if isSpace(record) {
		return dst, nil
	}
	if j.picker != nil {
		line, err = j.picker.Append(dst, record)
	} else {
		line, err = append(dst, record...), columns.CheckJSON(record)
	}
	if err != nil {
		return dst, describeJSONError(record, err)
	}
	if j.checksUTF8 && !simd.IsShortASCII(line[len(dst):]) && !utf8.Valid(line[len(dst):]) {
		return dst, errNotUTF8
	}
	return append(line, '\n'), nil
}

func isSpace(text []byte) bool {
	for _, b := range text {
		if b != ' ' && b != '\t' && b != '\r' {
			return false
		}
	}
	return true
}

// describeJSONError explains a JSON syntax error. It recognises the start of a JSON document that is not one object
// per line.
func describeJSONError(record []byte, err error) error {
	const convert = "if the whole file is like that, convert it with jq -c "
	record = bytes.TrimSpace(record)
	switch {
	case bytes.HasPrefix(record, []byte("[")):
		return &RowError{Problem: "starts a JSON array, but JSON lines have one object a line", Remedy: convert + "'.[]'", MayBeWholeFile: true}
	case string(record) == "{":
		return &RowError{Problem: "starts a JSON object of several lines, but JSON lines have one object a line", Remedy: convert + ".", MayBeWholeFile: true}
	default:
		return &RowError{Problem: err.Error()}
	}
}
