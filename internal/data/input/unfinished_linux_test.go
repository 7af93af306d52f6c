package input_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

func TestAHalfWrittenRecordIsLeftOut(t *testing.T) {
	var flushed bytes.Buffer
	w := gzip.NewWriter(&flushed)
	_, err := w.Write([]byte("a\nb\n25"))
	must(t, err)
	must(t, w.Flush())
	long := strings.Repeat("a line\n", inspectBytes/2)
	for _, c := range []struct {
		name, content, want string
		format              plan.Format
		leftOut             int64
	}{
		{name: "log", content: "a\nb\n25", want: "a\nb\n", leftOut: 2},
		{name: "only", content: "25", leftOut: 2},
		{name: "whole", content: "a\nb\n", want: "a\nb\n"},
		{name: "long", content: long + "caf\xc3", want: long, leftOut: 4},
		{name: "long line", content: "a\n" + strings.Repeat("x", 2*inspectBytes), want: "a\n", leftOut: 2 * inspectBytes},
		{name: "UTF-16", content: "\xff\xfea\x00\n\x00b\x00\n", want: "a\n", leftOut: 4},
		{name: "latin", content: "\xe9\nb", want: "é\n", leftOut: 1, format: plan.Format{Encoding: "latin1"}},
		{name: "table", content: "1,a\n2,\"b\nc\n", want: "1,a\n", leftOut: 7, format: plan.Format{Kind: plan.CSVFormat}},
		{name: "a.fq", content: "@a\nA\n+\nI\n@b\nA\n", want: "@a\nA\n+\nI\n", leftOut: 5},
		{name: "flushed.gz", content: flushed.String(), want: "a\nb\n", leftOut: 2},
		{name: "member.zst", content: compressed(t, plan.Zstd, "a\n25"), want: "a\n", leftOut: 2},
	} {
		dir := storedAs(t, c.name, c.content)
		writer, err := os.OpenFile(filepath.Join(dir, c.name), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		for _, splitting := range []plan.Splitting{packed, {Size: int64(1 + len(c.content)/5)}, {Lines: 1 + len(c.content)/50}} {
			job := jobOver(dir, plan.Source{Format: c.format, Splitting: splitting})
			layout := planLayout(t, job, 2)
			var leftOut int64
			for _, line := range layout.LeftOut {
				leftOut += line.Bytes
			}
			fed, _, err := feedAll(t, job, layout, feedBytes)
			if strings.Join(fed, "") != c.want || leftOut != c.leftOut || err != nil {
				t.Errorf("%s, %+v: got %.40q, %+v, %v", c.name, splitting, fed, layout.LeftOut, err)
			}
		}
		must(t, writer.Close())
	}
}

func TestAnOldCompressedFileWithAWriterIsNotTakenForWhole(t *testing.T) {
	files := []string{"old.gz", compressed(t, plan.Gzip, "a\n25")}
	for i := range 100 {
		files = append(files, fmt.Sprint(i, ".gz"), "")
	}
	dir := storedAs(t, files...)
	writer, err := os.OpenFile(filepath.Join(dir, "old.gz"), os.O_WRONLY, 0)
	must(t, err)
	must(t, os.Chtimes(writer.Name(), time.Time{}, time.Unix(1e9, 0)))
	_, err = read(t, dir, plan.Source{Splitting: packed})
	wantFault(t, err, fault.Final, "old.gz is still being written")
	must(t, writer.Close())
	if fed, err := read(t, dir, plan.Source{Splitting: packed}); strings.Join(fed, "") != "a\n25\n" || err != nil {
		t.Errorf("with no writer: %q, %v", fed, err)
	}
}

func TestAFinishedFileNeedsNoLastNewlineUnlessItIsLive(t *testing.T) {
	dir := tree(t, map[string]string{"a": "1\n2", "b.gz": "3\n4"})
	for live, want := range map[bool]string{false: "1\n2\n3\n4\n", true: "1\n3\n"} {
		if fed, err := read(t, dir, plan.Source{Format: plan.Format{Live: live}}); strings.Join(fed, "") != want || err != nil {
			t.Errorf("live = %t: got %q, %v", live, fed, err)
		}
	}
}

func TestAQuietLogIsHashedWhileItHasAWriter(t *testing.T) {
	dir := tree(t, map[string]string{"log": numbered("%d\n", 10_000)})
	path := filepath.Join(dir, "log")
	writer, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	isHashed := func() bool { return planLayout(t, jobOver(dir, plan.Source{}), 1).Splits[0].Pieces[0].File.Hash != "" }
	if !isHashed() {
		t.Error("an edit during the run would pass unseen")
	}
	must(t, writer.Close())
	if isHashed() {
		t.Error("a file at rest is read twice")
	}
}
