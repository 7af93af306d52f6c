package splitter

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/node"
	"sluice/internal/storage/storagetest"
)

// A reuser runs a job's maps as a cache would: each only if no map had its identity before.
type reuser struct {
	*testing.T
	dir    string
	job    *plan.Job
	cache  memoryCache
	mapped map[string]string
	layout *plan.Layout
}

func newReuser(t *testing.T, files map[string]string, source plan.Source) *reuser {
	dir := tree(t, files)
	job := jobOver(dir, source)
	job.Incremental = true
	return &reuser{T: t, dir: dir, job: job, cache: memoryCache{}, mapped: map[string]string{}}
}

var packedSource = plan.Source{Splitting: plan.Splitting{Pack: true}}

func (r *reuser) path(name string) string { return filepath.Join(r.dir, name) }

func (r *reuser) planStage(slots int) {
	r.Helper()
	var err error
	r.layout, err = Planner{Cache: r.cache}.Plan(r.Context(), r.job, 0, slots)
	must(r, err)
}

// run gives what each new map was fed. It fails if reuse would give other records than a fresh run.
func (r *reuser) run(slots int) (fresh []string) {
	r.Helper()
	r.planStage(slots)
	fed, _, err := feedAll(r, r.job, r.layout)
	must(r, err)
	for i, split := range r.layout.Splits {
		var key string
		for _, piece := range split.Pieces {
			key += fmt.Sprintf("%q", contenthash.IdentifyPiece(piece))
		}
		earlier, known := r.mapped[key]
		if !known {
			r.mapped[key], fresh = fed[i], append(fresh, fed[i])
		} else if earlier != fed[i] {
			r.Fatalf("%s has the identity of %.99q, but gives %.99q", input.Describe(split, r.dir), earlier, fed[i])
		}
	}
	if r.job.Stages[0].Sources[0].Format.Header != plan.RepeatHeader {
		plain := *r.job
		plain.Incremental, plain.Resume = false, false
		want, _, err := feedAll(r, &plain, planLayout(r, &plain, 1))
		must(r, err)
		if strings.Join(fed, "") != strings.Join(want, "") {
			r.Fatalf("the splits give %.200q, and those of a fresh run %.200q", fed, want)
		}
	}
	return fresh
}

func (r *reuser) wantMapped(slots int, want string) {
	r.Helper()
	if got := strings.Join(r.run(slots), ""); got != want {
		r.Fatalf("mapped %d bytes, %.60q; want %d, %.60q", len(got), got, len(want), want)
	}
}

func (r *reuser) append(name, text string) {
	r.Helper()
	file, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	must(r, err)
	_, err = file.WriteString(text)
	must(r, err)
	must(r, file.Close())
}

func (r *reuser) overwrite(name string, offset int64, text string) {
	r.Helper()
	file, err := os.OpenFile(r.path(name), os.O_WRONLY, 0)
	must(r, err)
	_, err = file.WriteAt([]byte(text), offset)
	must(r, err)
	must(r, file.Close())
}

func TestOnlyNewBytesOfALogAreMapped(t *testing.T) {
	for name, line := range map[string]string{"app.log": "a %d\n", "app.json": "{\"a\": %d}\n", "app.csv": "%d,\"x\ny\"\n"} {
		t.Run(name, func(t *testing.T) {
			old, more := numbered(line, 300_000), numbered(strings.ReplaceAll(line, "%d", "-%d"), 100)
			r := newReuser(t, map[string]string{name: old}, packedSource)
			r.wantMapped(2, old)
			r.append(name, more)
			r.wantMapped(5, more)

			r.append(name, more)
			must(t, os.Rename(r.path(name), r.path(name+".1")))
			r.append(name, fmt.Sprintf(line, 7))
			r.wantMapped(2, fmt.Sprintf(line, 7)+more)

			r.append(name, more)
			must(t, os.Rename(r.path(name+".1"), r.path(name+".2")))
			write(t, r.path(name+".1"), fmt.Sprintf(line, 7)+more)
			must(t, os.Truncate(r.path(name), 0))
			r.wantMapped(2, more)
		})
	}
}

