package fsshell

import (
	"maps"
	"strings"
	"testing"

	"sluice/internal/storage"
	"sluice/internal/storage/hadoopconf"
	"sluice/internal/storage/storagetest"
)

// The layouts and failures are tested through the binary, in cmd/sluice/testdata/fs.txtar.
func TestSubcommandsWorkOnTheDefaultFileSystem(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		target, here := newPlace(t), storagetest.Local(t)
		here.Put(t, "d/a", "a\n")
		here.Put(t, "d/sub/b", "bb\n")
		root, folder := hadoopconf.Split(target.Folder)
		paths := strings.NewReplacer("THERE", folder, "HERE", here.Folder)
		for _, c := range []struct {
			line, prints string
			status       int
		}{
			{"mkdir -p THERE/x/y", "", 0},
			{"put HERE/d THERE/x/y", "", 0},
			{"put HERE/d/sub/b THERE/x/y/d/a", "", 1},
			{"put - THERE/typed", "", 0},
			{"cat THERE/x/*/d/a THERE/typed", "a\ntyped\n", 0},
			{"put -f HERE/d/sub/b THERE/typed", "", 0},
			{"mv THERE/x/y/d THERE/moved", "", 0},
			{"touchz THERE/moved/flag", "", 0},
			{"test -z THERE/moved/flag", "", 0},
			{"test -d THERE/moved/sub", "", 0},
			{"test -e THERE/x/y/d", "", 1},
			{"ls -C THERE/moved", "THERE/moved/a\nTHERE/moved/flag\nTHERE/moved/sub\n", 0},
			{"du -s THERE/moved", "5  5  THERE/moved\n", 0},
			{"get THERE/moved HERE/back", "", 0},
			{"getmerge THERE/moved THERE/typed HERE/back/all", "", 0},
			{"rm -r THERE/moved THERE/x", "Deleted THERE/moved\nDeleted THERE/x\n", 0},
		} {
			var out, complaints strings.Builder
			args := append([]string{"-fs", root + "/"}, strings.Fields(paths.Replace(c.line))...)
			status := Run(target.Context, args, Streams{In: strings.NewReader("typed\n"), Out: &out, Err: &complaints})
			if status != c.status || out.String() != paths.Replace(c.prints) {
				t.Fatalf("%s: exit %d\n%s%s", c.line, status, &out, &complaints)
			}
		}
		if _, flat := target.Store.(storage.ObjectStore); flat {
			status := Run(target.Context, []string{"put", "file://" + here.At("d/a"), target.At("new") + "/"}, Streams{Out: t.Output(), Err: t.Output()})
			if got := target.Contents(t, "new"); status != 0 || got["a"] != "a\n" || target.Store.RemoveAll(target.Context, target.At("new")) != nil {
				t.Errorf("a put under a new prefix: exit %d, and it holds %q", status, got)
			}
		}
		if got := target.Contents(t, "."); !maps.Equal(got, map[string]string{"typed": "bb\n"}) {
			t.Errorf("the store holds %q", got)
		}
		if got := here.Contents(t, "back"); !maps.Equal(got, map[string]string{"a": "a\n", "flag": "", "sub/b": "bb\n", "all": "a\nbb\n"}) {
			t.Errorf("came back: %q", got)
		}
	})
}
