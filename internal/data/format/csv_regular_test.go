package format

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func randomCSV(r *rand.Rand, comma string, oddOneIn int) []byte {
	usual := []string{"1", "", "some longer text of more than sixteen bytes", `"a` + comma + `b"`, `""`, `"x"`, "é", `"say ""hi"""`, "\"two\r\nlines\"", `a\b`, strings.Repeat("z", 300)}
	odd := []string{`5" disk`, `"open`, `"a"b`, `"a\"b"`, "a\rb", "\xff", "\ufeffa", " ", "Name", " name ", `"city"`, "Total", "a" + comma + "b", "\n", "\r", "name\u00a0"}
	lineEnd := []string{"\n", "\r\n"}[r.IntN(2)]
	var text []byte
	for i := range 3 * r.IntN(150) {
		field := usual[r.IntN(len(usual))]
		if r.IntN(oddOneIn) == 0 {
			field = odd[r.IntN(len(odd))]
		}
		text = append(append(text, field...), []string{comma, comma, lineEnd}[i%3]...)
	}
	return text
}

func TestRegularRowsAreReadAsTheGeneralPathReadsThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	inBulk := 0
	for range 1500 {
		comma := []string{",", "\t"}[r.IntN(2)]
		syntax := NewSyntax(plan.Format{Kind: plan.CSVFormat, CSVDelimiter: comma, CREndsLine: true}, false)
		syntax.lenient, syntax.normalize = true, true
		parser := newCSVRows(syntax, []string{"name", "city", "n"}, []int{2, 0, r.IntN(3)}, true)
		text := randomCSV(r, comma, 1<<r.IntN(10))
		s := Scanner{Syntax: syntax, Window: text, AtEOF: true}
		for len(s.Window) > 0 {
			window := s.Window[:r.IntN(len(s.Window)+1)]
			lines, taken, rows := BulkParserOf(parser)(make([]byte, 0, r.IntN(4000)), window)
			regular, start := syntax.RegularRows(window), s.Offset
			var want []byte
			for range rows {
				row, err := s.Next()
				if err == nil {
					want, err = parser.AppendLine(want, row.Text)
				}
				if err != nil {
					t.Fatalf("%q was taken in bulk, but fails with %v", row.Text, err)
				}
			}
			if !bytes.Equal(lines, want) || s.Offset-start != int64(taken) {
				t.Fatalf("%q gives %q, want %q", window[:taken], lines, want)
			}
			for ahead := s; ahead.Offset-start != int64(regular); {
				if _, err := ahead.Next(); err != nil || ahead.Offset-start > int64(regular) {
					t.Fatalf("%q does not end with a row", window[:regular])
				}
			}
			inBulk += rows
			if _, err := s.Next(); err != nil {
				break
			}
		}
	}
	if inBulk < 30_000 {
		t.Errorf("only %d rows were taken in bulk", inBulk)
	}
}
