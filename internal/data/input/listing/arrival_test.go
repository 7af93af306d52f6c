package listing_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/data/input/listing"
	"sluice/internal/plan"
)

func TestOnlyMissingOrUnfinishedInputIsLate(t *testing.T) {
	dir := tree(t, map[string]string{
		"in/a": "1", "empty/.keep": "", "upload/a.csv.part": "1", "mixed/a.csv": "1", "mixed/b.csv.tmp": "1", "broken/a": "->gone",
		"rsync/a.csv": "1", "rsync/.b.txt.Xy12Zq": "1", "stale/a": "1", "stale/.b.Xy12Zq": "1",
	})
	must(t, os.Chtimes(filepath.Join(dir, "rsync/.b.txt.Xy12Zq"), time.Time{}, time.Now().Add(time.Hour)))
	must(t, os.Chtimes(filepath.Join(dir, "stale/.b.Xy12Zq"), time.Time{}, time.Now().Add(-time.Hour)))
	for patterns, want := range map[string]string{
		"in": "", "broken": "", "upload/*.part": "", "in absent/*": "matches nothing", "{in,absent}/a": "matches nothing",
		"empty": "holds no files", "upload": "still being written", "mixed": "still being written",
		"rsync": "rsync/b.txt is still being copied", "rsync/*": "still being copied", "rsync/*.csv": "", "stale": "",
	} {
		_, reason := listing.FindLate(t.Context(), jobOver(dir, plan.Source{}, strings.Fields(patterns)...))
		if (reason == nil) != (want == "") || reason != nil && !strings.Contains(reason.Error(), want) {
			t.Errorf("%s: got %v, want %q", patterns, reason, want)
		}
	}
	if _, reason := listing.FindLate(t.Context(), jobOver(dir, plan.Source{Listing: plan.Listing{AllowMissing: true}}, "absent")); reason != nil {
		t.Errorf("with allow_missing: got %v", reason)
	}
}

func TestALateFileCountsOnceItIsComplete(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows whether a file has a writer")
	}
	dir := tree(t, map[string]string{"logs/live": "1\n"})
	synctest.Test(t, func(t *testing.T) { // Sleeping only moves a simulated clock.
		arrival, _ := listing.FindLate(t.Context(), jobOver(dir, plan.Source{}, "logs", "late"))
		expect := func(arrived bool, when string) {
			t.Helper()
			time.Sleep(time.Minute)
			if err := arrival.Check(t.Context()); (err == nil) != arrived || !arrived && !errors.Is(err, listing.ErrArriving) {
				t.Fatalf("%s: got %v", when, err)
			}
		}
		late, err := os.Create(filepath.Join(dir, "late"))
		must(t, err)
		expect(false, "when it appears")
		expect(false, "while it is open")
		_, err = late.WriteString("2\n")
		must(t, errors.Join(err, late.Close()))
		expect(false, "when it has just grown")
		extra, err := os.Create(filepath.Join(dir, "logs/extra"))
		must(t, err)
		expect(false, "when an input that was on time gains a file")
		expect(false, "while that is open")
		must(t, extra.Close())
		must(t, os.WriteFile(filepath.Join(dir, "logs/live"), []byte("1\n3\n"), 0o666))
		expect(true, "when only a file that was there at the start has changed")
	})
}
