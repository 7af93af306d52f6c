package builtin

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice/internal/plan"
)

const selectName = "select-fields"

// An Input says which text of a record is split into fields.
type Input string

// The values of Input.
const (
	MapValue   Input = "value"      // The line, for a mapper of TextInputFormat.
	MapWithKey Input = "key-value"  // Key and value with nothing between, for any other mapper.
	Reduce     Input = "key-joined" // Key, separator and value.
)

// Select returns the command for FieldSelectionMapReduce. The spec has the form "key fields:value fields".
func Select(input Input, separator, spec string) (*plan.Command, error) {
	s, err := newSelector(separator, spec)
	if err != nil {
		return nil, err
	}
	selecting := command(selectName, string(input), separator, spec)
	if input == Reduce && (s.key.empty() || s.value.empty()) {
		selecting.Stdout.ValueType = plan.Absent
	}
	return selecting, nil
}

func selectFields(in *pairReader, out pairWriter, input Input, separator, spec string) error {
	s, err := newSelector(separator, spec)
	if err != nil {
		return err
	}
	var text, key, value []byte
	for in.next() {
		text = text[:0]
		if input != MapValue {
			text = append(text, javaText(in.key)...)
		}
		if input == Reduce {
			text = append(text, separator...)
		}
		text = append(text, javaText(in.value)...)
		s.split(text)
		key, value = s.join(key[:0], s.key), s.join(value[:0], s.value)
		if !s.key.empty() {
			out.pair(key, value)
		} else if input != Reduce || !s.value.empty() {
			out.pair(value, nil)
		}
	}
	return nil
}

// A selector splits at its separator as a regular expression, but joins with it as plain text, as Hadoop does.
type selector struct {
	separator  []byte
	pattern    *regexp.Regexp // Nil if the separator has no regexp metacharacter.
	key, value fieldList
	fields     [][]byte
}

func newSelector(separator, spec string) (*selector, error) {
	s := &selector{separator: []byte(separator)}
	var err error
	if regexp.QuoteMeta(separator) != separator {
		if s.pattern, err = regexp.Compile(separator); err != nil {
			return nil, fmt.Errorf("the separator is a regular expression: %w", err)
		}
	}
	lists := strings.Split(spec+":", ":")
	if s.key, err = parseFieldList(lists[0]); err != nil {
		return nil, err
	}
	s.key.open = false // Hadoop ignores an open-ended range, such as 3-, in the key.
	s.value, err = parseFieldList(lists[1])
	return s, err
}

// split sets fields as Java's String.split would, dropping trailing empty fields.
func (s *selector) split(text []byte) {
	s.fields = s.fields[:0]
	if s.pattern == nil {
		for field := range bytes.SplitSeq(text, s.separator) {
			s.fields = append(s.fields, field)
		}
	} else {
		start := 0
		for _, match := range s.pattern.FindAllIndex(text, -1) {
			if match[1] > 0 {
				s.fields, start = append(s.fields, text[start:match[0]]), match[1]
			}
		}
		s.fields = append(s.fields, text[start:])
	}
	for len(text) > 0 && len(s.fields) > 0 && len(s.fields[len(s.fields)-1]) == 0 {
		s.fields = s.fields[:len(s.fields)-1]
	}
}

// join puts the separator after every field, and like Hadoop trims one character from the end.
func (s *selector) join(dst []byte, list fieldList) []byte {
	for _, number := range list.numbers {
		if number < len(s.fields) {
			dst = append(dst, s.fields[number]...)
		}
		dst = append(dst, s.separator...)
	}
	for number := list.from; list.open && number < len(s.fields); number++ {
		dst = append(append(dst, s.fields[number]...), s.separator...)
	}
	_, last := utf8.DecodeLastRune(dst)
	return dst[:len(dst)-last]
}

// A fieldList is a list of field numbers. If open is set, it ends in an open range such as 3-, which starts at from.
type fieldList struct {
	numbers []int
	open    bool
	from    int
}

func (l fieldList) empty() bool { return len(l.numbers) == 0 && !l.open }

// fieldBits bounds a field's number, so that a mistyped range cannot fill memory.
const fieldBits = 20

func parseFieldList(text string) (fieldList, error) {
	var list fieldList
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		start, end, isRange := strings.Cut(item, "-")
		first, startErr := strconv.ParseUint(cmp.Or(start, "0"), 10, fieldBits)
		last, endErr := strconv.ParseUint(cmp.Or(end, start, "0"), 10, fieldBits)
		if startErr != nil || endErr != nil {
			return list, fmt.Errorf("%q is not a field such as 2, or a range such as 2-5, -5 or 2-", item)
		}
		if isRange && end == "" {
			list.open, list.from = true, int(first)
			continue
		}
		for number := first; number <= last; number++ {
			list.numbers = append(list.numbers, int(number))
		}
	}
	return list, nil
}