func TestALastLineThatIsContinuedTakesFewOthersAlong(t *testing.T) {
	r := newReuser(t, map[string]string{"log": numbered("a %d\n", 300_000) + "half"}, packedSource)
	r.run(2)
	r.append("log", " and the rest\n")
	if mapped := strings.Join(r.run(2), ""); len(mapped) > 5<<10 || !strings.HasSuffix(mapped, "\nhalf and the rest\n") {
		t.Errorf("%d bytes were mapped again", len(mapped))
	}
}

func TestEachOfManyLogsIsMappedFromWhereItWas(t *testing.T) {
	files, old := map[string]string{}, strings.Repeat("0123456789abcde\n", smallPieceBytes/16)
	for i := range maxUnpackedFiles + 1 {
		files[fmt.Sprint(i)] = fmt.Sprintln(i) + old
	}
	r := newReuser(t, files, packedSource)
	r.run(2)
	for name := range files {
		r.append(name, "new\n")
	}
	r.wantMapped(2, strings.Repeat("new\n", len(files)))
}

func TestALogOnANodeIsKnownByItsContent(t *testing.T) {
	old := numbered("a %d\n", 300_000)
	r := newReuser(t, map[string]string{"log": old}, packedSource)
	executor := storagetest.Serve(t, "a", r.dir)
	ctx := node.WithDirectory(t.Context(), &node.Directory{List: func(context.Context) ([]node.Executor, error) { return []node.Executor{executor}, nil }})
	r.run(2)
	local := r.layout.Splits
	r.append("log", "new\n")
	r.job.Stages[0].Sources[0].Inputs[0].Base = "node://a" + r.dir
	layout, err := Planner{Cache: r.cache}.Plan(ctx, r.job, 0, 2)
	must(t, err)
	sameIdentity := func(a, b plan.Split) bool {
		return contenthash.IdentifyPiece(a.Pieces[0]) == contenthash.IdentifyPiece(b.Pieces[0])
	}
	if len(layout.Splits) != 3 || !slices.EqualFunc(local, layout.Splits[:2], sameIdentity) {
		t.Fatalf("the splits were %v, and are %v", local, layout.Splits)
	}
	_, err = input.Feed(ctx, io.Discard, plan.Format{}, layout.Splits[0], nil)
	must(t, err)
	r.overwrite("log", 10_000, "x")
	r.append("log", "more\n")
	_, err = input.Feed(ctx, io.Discard, plan.Format{}, layout.Splits[0], nil)
	wantFault(t, err, fault.Final, "log was edited")
}

func BenchmarkIdentifyFile(b *testing.B) {
	file := plan.File{Location: "/var/log/web/2026/01/01/access.log.1", Size: 2000, Pin: strings.Repeat("p", 55)}
	for b.Loop() {
		contenthash.IdentifyFile(file)
	}
}

