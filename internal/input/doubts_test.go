package input

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

func wantWarning(t *testing.T, about string, warnings []string, want string) {
	t.Helper()
	if got := strings.Join(warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" || len(warnings) > 1 {
		t.Errorf("%.60q: warned %q, want %q", about, got, want)
	}
}

func TestFilesThatWouldBeMisreadDrawAWarning(t *testing.T) {
	lines, table := plan.Format{}, plan.Format{Kind: plan.CSVFormat, Header: plan.SkipHeader}
	titled := plan.Format{Kind: plan.CSVFormat, CSVDelimiter: ";", Header: plan.RepeatHeader, TitleLines: 2}
	for _, c := range []struct {
		format     plan.Format
		text, want string
	}{
		{lines, "\na;b\nc;d\n", ""},
		{lines, "a\x00b\x00c\x00\n\x00", `set encoding = "utf-16le"`},
		{lines, "\x00a\x00b\x00c\x00\n", `set encoding = "utf-16be"`},
		{lines, "\xff\xfea\x00b\x00c\x00\n\x00", ""},
		{plan.Format{Encoding: "utf-16le"}, "a\x00b\x00c\x00\n\x00", ""},
		{lines, "\x1f\x8b\x08\x00", "end its name in .gz"},
		{lines, "PK\x03\x04", "is a zip archive"},
		{plan.Format{Header: plan.SkipHeader}, "\r\nname\r\nann\r\n", "set title_lines"},
		{plan.Format{Header: plan.SkipHeader}, "name\nann, bo\n", ""},
		{table, "name,city\n\"a;b\",\"c\nd\"\n", ""},
		{table, ",count\n0,7\n", ""},
		{table, "name\n\"Lee, Ann\"\nBo\n", ""},
		{table, "name;sum\rann;1,5\r", `set csv_delimiter = ";"`},
		{table, "\"a,b\"\tc\n1\t2\n" + strings.Repeat("3\t4\n", doubtedBytes), `set csv_delimiter = "\t"`},
		{table, "Sales,,\n,,\nname,city,sum\n", `has "Sales,," where its header should be`},
		{table, "sep=,\nname,city\n", "set title_lines"},
		{titled, "5\" disks\n\nname;sum\nann;1,5\n", ""},
		{titled, "Sales\n\nname,sum\nann,1\n", `set csv_delimiter = ","`},
	} {
		for _, name := range []string{"a", "a.gz"} {
			job := jobOver(tree(t, map[string]string{name: c.text, "empty": ""}), plan.Source{Format: c.format, Mapper: &plan.Command{Script: "cat"}})
			wantWarning(t, c.text, lay(t, job, 1).Warnings, c.want)
		}
	}
}

func TestQuotedCSVThatIsShuffledAsItIsDrawsAWarning(t *testing.T) {
	const advice = "add a mapper that reads the CSV"
	for text, want := range map[string]string{"a,1\n\"b\",\"c,d\"\n": "", "a,1\n\"b,c\",2\n": advice, "a,1\nb,\"c\nd\"\n": advice} {
		job := jobOver(tree(t, map[string]string{"a": text}), plan.Source{Format: plan.Format{Kind: plan.CSVFormat}})
		job.Stages[0].Shuffle.Key = plan.Key{Separator: ",", Fields: 1}
		wantWarning(t, text, lay(t, job, 1).Warnings, want)
	}
}

func TestTheLastOfManyFilesIsLookedAt(t *testing.T) {
	files := map[string]string{"z": "PK\x03\x04"}
	for i := range 3 * doubtedFiles {
		files[fmt.Sprint(i)] = "line\n"
	}
	wantWarning(t, "z", lay(t, jobOver(tree(t, files), plan.Source{}), 1).Warnings, "z is a zip archive")
}

func TestSidesSavedOnWindowsDrawAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb\rc\n": "", "\x00model\r\n": "", "a\nb\r\n": "side.gz has CRLF line ends", "a\rb\r": "has CR line ends",
		utf8Mark + "a\n": "byte-order mark", "\xff\xfea\x00": "is in UTF-16",
	} {
		dir := tree(t, map[string]string{"in": "a\n", "side.gz": text})
		job := jobOver(dir, plan.Source{}, "in")
		job.Stages[0].Sides = []plan.Side{{Name: "s", Inputs: []plan.Input{{Base: dir, Pattern: "side.gz"}}}}
		wantWarning(t, text, lay(t, job, 1).Warnings, want)
	}
}

func TestAMissingInputNamesItsLookalike(t *testing.T) {
	dir := tree(t, map[string]string{"logs/cafe\u0301.txt": "a\n"})
	for pattern, want := range map[string]string{
		"logs/caf\u00e9.txt": `there is "logs/cafe\u0301.txt"`, "Logs/*.txt": `there is "logs"`, `logs\*.txt`: `there is "logs"`,
		"logs ": `there is "logs"`, "logs/*.csv": "check the path", "other": "check the path",
	} {
		if err := Check(t.Context(), jobOver(dir, plan.Source{}, pattern)); err == nil || !strings.Contains(fault.From(err).Next, want) {
			t.Errorf("%q: got %+v, want %q", pattern, fault.From(err), want)
		}
	}
}
