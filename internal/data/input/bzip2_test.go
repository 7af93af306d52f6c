package input_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsnet/compress/bzip2"

	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// inStreams compresses each part as a stream of its own, with blocks of 100,000 bytes.
func inStreams(t *testing.T, parts ...string) []byte {
	var packed bytes.Buffer
	w, err := bzip2.NewWriter(&packed, &bzip2.WriterConfig{Level: bzip2.BestSpeed})
	must(t, err)
	for _, part := range parts {
		must(t, w.Reset(&packed))
		_, err = w.Write([]byte(part))
		must(t, err)
		must(t, w.Close())
	}
	return packed.Bytes()
}

func bzip2Job(t *testing.T, dir string, packed []byte, source plan.Source) *plan.Job {
	must(t, os.RemoveAll(filepath.Join(dir, "a.bz2"))) // Overwriting makes ext4 wait for the disk.
	must(t, os.WriteFile(filepath.Join(dir, "a.bz2"), packed, 0o666))
	return jobOver(dir, source)
}

// Streams of a few bytes put the end of a block at every place in a record and in its terminator.
func TestBzip2SplitsReadEachRecordOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	dir := t.TempDir()
	for seed := *firstSeed; seed < *firstSeed+*seeds/15; seed++ {
		r := rand.New(rand.NewPCG(seed, 2))
		source := plan.Source{Format: randomFormat(r), Splitting: plan.Splitting{Size: 20 + r.Int64N(150), InclusiveEnd: r.IntN(3) == 0}}
		if r.IntN(4) > 0 {
			source.Format = plan.Format{Delimiter: pick(r, "", "", "\r\n", "<>", "§"), CREndsLine: r.IntN(3) == 0}
		}
		stored, seen := saved(t, r, randomText(r, source.Format), source.Format)
		parts := []string{""}
		for rest := stored; rest != ""; {
			n := min(len(rest), r.IntN(pick(r, 3, 10, 60)))
			parts, rest = append(parts, rest[:n]), rest[n:]
		}
		if problem := compare(t, bzip2Job(t, dir, inStreams(t, parts...), source), []string{seen}, pick(r, 4, 64, 4096)); problem != "" {
			t.Fatalf("-seed %d: %s\nstreams %q\n%+v", seed, problem, parts, source)
		}
	}
}

// markedText uses just the bytes whose table, at the start of every block, spells the mark of a block.
func markedText(size int) string {
	var alphabet []byte
	for bit := range 48 {
		if 0x314159265359>>(47-bit)&1 == 1 {
			alphabet = append(alphabet, byte(32+bit))
		}
	}
	r := rand.New(rand.NewPCG(1, 3))
	text := []byte{alphabet[0]}
	for len(text) < size {
		if next := pick(r, alphabet...); r.IntN(30) == 0 {
			text = append(text, '\n', next)
		} else if next != text[len(text)-1] { // A run would add its length to the bytes in use.
			text = append(text, next)
		}
	}
	return string(text)
}

func TestBzip2BlocksAtAnyBitWithFalseMarksAndAHeader(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	text := markedText(650_000)
	packed := inStreams(t, text)
	for _, settings := range []plan.Format{{}, {Header: plan.RepeatHeader, TitleLines: 4000, Encoding: "windows-1252"}} {
		job := bzip2Job(t, t.TempDir(), packed, plan.Source{Format: settings, Splitting: plan.Splitting{Size: 70_000}})
		if problem := compare(t, job, []string{text}, feedBytes); problem != "" || len(planLayout(t, job, 2).Splits) < 4 {
			t.Errorf("%+v: %d splits; %.300s", settings, len(planLayout(t, job, 2).Splits), problem)
		}
	}
}

func TestNoDamageToASplitBzip2FileGoesUnseen(t *testing.T) {
	var parts []string
	for i := range 4 {
		parts = append(parts, fmt.Sprintf("end\nline %d\nstart", i))
	}
	packed, dir := inStreams(t, parts...), t.TempDir()
	ends := map[int]bool{}
	for i := range parts {
		ends[len(inStreams(t, parts[:i]...))] = true
	}
	for at := 0; at < len(packed); at += 2 {
		flipped := bytes.Clone(packed)
		flipped[at] ^= 0x10
		for how, stored := range map[string][]byte{"flipped": flipped, "cut": packed[:at]} {
			if how == "cut" && ends[at] {
				continue // That is a whole file.
			}
			job := bzip2Job(t, dir, stored, plan.Source{Format: plan.Format{Delimiter: "\n"}, Splitting: plan.Splitting{Size: 45}})
			layout, err := (splitter.Planner{}).Plan(t.Context(), job, 0, 2)
			var fed []string
			if err == nil {
				fed, _, err = feedAll(t, job, layout, 4)
			}
			if err != nil {
				wantFault(t, err, fault.Final, "a.bz2", "truncated or corrupt")
			} else if got := strings.Join(fed, ""); got != strings.Join(parts, "")+"\n" {
				t.Fatalf("%s at %d: read %q", how, at, got)
			}
		}
	}
}

func TestAByteOrderMarkAtTheStartOfABzip2Block(t *testing.T) {
	job := bzip2Job(t, t.TempDir(), inStreams(t, "a\n", charset.UTF8BOM+"b\nc\n"), plan.Source{Splitting: plan.Splitting{Size: 20}})
	if fed, _, err := feedAll(t, job, planLayout(t, job, 2), feedBytes); strings.Join(fed, "") != "a\nb\nc\n" || err != nil {
		t.Errorf("got %q, %v", fed, err)
	}
}
