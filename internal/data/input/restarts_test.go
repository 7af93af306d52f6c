package input_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"sluice/internal/data/input"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A packing compresses parts of a text, and ends a block or a member after each.
type packing struct {
	name, suffix string
	pack         func(t *testing.T, parts []string) []byte
	// needsPass is false if lines can be split without decompressing the file.
	needsPass bool
}

var packings = []packing{
	{"gzip", ".gz", func(t *testing.T, parts []string) []byte { return flushedGzip(t, nil, parts...) }, true},
	{"gzip members", ".gz", func(t *testing.T, parts []string) (packed []byte) {
		for i := 0; i < len(parts); i += 3 {
			packed = append(packed, flushedGzip(t, nil, parts[i:min(i+3, len(parts))]...)...)
		}
		return packed
	}, true},
	{"bgzip", ".gz", func(t *testing.T, parts []string) (packed []byte) {
		for _, part := range append(parts, "") {
			member := flushedGzip(t, []byte("BC\x02\x00--"), part)
			binary.LittleEndian.PutUint16(member[16:], uint16(len(member)-1))
			packed = append(packed, member...)
		}
		return packed
	}, false},
	{"zstd", ".zst", flushedZstd, false},
	{"large zstd frames", ".zst", func(t *testing.T, parts []string) []byte {
		third := len(parts) / 3
		return slices.Concat(flushedZstd(t, parts[:third]), flushedZstd(t, parts[third:2*third]), []byte{0, 0}, flushedZstd(t, parts[2*third:]))
	}, false},
	{"pzstd", ".zst", func(t *testing.T, parts []string) (packed []byte) {
		w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16))
		must(t, err)
		for _, part := range parts {
			packed = w.EncodeAll([]byte(part), append(packed, "\x50\x2a\x4d\x18\x04\x00\x00\x00size"...))
		}
		return packed
	}, false},
}

func flushedZstd(t *testing.T, parts []string) []byte {
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16))
	must(t, err)
	for _, part := range parts {
		_, _ = w.Write([]byte(part))
		must(t, w.Flush())
	}
	must(t, w.Close())
	return packed.Bytes()
}

func flushedGzip(t *testing.T, extra []byte, parts ...string) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	w.Extra = extra
	for _, part := range parts {
		_, _ = w.Write([]byte(part))
		must(t, w.Flush())
	}
	must(t, w.Close())
	return packed.Bytes()
}

func randomParts(r *rand.Rand, text string) (parts []string) {
	for text != "" {
		n := min(len(text), 1+r.IntN(6000))
		parts, text = append(parts, text[:n]), text[n:]
	}
	return parts
}

func jobOverFile(t *testing.T, name string, content []byte, source plan.Source) *plan.Job {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, name), content, 0o666))
	return jobOver(dir, source)
}

// Each kind of text is a preamble and then records, in each of which the number fills every verb.
var compressedTexts = []struct {
	name, preamble, record string
	settings               plan.Format
	resyncs                bool
}{
	{"a.log", "", "line %[1]x of a log\n", plan.Format{}, true},
	{"a.txt", "\ufefftitle\r\nname n\r\n", "row %[1]x\r\n", plan.Format{TitleLines: 1, Header: plan.SkipHeader}, true},
	{"a.fastq", "", "@read%[1]x\nACGT\n+\n@III\n", plan.Format{}, false},
	{"a.fasta", "", ">seq%[1]x\nACGT\nGGCC\n", plan.Format{}, false},
	{"a.csv", "", "%[1]d,\"two\n%[1]x,lines\"\n", plan.Format{}, false},
	{"b.csv", "Sales\n\nn;note\n", "%[1]d;\"two\n%[1]x;lines\"\n", plan.Format{Columns: []string{"note", "n"}}, false},
	{"a.jsonl", "", `{"n": %[1]d}` + "\n", plan.Format{Columns: []string{"n"}}, true},
	{"pairs.txt", "", "key %[1]x\nvalue\n", plan.Format{LinesPerRecord: 2}, false},
}

