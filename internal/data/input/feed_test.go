package input_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

func TestFilesAsUsersSaveThem(t *testing.T) {
	csv := plan.Format{Kind: plan.CSVFormat, Header: plan.SkipHeader}
	for name, c := range map[string]struct {
		format        plan.Format
		content, want string
	}{
		"CRLF":             {content: "a\r\nb\rc\r\nd", want: "a\nb\rc\nd\n"},
		"CR only":          {content: "a\rb\r", want: "a\nb\n"},
		"CRs kept":         {plan.Format{Delimiter: "\n"}, "a\r\nb\r", "a\r\nb\r\n"},
		"only a mark":      {content: charset.UTF8BOM},
		"UTF-16":           {content: "\xff\xfe\xe9\x00\r\x00\n\x00\n\n", want: "é\nਊ\n"},
		"UTF-32":           {content: "\xff\xfe\x00\x00a\x00\x00\x00", want: "a\n"},
		"UTF-16 as data":   {plan.Format{OnlyUTF8Mark: true}, "\xff\xfea\x00", "\xff\xfea\x00\n"},
		"cp1252":           {plan.Format{Encoding: "CP1252"}, "\x80", "€\n"},
		"latin_1":          {plan.Format{Encoding: "latin_1"}, "\xe9", "é\n"},
		"mark over name":   {plan.Format{Encoding: "windows-1252"}, charset.UTF8BOM + "é", "é\n"},
		"stray bytes":      {plan.Format{Encoding: "utf-8"}, "\xff\x00", "\xff\x00\n"},
		"quoted header":    {csv, "\"a\r\nb\",c\r\n1,\"x\r\ny\"\r\n", "1,\"x\r\ny\"\n"},
		"stray quote":      {csv, "size 5\",x\n1,2\n", "1,2\n"},
		"Excel for Mac":    {csv, "a,b\r\"x\ny\",1\r", "\"x\ny\",1\n"},
		"LF in its header": {csv, "5\",\"a\nb\"\r1,2\r", "1,2\n"},
		"quote in a title": {plan.Format{Kind: plan.CSVFormat, TitleLines: 1}, "\"Sales\n1\n", "1\n"},
	} {
		job := jobOver(tree(t, map[string]string{"caf\xe9": c.content}), plan.Source{Format: c.format})
		if fed, _, err := feedAll(t, job, planLayout(t, job, 1), feedBytes); err != nil || fed[0] != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, fed, err, c.want)
		}
	}
}

func TestHeadersDecidePacks(t *testing.T) {
	dir := tree(t, map[string]string{"1": "h\na\n", "2": "", "3.gz": charset.UTF8BOM + "h\r\nb", "4.zst": "g\nc\n", "5.bz2": "h\nd\n", "6.xz": "h\ne\n"})
	job := jobOver(dir, plan.Source{Format: plan.Format{Header: plan.RepeatHeader}, Splitting: plan.Splitting{Pack: true}})
	fed, lines, err := feedAll(t, job, planLayout(t, job, 1), feedBytes)
	if want := []string{"h\na\nb\n", "g\nc\n", "h\nd\ne\n"}; !slices.Equal(fed, want) || lines != 5 || err != nil {
		t.Errorf("got %q, %d lines, %v; want %q", fed, lines, err, want)
	}
}

func TestASpanAfterAGapIsReadOnce(t *testing.T) {
	settings := plan.Format{Kind: plan.SpansFormat, SpanBegin: "<", SpanEnd: ">"}
	job := jobOver(tree(t, map[string]string{"a.gz": "<1> <2> <3>"}), plan.Source{Format: settings, Splitting: plan.Splitting{Lines: 1}})
	fed, _, err := feedAll(t, job, planLayout(t, job, 1), feedBytes)
	if want := []string{"<1>\n", "<2>\n", "<3>\n"}; !slices.Equal(fed, want) || err != nil {
		t.Errorf("got %q, %v; want %q", fed, err, want)
	}
}

func TestPaths(t *testing.T) {
	dir := tree(t, map[string]string{"a.gz": "1", "b": "2222", "c": ""})
	job := jobOver(dir, plan.Source{Format: plan.Format{Kind: plan.PathsFormat}, Splitting: plan.Splitting{Lines: 2}})
	fed, _, err := feedAll(t, job, planLayout(t, job, 1), feedBytes)
	if want := []string{dir + "/a.gz\n" + dir + "/b\n", dir + "/c\n"}; !slices.Equal(fed, want) || err != nil {
		t.Errorf("got %q, %v; want %q", fed, err, want)
	}
	write(t, filepath.Join(dir, "two\nlines"), "")
	_, _, err = feedAll(t, job, planLayout(t, job, 1), feedBytes)
	wantFault(t, err, fault.Final, "newline in its name")
}

func TestBadContentFailsByName(t *testing.T) {
	for name, c := range map[string]struct {
		format        plan.Format
		content, want string
	}{
		"cut.gz":   {content: "\x1f\x8b\x08", want: "truncated or corrupt"},
		"half.txt": {content: "\xff\xfea\x00b", want: "middle of a character"},
		"open.csv": {plan.Format{Kind: plan.CSVFormat}, "a\n1,\"b\nc\n", "byte 2 has a quote that is never closed"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(c.content), 0o666))
		job := jobOver(dir, plan.Source{Format: c.format, Splitting: plan.Splitting{Pack: true}})
		_, _, err := feedAll(t, job, planLayout(t, job, 1), feedBytes)
		wantFault(t, err, fault.Final, name, c.want)
	}
}