func TestAnEditThroughAMappingIsSeen(t *testing.T) {
	r := newReuser(t, map[string]string{"log": strings.Repeat("aaaaaaa\n", 1<<17)}, plan.Source{Splitting: plan.Splitting{Size: 1 << 18}})
	file, err := os.OpenFile(r.path("log"), os.O_RDWR, 0)
	must(t, err)
	mapping, err := unix.Mmap(int(file.Fd()), 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	defer func() { must(t, unix.Munmap(mapping)); must(t, file.Close()) }()
	mapping[600_000] = 'b' // Only the first write to a page moves the file's times.
	r.run(2)
	before := r.layout.Splits[0].Pieces[0].File
	mapping[600_000] = 'c'
	_, _, err = feedAll(t, r.job, r.layout)
	wantFault(t, err, fault.Final, "log was ")
	wantFault(t, input.Verify(t.Context(), before), fault.Final, "log was ")
	if fresh := r.run(2); len(fresh) != 1 || !strings.Contains(fresh[0], "c") {
		t.Errorf("%d maps ran again", len(fresh))
	}
	if contenthash.IdentifyFile(before) == contenthash.IdentifyFile(r.layout.Splits[0].Pieces[0].File) {
		t.Error("the file kept its identity")
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAnEditInAFileThatGrewFailsTheRun(t *testing.T) {
	for _, incremental := range []bool{false, true} {
		r := newReuser(t, map[string]string{"log": numbered("%d\n", 200_000)}, packedSource)
		r.job.Incremental, r.job.Stages[0].Sides = incremental, []plan.Side{{Name: "side", Inputs: r.job.Stages[0].Sources[0].Inputs}}
		r.planStage(1)
		r.append("log", "more\n")
		_, _, err := feedAll(t, r.job, r.layout)
		must(t, err)
		r.overwrite("log", 10_000, "x")
		for _, mapper := range []io.Writer{io.Discard, closedPipe{}} {
			_, err = input.Feed(t.Context(), mapper, plan.Format{}, r.layout.Splits[0], nil)
			wantFault(t, err, fault.Final, "log was edited after the job was planned")
		}
		_, err = input.EachRecord(t.Context(), plan.Format{}, r.layout.Splits[0], func(input.Record) error { return nil })
		wantFault(t, err, fault.Final, "was edited")
		wantFault(t, input.CopySide(t.Context(), io.Discard, r.layout.Sides[0][0]), fault.Final, "was edited")
	}
}

func TestManySmallAppendsLeaveFewTasks(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := newReuser(t, map[string]string{"log": "first\n"}, packedSource)
	const appends = 300
	var lines, mostTasks int
	for i := range appends {
		r.append("log", fmt.Sprintf("line %03d\n", i))
		lines += strings.Count(strings.Join(r.run(2), ""), "\n")
		mostTasks = max(mostTasks, len(r.layout.Splits))
	}
	if mostTasks > 20 || lines > 5*appends || len(r.cache[0]) > 2<<10 {
		t.Errorf("up to %d tasks, %d lines mapped, and %d bytes of saved layout", mostTasks, lines, len(r.cache[0]))
	}
}

func TestSplitSizeHoldsInAnIncrementalJob(t *testing.T) {
	files := map[string]string{}
	for i := range 50 {
		files[fmt.Sprintf("%02d/file", i)] = fmt.Sprintf("%09d\n", i)
	}
	r := newReuser(t, files, plan.Source{Splitting: plan.Splitting{Pack: true, Size: 50}})
	if fresh := r.run(2); len(fresh) != 10 {
		t.Fatalf("%d tasks", len(fresh))
	}
	r.append("49/more", "x\n")
	r.append("49/most", "y\n")
	if fresh := r.run(2); !slices.Equal(fresh, []string{"x\ny\n"}) {
		t.Errorf("mapped %q", fresh)
	}
}

func TestAResumedRunHasTheSplitsOfTheFailedOne(t *testing.T) {
	files := map[string]string{"a.json": numbered("{\"a\": %d}\n", 400_000), "b.gz": "zipped\n", "y": numbered("%d\n", 600_000), "z": "last\n"}
	for i := range 20 {
		files[fmt.Sprintf("m%02d", i)] = fmt.Sprintln(i)
	}
	for _, atRest := range []bool{true, false} {
		r := newReuser(t, files, packedSource)
		for name := range files {
			if atRest {
				must(t, os.Chtimes(r.path(name), time.Time{}, time.Now().Add(-time.Hour)))
			}
		}
		r.job.Incremental = false
		r.run(6)
		failed := r.layout
		if hashed := failed.Splits[0].Pieces[0].File.Hash != ""; hashed == atRest || len(failed.Splits) != 6 {
			t.Fatalf("at rest %v: hashed %v, in %d splits", atRest, hashed, len(failed.Splits))
		}
		r.job.Resume = true
		r.wantMapped(1, "")
		write(t, r.path("m07"), "fixed\n")
		r.append("zz", "added\n")
		fresh := r.run(1)
		if size := len(strings.Join(fresh, "")); size > int(failed.Bytes)/5 || r.layout.Reducers != failed.Reducers {
			t.Errorf("at rest %v: %d bytes in %d new maps, and %d reducers for %d", atRest, size, len(fresh), r.layout.Reducers, failed.Reducers)
		}
		// Without a hash, nothing tells that the old part of a file that grew is as it was.
		r.append("a.json", "{}\n")
		if size := len(strings.Join(r.run(1), "")); size > len(files["a.json"]) != atRest {
			t.Errorf("at rest %v: %d bytes were mapped after an append", atRest, size)
		}
	}
}

func TestACorruptSavedLayoutIsIgnored(t *testing.T) {
	r := newReuser(t, map[string]string{"log": "a\n"}, packedSource)
	r.run(1)
	stored := r.cache[0]
	if len(decodeLayout(stored).Files) != 1 {
		t.Fatal("the whole record is not read")
	}
	for i := range stored {
		flipped := bytes.Clone(stored)
		flipped[i]++
		if len(decodeLayout(flipped).Files)+len(decodeLayout(stored[:i]).Files) > 0 {
			t.Fatalf("damage at byte %d passes", i)
		}
	}
}

// An identityCache notes the identity that a stage's result would be kept under.
type identityCache struct {
	memoryCache
	identity string
}

func (m *identityCache) ReuseResult(_ context.Context, sources [][]plan.File, _ [][]plan.SideFile) bool {
	m.identity = contenthash.IdentifyFile(sources[0][0])
	return false
}

func TestAHalfWrittenLineIsPartOfAFilesIdentity(t *testing.T) {
	r := newReuser(t, map[string]string{"log": "a\nb"}, packedSource)
	identify := func(live bool) string {
		memory := &identityCache{memoryCache: memoryCache{}}
		r.job.Stages[0].Sources[0].Format.Live = live
		_, err := Planner{Cache: memory}.Plan(t.Context(), r.job, 0, 1)
		must(t, err)
		return memory.identity
	}
	if identify(false) == identify(true) {
		t.Error("a result that lacks the last line would pass for one that has it")
	}
	r.wantMapped(1, "a\n")
	r.append("log", "c\nd")
	r.wantMapped(1, "bc\n")
}

func TestEarlierBoundsStayWhileTheyAreBalanced(t *testing.T) {
	sample := func(count int) []byte {
		stage := &plan.Stage{Shuffle: &plan.Shuffle{Key: plan.Key{Separator: "\t", Fields: 1}, Total: &plan.TotalOrder{}}}
		sampler, err := record.NewSampler(stage, 10_000, 100, 1)
		must(t, err)
		w := sampler.Writer(plan.Framing{})
		_, err = io.WriteString(w, numbered("%04d\n", count))
		must(t, err)
		must(t, w.Close())
		return sampler.Sample(1)
	}
	bounds, err := record.Bounds(sample(1000), 3)
	must(t, err)
	if !boundsStillBalanced(bounds, sample(1010), 3) || boundsStillBalanced(bounds, sample(2000), 3) || boundsStillBalanced(bounds, sample(1000), 4) {
		t.Error("bounds should outlast 1% more keys, but not twice as many, nor another reducer")
	}
}

// Files grow by any few bytes, so that they end within lines, quotes, CRLFs and characters.
func TestEqualIdentitiesGiveEqualRecords(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	formats := []plan.Format{
		{}, {Live: true}, {Header: plan.SkipHeader, TitleLines: 1}, {Header: plan.RepeatHeader}, {Kind: plan.CSVFormat, Live: true},
		{Encoding: "windows-1252"}, {Encoding: "shift_jis"}, {Delimiter: "\n\n"}, {Pairing: plan.KeyIsOffset}, {Raw: true},
	}
	tokens := []string{"a", "bb", ",", "\n", "\n", "\n", "\r\n", "\r", ",\"q\nq\",", "\xe9", charset.UTF8BOM, "{}\n"}
	names := []string{"a", "a.1", "b.json", "c.csv", "d"}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			text := func() (text string) {
				for range random.IntN(30) {
					text += tokens[random.IntN(len(tokens))]
				}
				return text
			}
			splitting := []plan.Splitting{{Pack: true}, {Pack: true, Size: 25}, {Size: 40}, {Lines: 3}}[random.IntN(4)]
			r := newReuser(t, map[string]string{"a": "h\n"}, plan.Source{Format: formats[seed%uint64(len(formats))], Splitting: splitting})
			r.job.Stages[0].Sources[0].Listing.KeepAllMatches = true // Copied files must not be refused as duplicates.
			for range 15 {
				name, other := names[random.IntN(len(names))], names[random.IntN(len(names))]
				r.append(name, text())
				old, err := os.ReadFile(r.path(name))
				must(t, err)
				switch at := random.IntN(len(old) + 1); random.IntN(8) {
				case 0:
					must(t, os.Rename(r.path(name), r.path(other)))
				case 1:
					write(t, r.path(other), string(old))
				case 2:
					r.overwrite(name, int64(at), "z")
				case 3:
					must(t, os.Truncate(r.path(name), int64(at)))
				case 4:
					var member bytes.Buffer
					zipper := gzip.NewWriter(&member)
					_, _ = zipper.Write([]byte(text()))
					must(t, zipper.Close())
					r.append("e.gz", member.String())
				}
				r.run(1 + random.IntN(3))
			}
		})
	}
}
