package listing_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/data/input/filename"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// A listingCase gives the files that some patterns list, or the words of their refusal.
type listingCase struct {
	patterns, exclude, want, refusal string
	// side lists the patterns as a side, and output is the job's.
	side   *plan.Side
	output string
}

func (c listingCase) list(place storagetest.Fixture) (string, error) {
	source := plan.Source{Listing: plan.Listing{Exclude: strings.Fields(c.exclude)}}
	for _, pattern := range strings.Fields(c.patterns) {
		source.Inputs = append(source.Inputs, plan.Input{Base: place.Folder, Pattern: pattern})
	}
	rules := listing.SourceRules(&source)
	if c.side != nil {
		rules = listing.SideRules(*c.side)
	}
	job := &plan.Job{Output: plan.Output{Location: place.At("result")}}
	if c.output != "" {
		job.Output.Location = place.At(c.output)
	}
	job.Folder = place.Folder
	inputs, err := listing.NewLister(job).List(place.Context, source.Inputs, rules, nil)
	var names []string
	for _, listed := range inputs {
		for _, file := range listed.Files {
			names = append(names, storage.Shorten(place.Folder, file.Location))
		}
	}
	return strings.Join(names, " "), err
}

func checkListings(t *testing.T, place storagetest.Fixture, cases ...listingCase) {
	t.Helper()
	for _, c := range cases {
		got, err := c.list(place)
		if c.refusal == "" && (err != nil || got != c.want) {
			t.Errorf("%q less %q: got %q, %v; want %q", c.patterns, c.exclude, got, err, c.want)
		}
		if c.refusal == "" {
			continue
		}
		if err == nil {
			t.Errorf("%q less %q: got %q; want a refusal with %q", c.patterns, c.exclude, got, c.refusal)
		} else if failure := fault.From(err); failure.Class != fault.Refused || !strings.Contains(failure.Message+"; "+failure.Next, c.refusal) {
			t.Errorf("%q less %q: got %v; %s; want a refusal with %q", c.patterns, c.exclude, err, failure.Next, c.refusal)
		}
	}
}

func putAll(t *testing.T, place storagetest.Fixture, names string) {
	for _, name := range strings.Fields(names) {
		place.Put(t, name, "line\n")
	}
}

func TestWhichNamesAreRead(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		place := newPlace(t)
		putAll(t, place, `in/_.access.log in/a.log in/a.log.md5 in/b.log._COPYING_ in/.c.log in/_logs/x in/_temporary/0/x in/_committed_7 in/_metadata
			m/jan m/mar m/08.gz m/09.gz m/10.bz2 odd{1,2}/x odd1/x pkg/__init__.py pkg/.zarray pkg/.zarray.crc pkg/.DS_Store pkg/_SUCCESS pkg/.out.sluice/x`)
		checkListings(t, place,
			listingCase{patterns: "in", want: "in/_.access.log in/a.log"},
			listingCase{patterns: "in/*.log", want: "in/_.access.log in/a.log"},
			listingCase{patterns: "in/.*.log in/*.md5 in/_logs", want: "in/.c.log in/a.log.md5 in/_logs/x"},
			listingCase{patterns: "in/a.log in in/*", want: "in/a.log in/_.access.log"},
			listingCase{patterns: "m/{jan,feb,mar}", refusal: `"m/feb" matches nothing`},
			listingCase{patterns: "m/{j,f}*", refusal: `"m/f*" matches nothing`},
			listingCase{patterns: "m/{jan,feb,mar}", exclude: "feb", want: "m/jan m/mar"},
			listingCase{patterns: "m/*.{gz,xz}", want: "m/08.gz m/09.gz"},
			listingCase{patterns: "m/{10..08}.*", want: "m/08.gz m/09.gz m/10.bz2"},
			listingCase{patterns: "m/{08..11}.*", refusal: `"m/11.*" matches nothing`},
			listingCase{patterns: "m/{1..99999999999}", refusal: "more than"},
			listingCase{patterns: "m/0[[:digit:]].gz m/[![:digit:]]a[[:alpha:]]", want: "m/08.gz m/09.gz m/jan m/mar"},
			listingCase{patterns: "odd{1,2}/*", want: "odd{1,2}/x"},
			listingCase{patterns: "pkg", side: &plan.Side{}, want: "pkg/.zarray pkg/__init__.py"},
			listingCase{patterns: "pkg", side: &plan.Side{Raw: true}, want: "pkg/.DS_Store pkg/.zarray pkg/__init__.py"},
			listingCase{patterns: "absent", side: &plan.Side{AllowMissing: true}},
			listingCase{patterns: "absent", side: &plan.Side{}, refusal: "allow_missing"},
		)
	})
}

