package record

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func TestOnlyTextGainsALastNewline(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := make([]byte, 20_000)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	for printed, isText := range map[string]bool{
		"a\nb": true, "caf\xe9": true, "a\x01b\x02c": true, "\x1b[31mred": true, "a\n\x00\x00\x00after a rotation": true,
		"a\x00b\nlast": true, "a\x00b": true, "x" + strings.Repeat("é\x01", 9000): true,
		"PAR1\x15\x04\x00\n\x00\x00\x00PAR1": false, "a\x00b\x00": false, "\x00\x00": false, "\x82\xa1a\x01\xa1b\x02": false,
		"\xff\xd8\xff\x00\n\xff\xd9": false, string(noise) + "\nend": false,
	} {
		want := printed
		if isText {
			want += "\n"
		}
		for _, largestWrite := range []int{1, 7, 5000, 1 << 20} {
			var part bytes.Buffer
			w := ToSink(&part, plan.Framing{}, plan.Sink{})
			for rest := []byte(printed); len(rest) > 0; {
				n, _ := w.Write(rest[:min(len(rest), 1+random.IntN(largestWrite))]) // Close reports a failure.
				rest = rest[n:]
			}
			if err := w.Close(); err != nil || part.String() != want {
				t.Errorf("%.40q in writes of up to %d: got %d bytes, %v; want %d", printed, largestWrite, part.Len(), err, len(want))
			}
		}
	}
}

func TestBinaryOutputHasNoLineLimit(t *testing.T) {
	var part bytes.Buffer
	w := ToSink(&part, plan.Framing{}, plan.Sink{})
	_, _ = w.Write(make([]byte, plan.MaxRecordBytes+1)) // Close reports a failure.
	if err := w.Close(); err != nil || part.Len() != plan.MaxRecordBytes+1 {
		t.Errorf("got %d bytes, %v", part.Len(), err)
	}
}