func TestASplitCompressedFileGivesTheRecordsOfItsPlainForm(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewPCG(*firstSeed, 20))
	for _, kind := range compressedTexts {
		text := []byte(kind.preamble)
		for len(text) < 400_000 {
			text = fmt.Appendf(text, kind.record, r.Uint64())
		}
		source := plan.Source{Format: kind.settings}
		source.Format.Codecs = []plan.Codec{plan.Gzip, plan.Zstd}
		plain := jobOverFile(t, kind.name, text, source)
		want, _, err := feedAll(t, plain, planLayout(t, plain, 1), feedBytes)
		must(t, err)
		linesEach := strings.Count(kind.record, "\n")
		if kind.settings.Columns != nil {
			linesEach = 1
		}
		for _, how := range packings {
			packed := how.pack(t, randomParts(r, string(text)))
			source.Splitting.Size = int64(len(packed) / (6 + r.IntN(4)))
			job := jobOverFile(t, kind.name+how.suffix, packed, source)
			layout := planLayout(t, job, 4)
			fed, _, err := feedAll(t, job, layout, pick(r, 100, 4096, feedBytes))
			if err != nil || len(fed) < 2 || strings.Join(fed, "") != want[0] {
				t.Fatalf("%s in %s: %d maps read %d bytes of %d: %v", kind.name, how.name, len(fed), len(strings.Join(fed, "")), len(want[0]), err)
			}
			last := layout.Splits[len(fed)-1].Pieces[0]
			if madePass := last.Exact != nil; madePass != (how.needsPass || !kind.resyncs) {
				t.Errorf("%s in %s: made a pass: %t", kind.name, how.name, madePass)
			}
			if how.suffix == ".gz" && last.Exact != nil && last.Exact.Start-last.Restart.Text > 100_000 {
				t.Errorf("%s in %s: the last map starts at %d, to read from %d", kind.name, how.name, last.Restart.Text, last.Exact.Start)
			}
			for i, lines := range fed {
				if strings.Count(lines, "\n")%linesEach != 0 {
					t.Errorf("%s in %s: map %d has a part of a record", kind.name, how.name, i)
				}
			}
			if kind.name == "a.log" {
				first, err := input.FirstLine(t.Context(), source.Format, last)
				if want := 1 + strings.Count(strings.Join(fed[:len(fed)-1], ""), "\n"); err != nil || first != int64(want) {
					t.Errorf("%s: the last map starts at line %d, want %d: %v", how.name, first, want, err)
				}
			}
		}
	}
}

func TestAMalformedRowIsNamedInEveryPiece(t *testing.T) {
	r := rand.New(rand.NewPCG(*firstSeed, 23))
	for _, bad := range []int{10, 9000} {
		var text []byte
		for line := 1; line <= 10_000; line++ {
			if line == bad {
				text = append(text, "oops"...)
			}
			text = fmt.Appendf(text, "{\"n\": %d}\n", r.Uint64())
		}
		for _, how := range packings {
			source := plan.Source{Format: plan.Format{Columns: []string{"n"}, Codecs: []plan.Codec{plan.Gzip, plan.Zstd}}, Splitting: plan.Splitting{Size: 25_000}}
			job := jobOverFile(t, "a.jsonl"+how.suffix, how.pack(t, randomParts(r, string(text))), source)
			_, _, err := feedAll(t, job, planLayout(t, job, 4), feedBytes)
			wantFault(t, err, fault.Final, fmt.Sprint("line ", bad))
		}
	}
}

func TestNoDamageToASplitGzipOrZstdFileGoesUnseen(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewPCG(*firstSeed, 21))
	var text []byte
	for len(text) < 300_000 {
		text = fmt.Appendf(text, "%x\n", r.Uint64())
	}
	for _, how := range packings {
		packed := how.pack(t, randomParts(r, string(text)))
		for trial := range 20 {
			stored := bytes.Clone(packed)
			if at := 30 + r.IntN(len(packed)-30); trial%4 == 0 {
				stored = stored[:at]
			} else {
				stored[at] ^= 1 << r.IntN(8)
			}
			job := jobOverFile(t, "a"+how.suffix, stored, plan.Source{Format: plan.Format{Codecs: []plan.Codec{plan.Gzip, plan.Zstd}}, Splitting: plan.Splitting{Size: 30_000}})
			layout, err := (splitter.Planner{}).Plan(t.Context(), job, 0, 4)
			var fed []string
			if err == nil {
				fed, _, err = feedAll(t, job, layout, feedBytes)
			}
			if err != nil {
				wantFault(t, err, fault.Final, "a"+how.suffix)
			} else if strings.Join(fed, "") != string(text) {
				t.Fatalf("%s, trial %d: damage changed the lines", how.name, trial)
			}
		}
	}
}

func TestAGzipFileIsSplitOnlyToFillTheSlots(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewPCG(1, 22))
	var text []byte
	for len(text) < 2<<20 {
		text = fmt.Appendf(text, "%x\n", r.Uint64())
	}
	for _, test := range []struct {
		files, slots, want int
		incremental        bool
	}{{1, 1, 1, false}, {1, 4, 4, false}, {2, 2, 2, false}, {2, 4, 4, false}, {1, 4, 1, true}} {
		files := map[string]string{}
		for i := range test.files {
			files[fmt.Sprintf("%d.gz", i)] = string(text)
		}
		job := jobOver(tree(t, files), plan.Source{Format: plan.Format{Codecs: []plan.Codec{plan.Gzip}}})
		job.Incremental = test.incremental
		fed, _, err := feedAll(t, job, planLayout(t, job, test.slots), feedBytes)
		if err != nil || len(fed) != test.want || strings.Join(fed, "") != strings.Repeat(string(text), test.files) {
			t.Errorf("%+v: %d maps read %d bytes: %v", test, len(fed), len(strings.Join(fed, "")), err)
		}
	}
}