func TestExclude(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		place := newPlace(t)
		putAll(t, place, "in/a in/a.png in/old/b in/sub/c.png in/sub/old in/sub/x[1]")
		checkListings(t, place,
			listingCase{patterns: "in", exclude: "*.png x[1]", want: "in/a in/old/b in/sub/old"},
			listingCase{patterns: "in/**/*", exclude: "*.{png,jpg} old", want: "in/a in/sub/x[1]"},
			listingCase{patterns: "in", exclude: "old/ *.png x*", want: "in/a in/sub/old"},
			listingCase{patterns: "in", exclude: "in/sub ./in/a.png", want: "in/a in/old/b"},
			listingCase{patterns: "in", exclude: "sub/* **/b", want: "in/a in/a.png"},
			listingCase{patterns: "in/*/*", exclude: place.At("in/sub"), want: "in/old/b"},
			listingCase{patterns: "in/old in/sub in/a in/a.png", exclude: "sub *.png", want: "in/old/b in/a"},
			listingCase{patterns: "in/old", exclude: "in old", want: "in/old/b"},
			listingCase{patterns: "in", exclude: "*", refusal: "exclude leaves out every file"},
		)
	})
	for _, pattern := range []string{"", "!keep", "a[", "./"} {
		if filename.CheckExclude(pattern) == nil {
			t.Errorf("%q passed", pattern)
		}
	}
	leftOut := filename.MemberFilter([]string{"*.png", "doc/notes"})
	for member, want := range map[string]bool{"a/b.png": true, "./doc/notes/x": true, "__MACOSX/a": true, "a/.b": true, "./a/_b": false} {
		if leftOut(member) != want {
			t.Errorf("member %s: left out is %v", member, !want)
		}
	}
}

func TestDuplicateAndUnfinishedFilesStop(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		place := newPlace(t)
		putAll(t, place, "a/app.log.1 a/app.log.1.gz b/logs/x b/logs.tar.gz c/n.csv c/n.csv~ d/1.csv d/2.csv.part e/1.part e/2.part f/x.log.1 f/x.log.2.gz")
		checkListings(t, place,
			listingCase{patterns: "a", refusal: `exclude = ["a/app.log.1.gz"]`},
			listingCase{patterns: "a/*.gz a/*.1", refusal: "looks like a copy of a/app.log.1"},
			listingCase{patterns: "a", exclude: "a/app.log.1.gz", want: "a/app.log.1"},
			listingCase{patterns: "a/app.log.1 a/app.log.1.gz", want: "a/app.log.1 a/app.log.1.gz"},
			listingCase{patterns: "b", refusal: "b/logs.tar.gz looks like a copy of b/logs"},
			listingCase{patterns: "c", refusal: "c/n.csv~ looks like a copy"},
			listingCase{patterns: "d", refusal: `exclude = ["*.part"]`},
			listingCase{patterns: "d/*.part d", want: "d/2.csv.part d/1.csv"},
			listingCase{patterns: "e f", want: "e/1.part e/2.part f/x.log.1 f/x.log.2.gz"},
		)
	})
}

// publish makes an output with a part in each of the folders, or two parts if there are none.
func publish(t *testing.T, place storagetest.Fixture, name string, folders ...string) {
	t.Helper()
	staging, err := output.Claim{Output: plan.Output{Location: place.At(name)}, Job: "job"}.Begin(place.Context)
	must(t, err)
	attempt, err := output.NewAttempt(place.Context, staging.Location(), "attempt", plan.Sink{})
	must(t, err)
	if folders == nil {
		folders = []string{"", ""}
	}
	for number, folder := range folders {
		part, err := attempt.CreatePartIn(folder, number)
		must(t, err)
		_, err = io.WriteString(part, "1234\n")
		must(t, err)
	}
	parts, err := attempt.Finish()
	must(t, err)
	must(t, staging.Commit(place.Context, parts, nil))
}

