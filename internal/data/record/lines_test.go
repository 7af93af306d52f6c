package record

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/spill"
)

// referenceSplit is a simple reference implementation of splitting text into lines and keys.
func referenceSplit(text string, f plan.Framing) (records []keyValue) {
	if f.CREndsLine {
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		parts := strings.Split(line, f.Separator)
		key := strings.Join(parts[:min(len(parts), f.KeyFields)], f.Separator)
		records = append(records, keyValue{key, line[len(key):] + "\n"})
	}
	return records
}

// checkLines compares the batches of plain lines, and of key-value lines with separator, with referenceSplit.
func checkLines(t *testing.T, text string, from plan.Framing, separator string, r *rand.Rand) {
	t.Helper()
	check := func(stage *plan.Stage, want []keyValue) {
		t.Helper()
		var got []keyValue
		mapper := stage.Sources[0].Mapper.Stdout
		w := newShuffle(t, stage, 3).Batcher(mapper, collect(&got))
		if err := feedInPieces(w, text, r); err != nil || !slices.Equal(got, want) || w.Records() != int64(len(want)) {
			t.Fatalf("%+v of %.200q: %d records, %v\ngot  %.200q\nwant %.200q", mapper, text, w.Records(), err, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	key := plan.Key{Separator: from.Separator, Fields: from.KeyFields}
	check(stageOf(lines, lines, plan.Shuffle{Key: key}), referenceSplit(text, plan.Framing{Separator: key.Separator, KeyFields: key.Fields}))
	want := referenceSplit(text, from)
	for i := range want {
		want[i].value = separator + strings.TrimPrefix(want[i].value, from.Separator)
	}
	check(stageOf(from, plan.Framing{Kind: plan.KeyValueLines, Separator: separator}, plan.Shuffle{}), want)
}

func TestLinesAndKeysAreFoundHoweverTheStreamIsCut(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	shapes := [][]string{
		{"a", "bc", "\n"},
		{"\n", "\n", "\t"},
		{"a", "\x0b", "\x89", "\x8a", "\x00", "\t", "\t", "\n", "\r", "::", ":"},
		{"word\n", "a\t1\n", "\n", strings.Repeat("x", 70), strings.Repeat("no tab\n", 100)},
		{"0123456789", "abcde", "abcdefghijklmnopqrstuvwxyz", "\t", "\n"},
	}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		from := fields
		if r.IntN(3) == 0 {
			from = plan.Framing{Kind: plan.KeyValueLines, Separator: []string{"\t", "::", "\x00"}[r.IntN(3)], KeyFields: 1 + r.IntN(3)}
		}
		shape := shapes[r.IntN(len(shapes))]
		text := randomText(r, 40_000/len(strings.Join(shape, "")), shape...) + randomText(r, 300, shapes[r.IntN(len(shapes))]...)
		checkLines(t, text, from, []string{from.Separator, ",", "", "<>"}[r.IntN(4)], r)
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\tb\r\nc\rd", "\t", uint8(0), uint64(0))
	f.Add(strings.Repeat("a:::b\n\n", 100), "::", uint8(1), uint64(1))
	f.Add(strings.Repeat("k\t1\nword\n", 100), "\t", uint8(0), uint64(2))
	f.Fuzz(func(t *testing.T, text, separator string, extraFields uint8, seed uint64) {
		if separator == "" || strings.Contains(separator, "\n") {
			return
		}
		from := plan.Framing{Kind: plan.KeyValueLines, Separator: separator, KeyFields: 1 + int(extraFields), CREndsLine: true}
		checkLines(t, text, from, "\t", rand.New(rand.NewPCG(seed, 0)))
	})
}

func TestPlainLinesAreNotCopied(t *testing.T) {
	data := []byte("b\t1\na\t2\n")
	for _, framing := range []plan.Framing{lines, fields} {
		inPlace := false
		w := newShuffle(t, stageOf(framing, framing, plan.Shuffle{}), 2).Batcher(framing, func(b spill.Batch) error {
			inPlace = &b.Data[0] == &data[0]
			return nil
		})
		if _, err := w.Write(data); err != nil || !inPlace {
			t.Errorf("%+v: in place %v, error %v", framing, inPlace, err)
		}
	}
}

// repeated is an endless run of its byte.
type repeated byte

func (b repeated) Read(p []byte) (int, error) {
	if len(p) > 0 {
		p[0] = byte(b)
	}
	for done := 1; done < len(p); done *= 2 {
		copy(p[done:], p[:done])
	}
	return len(p), nil
}

func TestRecordLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	line := func(length int64) io.Reader {
		return io.MultiReader(strings.NewReader("a\n"), io.LimitReader(repeated('x'), length), strings.NewReader("\nb\n"))
	}
	copiers := map[string]func(Writer, io.Reader) (int64, error){
		"ReadFrom": Writer.ReadFrom,
		"Write":    func(w Writer, r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{w}, r) },
	}
	for _, newWriter := range []func(testing.TB) Writer{converterOf(lines, lines), batcherOf(stageOf(lines, lines, plan.Shuffle{}))} {
		for name, copyAll := range copiers {
			w := newWriter(t)
			if _, err := copyAll(w, line(plan.MaxRecordBytes)); err != nil || w.Close() != nil || w.Records() != 3 {
				t.Errorf("%s at the limit: %d records, %v", name, w.Records(), err)
			}
			_, err := copyAll(newWriter(t), line(plan.MaxRecordBytes+1))
			if err == nil || fault.From(err).Class != fault.Final || !strings.Contains(err.Error(), "64 MiB") {
				t.Errorf("%s past the limit: %v", name, err)
			}
		}
	}
}

func TestEndlessRecordIsRefused(t *testing.T) {
	for name, w := range map[string]Writer{"line": Convert(io.Discard, lines, lines), "list": Convert(io.Discard, typedBytes, typedBytes)} {
		n, err := w.ReadFrom(io.MultiReader(strings.NewReader("\x09"), repeated(6)))
		if err == nil || fault.From(err).Class != fault.Final || n > plan.MaxRecordBytes+fullBlock {
			t.Errorf("%s: read %d bytes, %v", name, n, err)
		}
	}
}

func TestReadErrorIsNotTheEndOfInput(t *testing.T) {
	lost := fmt.Errorf("connection lost: %w", io.EOF)
	var out strings.Builder
	w := Convert(&out, fields, fields)
	_, err := w.ReadFrom(io.MultiReader(strings.NewReader("a\t1\nb\tcut"), iotest.ErrReader(lost)))
	if !errors.Is(err, lost) || !errors.Is(w.Close(), lost) || out.String() != "a\t1\n" {
		t.Errorf("wrote %q, error %v", out.String(), err)
	}
}

func TestWriteErrorsAreKept(t *testing.T) {
	reader, broken := io.Pipe()
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	refuse := func(spill.Batch) error { return io.ErrClosedPipe }
	for i, w := range []Writer{
		Convert(broken, lines, lines),
		Convert(broken, fields, fields),
		Convert(broken, prefixed, typedBytes),
		ToSink(broken, prefixed, plan.Sink{DropKey: &plan.Key{}}),
		newShuffle(t, stageOf(lines, lines, plan.Shuffle{}), 1).Batcher(lines, refuse),
		newShuffle(t, stageOf(prefixed, fields, plan.Shuffle{}), 1).Batcher(prefixed, refuse),
	} {
		if err := feed(w, withLengths("k", "v")); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
			t.Errorf("writer %d: %v", i, err)
		}
	}
}
