package input_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the property test")
	seeds     = flag.Uint64("seeds", 1500, "how many seeds the property test tries")
)

func randomFormat(r *rand.Rand) plan.Format {
	if r.IntN(10) == 0 {
		return plan.Format{Kind: plan.SpansFormat, SpanBegin: pick(r, "<", "<a", "aa"), SpanEnd: pick(r, ">", "a>", "aa"), Pairing: plan.KeyIsRecord}
	}
	settings := plan.Format{Delimiter: pick(r, "", "", "", "", "", "", "\n", "\r", "\r\n", "\n\n", "<>", "aa", "aba", "§")}
	settings.CREndsLine = r.IntN(5) == 0
	if r.IntN(3) == 0 {
		settings.Kind, settings.CSVDelimiter = plan.CSVFormat, pick(r, ",", ",", "§")
	}
	if r.IntN(4) == 0 {
		settings.Pairing, settings.PairSeparator = pick(r, plan.Unpaired, plan.KeyIsOffset, plan.KeyBeforeSeparator), []byte(",")
		settings.DropFromBytes = pick(r, 0, 1+r.IntN(30))
		return settings
	}
	settings.TitleLines = pick(r, 0, 0, 1, 3)
	settings.Header = pick(r, plan.NoHeader, plan.SkipHeader, plan.RepeatHeader)
	settings.Encoding = pick(r, "", "", "", "windows-1252", "shift_jis", "utf-16be")
	return settings
}

func randomSplitting(r *rand.Rand) plan.Splitting {
	splitting := plan.Splitting{Size: 1 + r.Int64N(pick[int64](r, 3, 20, 200)), Pack: r.IntN(2) == 0, InclusiveEnd: r.IntN(3) == 0}
	if r.IntN(6) == 0 {
		splitting.Size, splitting.Lines = 0, 1+r.IntN(4)
	}
	return splitting
}

func randomText(r *rand.Rand, settings plan.Format) string {
	words := []string{"a", "a", "b", ",", "§", "<", ">", strings.Repeat("x", r.IntN(60)), settings.Delimiter}
	words = append(words, pick(r, []string{"\n"}, []string{"\r\n"}, []string{"\r"}, []string{"\n", "\r", "\r\n"})...)
	if settings.Kind == plan.CSVFormat {
		words = append(words, `,"a`+pick(r, "\n", "\r\n", `""`, ",")+`"`, pick(r, `b"`, `""`, `b"`, `"`))
	}
	var text strings.Builder
	for range pick(r, 0, 2, 20, 60) {
		text.WriteString(pick(r, words...))
	}
	return text.String()
}

// saved gives text as a file holds it, and as the reference should see it.
func saved(t *testing.T, r *rand.Rand, text string, settings plan.Format) (stored, seen string) {
	set := map[string]encoding.Encoding{
		"": encoding.Nop, "windows-1252": charmap.Windows1252, "shift_jis": japanese.ShiftJIS,
		"utf-16be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	}[settings.Encoding]
	if r.IntN(4) == 0 && settings.Kind != plan.SpansFormat {
		text = charset.UTF8BOM + text
		set = pick(r, encoding.Nop, encoding.Nop, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM))
	}
	stored, err := set.NewEncoder().String(text)
	must(t, err)
	return stored, text
}

// An expectation is a record, and the header that its map must start with.
type expectation struct{ record, header string }

func TestSplitsReadEachRecordOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	dir := t.TempDir()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		r := rand.New(rand.NewPCG(seed, 0))
		source := plan.Source{Format: randomFormat(r), Splitting: randomSplitting(r)}
		var names, texts []string
		for i := range 1 + r.IntN(3) {
			name := fmt.Sprint(i, pick(r, "", "", "", "", "", "", "", "", "", "", "", ".gz"))
			stored, seen := saved(t, r, randomText(r, source.Format), source.Format)
			must(t, os.RemoveAll(filepath.Join(dir, name))) // Overwriting makes ext4 wait for the disk.
			write(t, filepath.Join(dir, name), stored)
			names, texts = append(names, name), append(texts, seen)
		}
		if problem := compare(t, jobOver(dir, source, names...), texts, pick(r, 4, 7, 16, 64, 4096)); problem != "" {
			t.Fatalf("-seed %d: %s\nfiles %q\ntexts %q\n%+v", seed, problem, names, texts, source)
		}
	}
}

func compare(t *testing.T, job *plan.Job, texts []string, bufferBytes int) (problem string) {
	source := job.Stages[0].Sources[0]
	want, wellFormed := expect(texts, source.Format)
	var fed []string
	var lines int64
	layout, err := (splitter.Planner{}).Plan(t.Context(), job, 0, 2)
	if err == nil {
		fed, lines, err = feedAll(t, job, layout, bufferBytes)
	}
	switch {
	case !wellFormed && err != nil && fault.From(err).Class == fault.Final:
		return ""
	case !wellFormed || err != nil:
		return fmt.Sprintf("well formed is %t, but the error is %v", wellFormed, err)
	case lines != int64(len(want)):
		return fmt.Sprintf("counted %d lines, want %d; fed %q", lines, len(want), fed)
	}
	for i, split := range layout.Splits {
		stats, _ := input.FeedWithBuffer(t.Context(), io.Discard, source.Format, split, nil, 4096)
		if n := int64(source.Splitting.Lines); n > 0 && stats.Lines > n {
			return fmt.Sprintf("map %d has %d lines", i, stats.Lines)
		}
		if stats.Lines == 0 {
			if fed[i] != "" && source.Format.Header != plan.RepeatHeader {
				return fmt.Sprintf("map %d counted no line in %q", i, fed[i])
			}
			continue
		}
		header := want[0].header
		var body strings.Builder
		for _, next := range want[:stats.Lines] {
			if body.WriteString(next.record); next.header != header {
				return fmt.Sprintf("map %d mixes headers", i)
			}
		}
		if want = want[stats.Lines:]; fed[i] != header+body.String() {
			return fmt.Sprintf("map %d read %q, want %q", i, fed[i], header+body.String())
		}
	}
	return ""
}

func expect(texts []string, settings plan.Format) (want []expectation, wellFormed bool) {
	for _, text := range texts {
		header, records, ok := reference(text, settings)
		if !ok {
			return nil, false
		}
		for _, r := range records {
			next := expectation{record: r.framed(settings)}
			if settings.Header == plan.RepeatHeader {
				next.header = header.framed(settings)
			}
			if settings.DropFromBytes == 0 || r.size < settings.DropFromBytes {
				want = append(want, next)
			}
		}
	}
	return want, true
}

// Planning reads more at a time than the files above hold, so this crosses its windows.
func TestLargeFilesSplitAtAnySize(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 1))
		settings := randomFormat(r)
		unit := randomText(r, settings) + "a" + strings.Repeat("x", pick(r, 0, 0, 3*inspectBytes)) + randomText(r, settings)
		stored, seen := saved(t, r, strings.Repeat(unit, 1+5*inspectBytes/len(unit)), settings)
		splitting := plan.Splitting{Size: 5000 + r.Int64N(2*inspectBytes), InclusiveEnd: r.IntN(2) == 0}
		job := jobOver(tree(t, map[string]string{"a": stored}), plan.Source{Format: settings, Splitting: splitting})
		if problem := compare(t, job, []string{seen}, pick(r, 1000, feedBytes)); problem != "" {
			t.Fatalf("seed %d: %.500s\n%+v", seed, problem, settings)
		}
	}
}
