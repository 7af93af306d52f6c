package storage

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A site is a folder on some store, and the processes that work on it.
type site struct {
	*testing.T
	*testbed.Cluster
	place storagetest.Fixture
}

// newSite makes a site on a store. It starts daemons only if the store needs them.
func newSite(t *testing.T, newPlace storagetest.Factory) *site {
	s := &site{T: t, place: newPlace(t), Cluster: testbed.New(t)}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "AWS_") || strings.HasPrefix(entry, "HADOOP_") && strings.HasPrefix(s.place.Folder, "hdfs:") {
			s.Env = append(s.Env, entry)
		}
	}
	if shared, onNode := strings.CutPrefix(s.place.Folder, "node://a"); onNode {
		s.Coordinator("main").Start()
		s.Executor("a", "--slots", "2", "--share", shared).Start()
		s.AwaitNode("a", protocol.Live)
	}
	return s
}

// job writes job.toml. In its text, @ stands for the site's folder.
func (s *site) job(text string) { s.Write("job.toml", strings.ReplaceAll(text, "@", s.place.Folder)) }

// run runs job.toml, which must succeed.
func (s *site) run(flags ...string) (status struct {
	State    string
	Counters map[string]int64
}) {
	s.Helper()
	if err := json.Unmarshal([]byte(s.Must(append([]string{"run", "job.toml", "--json"}, flags...)...)), &status); err != nil {
		s.Fatal(err)
	}
	return status
}

// fails runs job.toml, which must end with the exit code and say all the words.
func (s *site) fails(code int, words ...string) {
	s.Helper()
	client := s.Client("run", "job.toml").Start()
	if got := client.Wait(); got != code {
		s.Errorf("exit code %d, want %d\n%s", got, code, client.Stderr())
	}
	for _, word := range words {
		if !strings.Contains(client.Stderr(), word) {
			s.Errorf("%q is not in:\n%s", word, client.Stderr())
		}
	}
}

// parts gives the text of a finished output, in order, and the number of its parts.
func (s *site) parts(name string) (string, int) {
	s.Helper()
	files := s.place.Contents(s.T, name)
	var manifest struct{ Files []struct{ Name string } }
	if err := json.Unmarshal([]byte(files["_SUCCESS"]), &manifest); err != nil || len(manifest.Files) != len(files)-1 {
		s.Fatalf("the manifest does not match %q: %v", slices.Sorted(maps.Keys(files)), err)
	}
	var text strings.Builder
	for _, file := range manifest.Files {
		text.WriteString(files[file.Name])
	}
	return text.String(), len(manifest.Files)
}

func (s *site) want(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got %.300q, want %.300q", got, want)
	}
}

func (s *site) wantOutput(name, want string) {
	s.Helper()
	got, _ := s.parts(name)
	s.want(got, want)
	folder := storage.Parent(s.place.At(name))
	for entry, err := range s.place.Store.List(s.place.Context, folder, func(name string, _ bool) bool { return strings.HasSuffix(name, ".sluice") }) {
		s.Errorf("left behind: %s, %v", entry.Location, err)
	}
}

func (s *site) awaitFile(name string) {
	s.Helper()
	s.Await(name, func() bool { _, err := os.Stat(s.Path(name)); return err == nil })
}

// gate is a command's prefix that makes the file "waiting", and waits for the file "go".
func (s *site) gate() string {
	return fmt.Sprintf("touch %s; until test -e %s; do sleep 0.05; done;", s.Path("waiting"), s.Path("go"))
}

// numbered gives lines of 64 bytes, in sorted order.
func numbered(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%08d\t%054d\n", i, i)
	}
	return text.String()
}
