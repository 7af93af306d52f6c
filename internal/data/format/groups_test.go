package format

import (
	"bytes"
	"testing"

	"sluice/internal/plan"
)

// In any text that a parser accepts, it keeps lines unchanged, and sees a record start exactly where planning would split.
func FuzzGroupParsers(f *testing.F) {
	f.Add([]byte("@a\nAC\nG\n+\n@+\nI\n\n@b\n\n+\n\n"))
	f.Add([]byte(";note\n>a\nAC\n\n>b\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, settings := range []plan.Format{{Kind: plan.FASTQFormat}, {Kind: plan.FASTAFormat}, {LinesPerRecord: 3}} {
			parser, grouper := NewGroupParser(settings), NewGrouper("file", settings)
			for line := range bytes.SplitSeq(text, []byte("\n")) {
				out, err := parser.AppendLine(nil, line)
				if err != nil {
					break
				}
				if starts := grouper.StartsRecord(line); starts == parser.Continues() || (starts || out != nil) && string(out) != string(line)+"\n" {
					t.Fatalf("%+v: the line %q gives %q, and starts a record: %v", settings, line, out, starts)
				}
			}
		}
	})
}
