package format

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// This file guesses a table's delimiter and title rows from its first rows.

// UsualDelimiters are the field delimiters that are recognised without being set.
const UsualDelimiters = ",;\t|"

// IsBlankRow reports whether a row has only delimiters, spaces and quotes.
func IsBlankRow(row []byte) bool { return len(bytes.Trim(row, UsualDelimiters+` "`)) == 0 }

// Cells returns a row's fields without quotes and outer spaces, and without trailing empty fields.
func Cells(row, delimiter string) []string {
	var all []string
	for field := range Fields([]byte(row), []byte(delimiter)) {
		all = append(all, strings.Trim(string(field), `" `))
	}
	for len(all) > 0 && all[len(all)-1] == "" {
		all = all[:len(all)-1]
	}
	return all
}

// CountFields counts the fields of a row, including empty ones.
func CountFields(row, delimiter string) (n int) {
	for range Fields([]byte(row), []byte(delimiter)) {
		n++
	}
	return n
}

var commaOutsideNumber = regexp.MustCompile(`(^|\D),|,(\D|$)`)

// OtherDelimiter returns a usual delimiter that fits the rows better than the given one, or "".
func OtherDelimiter(rows []string, given string, hasHeader bool) string {
	if len(rows) < 2 && !hasHeader {
		return ""
	}
	isEven := func(delimiter string) bool {
		columns := CountFields(rows[0], delimiter)
		return columns > 1 && !slices.ContainsFunc(rows, func(row string) bool { return CountFields(row, delimiter) != columns })
	}
	hasOnlyDecimalCommas := given == "," && !slices.ContainsFunc(rows, commaOutsideNumber.MatchString)
	for other := range strings.SplitSeq(UsualDelimiters, "") {
		switch {
		case other == given:
		case hasHeader && CountFields(rows[0], given) == 1 && CountFields(rows[0], other) > 1 && (len(rows) == 1 || CountFields(rows[1], other) > 1):
			return other
		case isEven(other) && (!isEven(given) || hasOnlyDecimalCommas && other != "|") && (!hasHeader || CountFields(rows[0], given) < CountFields(rows[0], other)):
			return other
		}
	}
	return ""
}

// TitleRows counts the title rows above a table. The table starts at the first row that is about as wide as those below it.
// A header may be one name short, as R writes it, unless a blank row follows it.
func TitleRows(rows []string, delimiter string, hasHeader bool) int {
	widths := make([]int, len(rows))
	for i, row := range rows {
		widths[i] = len(Cells(row, delimiter))
	}
	widest, first := slices.Max(widths), widths[0]
	start := slices.IndexFunc(widths, func(n int) bool { return n == widest || n > 1 && n >= widest-1 && n > first })
	if start == 0 || first == 0 {
		return 0
	}
	// Judge by the typical row, so that a few overlong rows do not look like the real table.
	below := slices.DeleteFunc(slices.Clone(rows[start:]), func(row string) bool { return IsBlankRow([]byte(row)) })
	alike := 0
	for _, row := range below {
		if CountFields(row, delimiter) == CountFields(below[0], delimiter) {
			alike++
		}
	}
	isSetOff := slices.Contains(widths[:start], 0)
	switch {
	case !hasHeader && (first > 1 || alike < max(3, len(below))): // Without a header, a short first row may just be data with missing fields.
		return 0
	case 2*alike <= len(below), alike < min(2, len(rows)-1), !isSetOff && (start > 2*alike || start > alike && first > 1): // Too few rows have the same width to be sure of a table.
		return 0
	case first == 1, isSetOff, first < widest-1 && CountFields(rows[0], delimiter) < widest:
		return start
	default:
		return 0
	}
}