func TestOutputsMustMatchTheirManifests(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		place := newPlace(t)
		for _, name := range strings.Fields("whole deep/er/lacking short altered extra noted days/1 days/2") {
			publish(t, place, name)
		}
		publish(t, place, "split", "de", "nl", "nl")
		for _, name := range strings.Fields("deep/er/lacking/part-00001 short/part-00001 altered/part-00001 days/2/part-00000 days/2/part-00001 split/nl/part-00002") {
			must(t, place.Store.Remove(place.Context, place.At(name)))
		}
		for name, content := range map[string]string{
			"short/part-00001": "12\n", "altered/part-00001": "1235\n", "extra/part-00002": "", "noted/notes.txt": "x\n", "hadoop/_SUCCESS": "", "hadoop/part-00003": "",
		} {
			place.Put(t, name, content)
		}
		checkListings(t, place,
			listingCase{patterns: "whole/part-00001 whole hadoop", want: "whole/part-00001 whole/part-00000 hadoop/part-00003"},
			listingCase{patterns: "deep", refusal: "deep/er/lacking is not as its job left it: part-00001 is missing"},
			listingCase{patterns: "deep/**/part-*", refusal: "part-00001 is missing"},
			listingCase{patterns: "deep/er/lacking", side: &plan.Side{Raw: true}, refusal: "part-00001 is missing"},
			listingCase{patterns: "deep/er/lacking/part-00000", want: "deep/er/lacking/part-00000"},
			listingCase{patterns: "deep", exclude: "part-00001", want: "deep/er/lacking/part-00000"},
			listingCase{patterns: "days/*/part-*", refusal: "days/2 is not as"},
			listingCase{patterns: "days/*/part-00000", refusal: "days/2 is not as"},
			listingCase{patterns: "short/part-*", refusal: "has 3 bytes, but _SUCCESS lists 5"},
			listingCase{patterns: "altered/part-00001", refusal: "was altered"},
			listingCase{patterns: "extra/part-*", refusal: "part-00002 is not listed"},
			listingCase{patterns: "noted", refusal: `exclude = ["noted/notes.txt"]`},
			listingCase{patterns: "noted/part-* noted/notes.txt", want: "noted/part-00000 noted/part-00001 noted/notes.txt"},
			listingCase{patterns: "noted/*.txt", want: "noted/notes.txt"},
			listingCase{patterns: "split/nl", refusal: "nl/part-00002 is missing"},
			listingCase{patterns: "split/de", want: "split/de/part-00000"},
		)
		if _, flat := place.Store.(storage.ObjectStore); flat {
			place.Put(t, ".whole.sluice/publishing-1", `{"version": 1, "names": ["part-00000"]}`)
			checkListings(t, place, listingCase{patterns: "whole", want: "whole/part-00000 whole/part-00001"})
			must(t, place.Store.Remove(place.Context, place.At("whole/_SUCCESS")))
			checkListings(t, place, listingCase{patterns: "whole", refusal: "partly published"}, listingCase{patterns: "w*/part-*", refusal: "partly published"})
		}
	})
}

func TestALargePartIsReadOnlyIfItChangedAfterItsManifest(t *testing.T) {
	const size = 65 << 20
	place := storagetest.Local(t)
	place.Put(t, "out/part-00000", "")
	part := place.At("out/part-00000")
	must(t, os.Truncate(part, size))
	place.Put(t, "out/_SUCCESS", fmt.Sprintf(`{"version": 1, "job": "a", "files": [{"name": "part-00000", "size": %d, "checksum": "crc32c:00000000"}]}`, size))
	checkListings(t, place, listingCase{patterns: "out", want: "out/part-00000"})
	for deadline := time.Now().Add(time.Minute); ; { // Until the disk's clock has ticked.
		must(t, os.Chtimes(part, time.Unix(1, 0), time.Unix(1, 0)))
		_, err := listingCase{patterns: "out"}.list(place)
		if err != nil || time.Now().After(deadline) {
			wantFault(t, err, fault.Refused, "was altered")
			return
		}
	}
}

