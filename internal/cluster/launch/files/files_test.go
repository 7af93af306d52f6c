package files

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sluice/internal/cluster/launch/link"
	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/local"
)

// A fixture is a job whose input has been listed, and a host that works on it.
type fixture struct {
	*testing.T
	dir, staging string
	client       *Client
	input        plan.File
	revoke       func()
}

func newFixture(t *testing.T, sharesFiles bool) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	f.staging = f.path("staging")
	for _, name := range []string{"in/a.log", "in/b.txt", "private", "staging/earlier"} {
		f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		f.must(os.WriteFile(f.path(name), []byte(strings.Repeat(name+"\n", 100_000)), 0o644))
	}
	server := &Server{Staging: func(string) string { return f.staging }}
	f.revoke = server.Admit("job", &plan.Job{
		Output: plan.Output{Location: f.path("out")},
		Stages: []plan.Stage{{Sources: []plan.Source{{Inputs: []plan.Input{{Base: f.dir, Pattern: "in/*.log"}}}}}},
	})
	a, b := net.Pipe()
	launcher, host := link.Open(link.Launcher, a, a), link.Open(link.Host, b, b)
	var serving sync.WaitGroup
	serving.Go(func() { _ = launcher.Serve(server.Handlers()) })
	t.Cleanup(func() {
		host.Close()
		serving.Wait()
	})
	f.client = NewClient(host, t.TempDir(), sharesFiles)
	layout, err := f.client.Plan(t.Context(), splitter.Planner{}, "job", 0, 1)
	f.must(err)
	f.input = layout.Splits[0].Pieces[0].File
	f.client.Prepare(t.Context(), f.staging, []plan.File{f.input})
	return f
}

func (f *fixture) must(err error) {
	if err != nil {
		f.Helper()
		f.Fatal(err)
	}
}

// path does not clean the name.
func (f *fixture) path(name string) string { return f.dir + "/" + name }

func (f *fixture) store(location string) storage.Store {
	return f.client.Route(location, local.Store{})
}

func (f *fixture) read(file plan.File) error {
	return storage.Read(f.Context(), io.Discard, f.store(file.Location), file)
}

func (f *fixture) write(location string) error {
	w, err := f.store(location).Create(f.Context(), location)
	if err != nil {
		return err
	}
	return storage.Copy(f.Context(), w, local.Store{}, f.input)
}

func TestAHostGetsOnlyTheJobsFiles(t *testing.T) {
	f := newFixture(t, false)
	f.must(f.read(f.input))
	f.must(f.write(f.path("staging/new")))
	f.must(f.read(plan.File{Location: f.path("staging/new"), Size: f.input.Size}))

	refused := func(what string, err error) {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: %v", what, err)
		}
	}
	for _, name := range []string{"in/b.txt", "private", "staging/../private", "in", "out", "staging-2"} {
		location := f.path(name)
		_, statErr := f.store(location).Stat(t.Context(), location)
		_, planErr := f.client.Plan(t.Context(), splitter.Planner{Feedback: []plan.File{{Location: location}}}, "job", 0, 1)
		for _, err := range []error{statErr, planErr, f.read(plan.File{Location: location}), f.write(location), f.store(location).RemoveAll(t.Context(), location)} {
			refused(name, err)
		}
	}
	refused("removing the input", f.store(f.input.Location).RemoveAll(t.Context(), f.input.Location))
	refused("removing the staging folder", f.store(f.staging).RemoveAll(t.Context(), f.staging))
	f.revoke()
	refused("reading after the job", f.read(f.input))
	refused("writing after the job", f.write(f.path("staging/late")))
}

func TestAChangedFileIsNoticedEvenByAReaderThatStopsEarly(t *testing.T) {
	f := newFixture(t, false)
	r, err := f.store(f.input.Location).Open(t.Context(), f.input, 0, f.input.Size)
	f.must(err)
	_, err = r.Read(make([]byte, 1))
	f.must(err)
	f.must(os.Truncate(f.input.Location, 10))
	for _, err := range []error{r.Close(), f.read(f.input)} {
		if !errors.Is(err, storage.ErrChanged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAPathIsUsedDirectlyOnlyIfItIsProvedTheSame(t *testing.T) {
	for _, sharesFiles := range []bool{false, true} {
		f := newFixture(t, sharesFiles)
		isDirect := func(location string) bool { return f.store(location) == storage.Store(local.Store{}) }
		if isDirect(f.input.Location) != sharesFiles || isDirect(f.path("private")) {
			t.Errorf("with SharesFiles %v, the wrong files are read directly", sharesFiles)
		}
		twin := f.input
		twin.Location = f.path("in/b.txt") // It has the same size, but another pin.
		f.client.Prepare(t.Context(), f.path("absent"), []plan.File{twin})
		if isDirect(twin.Location) || isDirect(f.path("absent/part")) {
			t.Error("a file that only has the same name is used directly")
		}
	}
}