func TestChangesAfterPlanning(t *testing.T) {
	const content = "one\ntwo\nthree\n"
	for _, name := range []string{"a", "a.gz"} {
		for how, change := range map[string]func(path string){
			"removed":   func(path string) { must(t, os.Remove(path)) },
			"truncated": func(path string) { must(t, os.Truncate(path, 4)) },
			"rewritten": func(path string) { write(t, path, "other lines, and rather more of them\n") },
			"replaced":  func(path string) { write(t, path+name, content); must(t, os.Rename(path+name, path)) },
			"appended": func(path string) {
				old, err := os.ReadFile(path)
				must(t, errors.Join(err, os.WriteFile(path, append(old, old...), 0o666)))
			},
		} {
			dir := tree(t, map[string]string{name: content})
			job := jobOver(dir, plan.Source{Splitting: plan.Splitting{Size: 5}})
			layout := planLayout(t, job, 1)
			change(filepath.Join(dir, name))
			fed, _, err := feedAll(t, job, layout, feedBytes)
			if how != "appended" {
				wantFault(t, err, fault.Final, filepath.Join(dir, name))
			} else if err != nil || strings.Join(fed, "") != content {
				t.Errorf("%s after an append: %q, %v", name, fed, err)
			}
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestLineLimit(t *testing.T) {
	dir := tree(t, map[string]string{"a": "short\n"})
	read := func(length int64, source plan.Source) (input.Stats, error) {
		must(t, os.Truncate(filepath.Join(dir, "a"), int64(len("short\n"))+length))
		layout, err := (splitter.Planner{}).Plan(t.Context(), jobOver(dir, source), 0, 1)
		if err != nil {
			return input.Stats{}, err
		}
		return input.Feed(t.Context(), io.Discard, source.Format, layout.Splits[0], nil)
	}
	whole := plan.Source{Splitting: plan.Splitting{Size: 1 << 40}}
	if stats, err := read(plan.MaxRecordBytes, whole); stats.Lines != 2 || err != nil {
		t.Errorf("a line at the limit: %+v, %v", stats, err)
	}
	_, err := read(plan.MaxRecordBytes+1, whole)
	wantFault(t, err, fault.Final, "byte 6", "64 MiB")
	whole.Format.DropFromBytes = 100
	if stats, err := read(plan.MaxRecordBytes+3<<20, whole); stats.Lines != 1 || err != nil {
		t.Errorf("a dropped line: %+v, %v", stats, err)
	}
	_, err = read(1<<40, plan.Source{})
	wantFault(t, err, fault.Final, "64 MiB")
}

func TestFeedWritesInBlocksAndStops(t *testing.T) {
	files := map[string]string{"large": strings.Repeat("0123456\n", feedBytes/2)}
	for i := range 50 {
		files[fmt.Sprint("small", i, ".gz")] = "a\n"
	}
	job := jobOver(tree(t, files), plan.Source{Splitting: plan.Splitting{Pack: true}})
	settings, split := job.Stages[0].Sources[0].Format, planLayout(t, job, 1).Splits[0]
	var writes []int
	var done []int64
	stats, err := input.Feed(t.Context(), writerFunc(func(p []byte) (int, error) {
		writes = append(writes, len(p))
		return len(p), nil
	}), settings, split, func(n int64) { done = append(done, n) })
	must(t, err)
	if !slices.Equal(writes, []int{feedBytes, feedBytes, feedBytes, feedBytes, 100}) {
		t.Errorf("writes of %d bytes", writes)
	}
	if !slices.IsSorted(done) || done[len(done)-1] != split.Size() || stats.Lines != feedBytes/2+50 || stats.Bytes != split.Size() {
		t.Errorf("progress %d, %+v", done, stats)
	}

	_, err = input.Feed(t.Context(), writerFunc(func([]byte) (int, error) { return 0, io.EOF }), settings, split, nil)
	if !errors.Is(err, io.EOF) {
		t.Errorf("a writer's error became %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err = input.Feed(ctx, io.Discard, settings, split, func(int64) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}
}

func BenchmarkPlanAndFeed(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	lines := func(n int, layout string) string {
		var text strings.Builder
		for range n {
			fmt.Fprintf(&text, layout, r.Int64(), r.IntN(1000))
		}
		return text.String()
	}
	for name, c := range map[string]struct {
		files, lines   int
		suffix, layout string
		format         plan.Format
	}{
		"LF":         {1, 500_000, "", "%d GET /articles/%d/comments 200\n", plan.Format{}},
		"CRLF":       {1, 500_000, "", "%d GET /articles/%d/comments 200\r\n", plan.Format{}},
		"CSV":        {1, 500_000, "", "%d,GET,\"/articles/%d,comments\",200\n", plan.Format{Kind: plan.CSVFormat}},
		"small":      {2000, 300, "", "%d GET /articles/%d/comments 200\n", plan.Format{}},
		"small gzip": {2000, 300, ".gz", "%d GET /articles/%d/comments 200\n", plan.Format{}},
	} {
		b.Run(name, func(b *testing.B) {
			dir, text := b.TempDir(), lines(c.lines, c.layout)
			for i := range c.files {
				write(b, filepath.Join(dir, fmt.Sprint(i, c.suffix)), text)
			}
			job := jobOver(dir, plan.Source{Format: c.format, Splitting: plan.Splitting{Pack: true}})
			b.SetBytes(int64(c.files * len(text)))
			b.ReportAllocs()
			for b.Loop() {
				for _, split := range planLayout(b, job, 2).Splits {
					_, err := input.Feed(b.Context(), io.Discard, job.Stages[0].Sources[0].Format, split, nil)
					must(b, err)
				}
			}
		})
	}
}
