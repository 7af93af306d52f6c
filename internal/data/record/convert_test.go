package record

import (
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func typedString(text string) string { return "\x07" + withLengths(text) }
func typedInt(n int) string          { return "\x03" + be32(n) }
func typedDouble(f float64) string   { return "\x06" + be64(int64(math.Float64bits(f))) }

// checkOutput feeds a writer its input in several ways.
func checkOutput(t *testing.T, name string, newWriter func(io.Writer) Writer, input, want string, records int64) {
	t.Helper()
	for seed := range uint64(20) {
		var out strings.Builder
		w := newWriter(&out)
		err := feedInPieces(w, input, rand.New(rand.NewPCG(seed, 0)))
		if err != nil || out.String() != want || w.Records() != records {
			t.Errorf("%s: got %q, %d records, %v; want %q, %d", name, out.String(), w.Records(), err, want, records)
			return
		}
	}
}

func TestConvert(t *testing.T) {
	long := strings.Repeat("x", 300)
	for _, c := range []struct {
		name        string
		from, to    plan.Framing
		input, want string
		records     int64
	}{
		{"nothing", lines, lines, "", "", 0},
		{"lines pass and are ended", lines, lines, "a\r\n\n\x00\xff\tb", "a\r\n\n\x00\xff\tb\n", 3},
		{"lines pass into fields", lines, fields, "a\nb\tc\n", "a\nb\tc\n", 2},
		{"a line is a value", lines, prefixed, "a\tb\n", withLengths("", "a\tb"), 1},
		{"fields gain a separator", fields, fields, "a\r\n\rb\tc\td\r", "a\t\n\t\nb\tc\td\n", 3},
		{"a value is a line", fields, lines, "a\tb\tc\nd", "b\tc\n\n", 2},
		{"keys alone", fields, keys, "a\tb\n", "a\n", 1},
		{"no value, no separator", keys, fields, "a\tb\rc", "a\tb\nc\n", 2},
		{"placeholder", keys, plan.Framing{Kind: plan.KeyValueLines, Separator: "=", Placeholder: "nil"}, "a\n", "a=nil\n", 1},
		{"absent in counted", plan.Framing{Kind: plan.LengthPrefixed, ValueType: plan.Absent}, fields, withLengths("a", ""), "a\n", 1},
		{"long as text", offsets, fields, withLengths(be64(-12), "v\nw"), "-12\tv\nw\n", 1},
		{"text as long", fields, offsets, "-12\tv\n", withLengths(be64(-12), "v"), 1},
		{"long and text as bytes", offsets, raw, withLengths(be64(7), "ab"), withLengths(be64(7), "\x02ab"), 1},
		{"long text as bytes", prefixed, raw, withLengths(long[:128], long), withLengths("\x8f\x80"+long[:128], "\x8e\x01\x2c"+long), 1},
		{"absent as bytes", keys, raw, "a\n", withLengths("\x01a", ""), 1},
		{"long and text tagged", offsets, typedBytes, withLengths(be64(7), "a\xffb"), "\x04" + be64(7) + typedString("a\ufffdb"), 1},
		{"bytes tagged", raw, typedBytes, withLengths("\xff", ""), "\x00" + withLengths("\xff") + "\x00" + withLengths(""), 1},
		{"tagged as bytes", typedBytes, raw, typedInt(1) + "\x02\x01", withLengths(typedInt(1), "\x02\x01"), 1},
		{"bytes reach a command as they are", raw, fields, withLengths("\x00k", "\xff"), "\x00k\t\xff\n", 1},
		{"and so do typed bytes", typedBytes, fields, "\x01a\x01b", "\x01a\t\x01b\n", 1},
		{"many batches", raw, raw, strings.Repeat(withLengths("k", ""), 5000), strings.Repeat(withLengths("k", ""), 5000), 5000},
	} {
		checkOutput(t, c.name, func(dst io.Writer) Writer { return Convert(dst, c.from, c.to) }, c.input, c.want, c.records)
	}
}

func TestToSink(t *testing.T) {
	for _, c := range []struct {
		name        string
		from        plan.Framing
		sink        plan.Sink
		input, want string
		records     int64
	}{
		{"drop a key", lines, plan.Sink{DropKey: &plan.Key{Separator: "\t", Fields: 1}}, "a\tb\tc\nd\ne\tf", "b\tc\n\nf\n", 3},
		{"drop two fields", lines, plan.Sink{DropKey: &plan.Key{Separator: "::", Fields: 2}}, "a::b:::c\nd::e\n", ":c\n\n", 2},
		{"convert, then drop", prefixed, plan.Sink{Framing: fields, DropKey: &plan.Key{Fields: 2}}, withLengths("a", "b\tc"), "c\n", 1},
		{"bytes are hex", raw, plan.Sink{Framing: fields}, withLengths("\x00k\xff", ""), "00 6b ff\t\n", 1},
	} {
		checkOutput(t, c.name, func(dst io.Writer) Writer { return ToSink(dst, c.from, c.sink) }, c.input, c.want, c.records)
	}
}

var printedValues = map[string]string{
	"\x00" + withLengths("\x01\xab"): "01ab",
	"\x32" + withLengths("a"):        "61",
	"\xc8" + withLengths(""):         "",
	"\x01\xff":                       "-1",
	"\x02\x00":                       "false",
	"\x02\x07":                       "true",
	typedInt(-5):                     "-5",
	"\x04" + be64(1<<40):             "1099511627776",
	"\x05" + be32(0x3dcccccd):        "0.1",
	"\x05" + be32(0x501502f9):        "1.0E10",
	typedDouble(3):                   "3.0",
	typedDouble(0.001):               "0.001",
	typedDouble(-0.00025):            "-2.5E-4",
	typedDouble(5e-324):              "4.9E-324",
	typedDouble(1e7):                 "1.0E7",
	typedDouble(math.Inf(-1)):        "-Infinity",
	typedDouble(math.NaN()):          "NaN",

	typedString("é\xe2\x82|\xed\xa0\x80|\xf0\x9f\x98|\xc0\x80|\xf4\x90"): "é\ufffd|\ufffd|\ufffd|\ufffd\ufffd|\ufffd\ufffd",

	"\x08" + be32(0): "[]",
	"\x08" + be32(2) + typedInt(1) + "\x09\x01\xff\x09\xff\xff":                                 "[1, [-1, []]]",
	"\x0a" + be32(3) + typedInt(10) + "\x01a" + typedInt(-2) + "\x01b" + typedInt(10) + "\x01c": "{-2=98, 10=99}",
	"\x0a" + be32(2) + typedString("b") + "\x09\xff" + typedString("ab") + "\x0a" + be32(0):     "{ab={}, b=[]}",
	"\x0a" + be32(2) + typedDouble(2) + "\x01\x01" + typedDouble(-3) + "\x01\x02":               "{-3.0=2, 2.0=1}",
}

func TestSinkPrintsTypedBytesAsJavaDoes(t *testing.T) {
	for value, want := range printedValues {
		toSink := func(dst io.Writer) Writer { return ToSink(dst, typedBytes, plan.Sink{Framing: fields}) }
		checkOutput(t, want, toSink, value+value, want+"\t"+want+"\n", 1)
	}
}

func TestMalformedRecordsSayWhatWasFound(t *testing.T) {
	for _, c := range []struct {
		from, to    plan.Framing
		input, want string
	}{
		{raw, raw, "hello\tworld\n", `record 1, which starts "hello\tworld\n": found a length of 1751477356`},
		{raw, raw, be32(-1), "a length of -1"},
		{raw, raw, withLengths("k", "v", "k"), `record 2, which starts "\x00\x00\x00\x01k": the data ends too soon`},
		{raw, raw, be32(plan.MaxRecordBytes) + "k", "ends too soon"},
		{offsets, raw, withLengths("k", "v"), "a number of 1 bytes"},
		{plan.Framing{Kind: plan.LengthPrefixed, KeyType: plan.TypedBytesValue}, typedBytes, withLengths("\x03", "v"), "not one typed bytes value"},
		{typedBytes, typedBytes, "\x0b", "unknown type code 11"},
		{typedBytes, typedBytes, "\x08" + be32(1) + "\xff", "unknown type code 255"},
		{typedBytes, typedBytes, "\x01a\x09\x01a", "ends too soon"},
		{typedBytes, typedBytes, "\x0a" + be32(plan.MaxRecordBytes), "ends too soon"},
		{typedBytes, typedBytes, strings.Repeat("\x09", 5000), "nested deeper"},
		{fields, offsets, "one\t1\n", `"one" where a 64-bit integer`},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := feed(Convert(io.Discard, c.from, c.to), c.input)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q: got %v, want %q in it", c.input, err, c.want)
		}
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 1<<20 {
			t.Errorf("%.20q: allocated %d bytes", c.input, spent)
		}
	}
}

func FuzzBinary(f *testing.F) {
	for value := range printedValues {
		f.Add(value + value)
	}
	f.Add(withLengths(be64(1), "value"))
	f.Fuzz(func(t *testing.T, data string) {
		for _, framing := range []plan.Framing{typedBytes, raw, offsets} {
			var copied strings.Builder
			err := feedInPieces(Convert(&copied, framing, framing), data, rand.New(rand.NewPCG(0, 0)))
			if err == nil && copied.String() != data {
				t.Errorf("%+v: %q was copied as %q", framing, data, copied.String())
			}
			if showErr := feed(ToSink(io.Discard, framing, plan.Sink{Framing: fields}), data); (showErr == nil) != (err == nil) {
				t.Errorf("%+v: copying %q gave %v, but showing it %v", framing, data, err, showErr)
			}
		}
	})
}
