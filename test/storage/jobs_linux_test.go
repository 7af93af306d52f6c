package storage

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/storage/storagetest"
)

func onEachStore(t *testing.T, test func(*site)) {
	t.Parallel()
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) { test(newSite(t, newPlace)) })
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A buffer cannot fail.
	_ = w.Close()
	return packed.String()
}

func TestStepsSidesAndOddNames(t *testing.T) {
	onEachStore(t, func(s *site) {
		for name, text := range map[string]string{
			"in/a b+c%20d.txt": "x\ny\n", "in/naïve/日本.gz": gzipped("x\nz\n"), "in/empty": "", "in/_temporary/0/part": "no\n", "stop/words": "z\n",
		} {
			s.place.Put(s.T, name, text)
		}
		s.job(`
			output = "@/out +%é"
			[[step]]
			name    = "count"
			input   = "@/in"
			side    = { stop = "@/stop" }
			mapper  = "grep -vxFf stop/words"
			reducer = "builtin:count"
			[[step]]
			name = "spread"
			output_by_first_field = true`)
		s.want(fmt.Sprint(s.run().Counters["input.files"]), "3")
		s.wantOutput("out +%é", "2\n1\n")
		s.want(s.Must("fs", "cat", s.place.At("out +%é/y/part-*")), "1\n")

		s.job(`
			input  = "@/in/**/*.{gz,txt}"
			format = "paths"
			mapper = 'while read -r path; do basename "$path"; gzip -dcf "$path"; done'`)
		s.want(s.Must("run", "job.toml", "--output", "-"), "a b+c%20d.txt\nx\ny\n日本.gz\nx\nz\n")
	})
}

func TestIfExistsAndTenPartsReplacedByThree(t *testing.T) {
	onEachStore(t, func(s *site) {
		s.place.Put(s.T, "in", numbered(100))
		const job = "input = \"@/in\"\noutput = \"@/out\"\nsplit_size = 1000\ntotal_order = true\nreducers = "
		s.job(job + "10")
		s.run()
		s.job(job + "3")
		s.fails(2, "already exists")
		s.want(s.run("--if-exists", "skip").State, "skipped")
		_, before := s.parts("out")
		s.run("--if-exists", "replace")
		_, after := s.parts("out")
		s.want(fmt.Sprint(before, after), "10 3")
		s.wantOutput("out", numbered(100))

		s.place.Put(s.T, "out/notes", "mine")
		s.job(job + "3\nif_exists = \"replace\"")
		s.fails(2, "holds notes")
		s.job("input = \"@/missing/*.gz\"\noutput = \"@/other\"")
		s.fails(2, "matches nothing")
	})
}

func TestASecondRunIsLockedOutButAKilledOneIsNoObstacle(t *testing.T) {
	onEachStore(t, func(s *site) {
		s.place.Put(s.T, "in", "line\n")
		s.job(fmt.Sprintf("input = \"@/in\"\noutput = \"@/out\"\nmapper = '%s cat'", s.gate()))
		first := s.Client("run", "job.toml").Start()
		s.awaitFile("waiting")
		s.fails(4, "another run is writing")
		if s.URL == "" {
			first.Kill()
		} else if first.Signal(syscall.SIGINT); first.Wait() != 130 { // A cluster's job outlives a killed client.
			s.Errorf("the killed run said:\n%s", first.Stderr())
		}
		s.Write("go", "")
		s.run()
		s.wantOutput("out", "line\n")
	})
}

func TestFS(t *testing.T) {
	onEachStore(t, func(s *site) {
		s.Write("tree/a b", "one\n")
		s.Write("tree/deep/é", "two\n")
		s.Write("new", "three\n")
		s.Must("fs", "put", "tree", s.place.At("copy"))
		s.Must("fs", "put", "-f", "new", s.place.At("copy/a b"))
		s.Must("fs", "mv", s.place.At("copy"), s.place.At("moved"))
		if listing := s.Must("fs", "ls", s.place.At("moved")); !strings.Contains(listing, s.place.At("moved/a b")+"\n") {
			s.Errorf("listed:\n%s", listing)
		}
		s.Must("fs", "get", s.place.At("moved"), "back")
		text, _ := os.ReadFile(s.Path("back/deep/é"))
		s.want(s.Must("fs", "cat", s.place.At("moved/a*"))+string(text), "three\ntwo\n")
		s.Must("fs", "rm", "-r", s.place.At("moved"))
		if left := s.place.Contents(s.T, "."); len(left) > 0 || s.Client("fs", "ls", s.place.At("moved")).Start().Wait() == 0 {
			s.Errorf("the folder is still there, with %q", left)
		}
	})
}
