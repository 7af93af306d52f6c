package input_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// However a file is split, its maps read the records that a byte-at-a-time reader finds, once each.
func FuzzSplits(f *testing.F) {
	f.Add("a\r\nb\rc\n\nlast", "", false, uint8(1), uint64(1))
	f.Add("title\rk,v\r1,\"a\r\"\"b\"\r2,x\"\r", "", true, uint8(4), uint64(2))
	f.Add(charset.UTF8BOM+"abababa<>\n", "aba", false, uint8(2), uint64(3))
	f.Add("k\n\"never\nclosed", "\n", true, uint8(0), uint64(4))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, delimiter string, csv bool, size uint8, seed uint64) {
		// The reference decodes nothing, and a quote cannot end a record of CSV.
		if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") || strings.HasPrefix(text, "\x00\x00\xfe\xff") ||
			csv && strings.Contains(delimiter, `"`) {
			return
		}
		r := rand.New(rand.NewPCG(seed, 0))
		source := plan.Source{
			Format: plan.Format{
				Delimiter: delimiter, TitleLines: pick(r, 0, 0, 1, 2), CREndsLine: r.IntN(5) == 0,
				Header: pick(r, plan.NoHeader, plan.SkipHeader, plan.RepeatHeader),
			},
			Splitting: plan.Splitting{Size: 1 + int64(size), InclusiveEnd: r.IntN(3) == 0},
		}
		if csv {
			source.Format.Kind, source.Format.CSVDelimiter = plan.CSVFormat, pick(r, ",", ",", ";", "§")
		}
		if r.IntN(6) == 0 {
			source.Splitting = plan.Splitting{Lines: 1 + int(size)}
		}
		must(t, os.RemoveAll(filepath.Join(dir, "a"))) // Overwriting makes ext4 wait for the disk.
		write(t, filepath.Join(dir, "a"), text)
		if problem := compare(t, jobOver(dir, source, "a"), []string{text}, pick(r, 4, 7, 64, 4096)); problem != "" {
			t.Fatalf("%s\ntext %q\n%+v", problem, text, source)
		}
	})
}