func TestEarlierResultsUnderTheInputStop(t *testing.T) {
	place := storagetest.Local(t)
	putAll(t, place, "data/raw flat/raw")
	for _, name := range []string{"data/totals/2026/12-24", "data/clean/2026/12-24", "only/totals/24", "flat/sum-24"} {
		publish(t, place, name)
	}
	checkListings(t, place,
		listingCase{patterns: "data", output: "data/totals/2026/12-25", refusal: `exclude = ["data/totals"]`},
		listingCase{patterns: "data/**", output: "data/totals/2026/12-25", refusal: "earlier result"},
		listingCase{patterns: "only", output: "only/totals/25", refusal: `exclude = ["only/totals"]`},
		listingCase{patterns: "flat", output: "flat/sum-25", refusal: `exclude = ["flat/sum-??"]`},
		listingCase{patterns: "data", exclude: "data/totals", output: "data/totals/2026/12-25", want: "data/clean/2026/12-24/part-00000 data/clean/2026/12-24/part-00001 data/raw"},
		listingCase{patterns: "data/raw only/totals/24", output: "only/totals/25", want: "data/raw only/totals/24/part-00000 only/totals/24/part-00001"},
		listingCase{patterns: "only/totals/*", output: "only/totals/25", want: "only/totals/24/part-00000 only/totals/24/part-00001"},
	)
}

func TestLinks(t *testing.T) {
	place := storagetest.Local(t)
	place.Folder = tree(t, map[string]string{
		"in/z.log": "", "in/current.log": "->z.log", "in/null.log": "->/dev/null", "model/v2/w": "", "model/latest": "->v2", "model/v2/up": "->..",
		"days/1/x": "", "days/2": "->unmounted", "weeks/1/x": "", "weeks/2/x": "->gone",
	})
	must(t, os.Link(place.At("in/z.log"), place.At("in/hard.log")))
	checkListings(t, place,
		listingCase{patterns: "in", want: "in/hard.log in/z.log"},
		listingCase{patterns: "in/current.log in/*", want: "in/current.log in/hard.log"},
		listingCase{patterns: "model/v2/w model/latest/w", want: "model/v2/w"},
		listingCase{patterns: "in", side: &plan.Side{}, want: "in/current.log in/hard.log in/z.log"},
		listingCase{patterns: "model", side: &plan.Side{Raw: true}, want: "model/latest/w model/v2/w"},
		listingCase{patterns: "days/*/x", refusal: "days/2 is a link that leads nowhere"},
		listingCase{patterns: "days/**/x", refusal: "days/2 is a link that leads nowhere"},
		listingCase{patterns: "days/*/x", exclude: "days/2", want: "days/1/x"},
		listingCase{patterns: "weeks/*/x", refusal: "weeks/2/x is a link that leads nowhere"},
	)
}

// Whatever links and overlapping inputs lead to them, a source gets each file of a tree exactly once.
func TestEachFileIsListedOnce(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		place := storagetest.Local(t)
		var files, targets []string
		for i := range 8 {
			name := fmt.Sprintf("in/d%d/f%d", random.IntN(3), i)
			putAll(t, place, name)
			files, targets = append(files, name), append(targets, name, filepath.Dir(name))
		}
		for i := range 5 {
			link := fmt.Sprintf("%s/%c%d", filepath.Dir(targets[random.IntN(len(targets))]), "az"[i%2], i)
			must(t, os.Symlink(place.At(targets[random.IntN(len(targets))]), place.At(link)))
			targets = append(targets, link)
		}
		patterns := []string{"in", "in/*", "in/**/f*", targets[random.IntN(len(targets))], targets[len(targets)-1]}
		random.Shuffle(len(patterns), func(i, j int) { patterns[i], patterns[j] = patterns[j], patterns[i] })
		listed, err := listingCase{patterns: strings.Join(patterns, " ")}.list(place)
		must(t, err)
		var got []string
		for _, name := range strings.Fields(listed) {
			resolved, err := filepath.EvalSymlinks(place.At(name))
			must(t, err)
			got = append(got, resolved[strings.LastIndex(resolved, "/in/")+1:])
		}
		slices.Sort(got)
		slices.Sort(files)
		if !slices.Equal(got, files) {
			t.Errorf("seed %d, %q: got %q, want %q", seed, patterns, got, files)
		}
	}
}
