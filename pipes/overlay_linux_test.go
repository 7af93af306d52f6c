package pipes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeBelow(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnOverlayAddsFilesForOneCommand(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		host, overlay := t.TempDir(), t.TempDir()
		writeBelow(t, host, map[string]string{"both": "host ", "kept": "kept ", "sub/log": "", "linked/file": "file ", "temp/old": "", "secret": "secret "})
		if err := errors.Join(os.Symlink("linked", host+"/link"), os.Chmod(host+"/temp", os.ModeSticky|0o777)); err != nil {
			t.Fatal(err)
		}
		added := map[string]string{"both": "both ", "new/deep/file": "deep ", "link/added": "added ", "temp/added": ""}
		for i := range 3000 {
			added[fmt.Sprint("sub/many", i)] = "x"
		}
		writeBelow(t, overlay+host, added)
		writeBelow(t, overlay, map[string]string{"only-in-the-overlay/file": "top "})
		run := func(command Command, want string) {
			t.Helper()
			command.Env = []string{"PATH=" + os.Getenv("PATH"), "H=" + host}
			if got, _, err := filter(t, pool, command, ""); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", command, got, err, want)
			}
		}

		if pool.Isolation() != Namespace {
			if _, _, err := filter(t, pool, Command{Script: "true", Overlay: overlay}, ""); !errors.Is(err, ErrUnenforceable) {
				t.Error(err)
			}
			return
		}
		const read = `cd "$H"; cat /only-in-the-overlay/file both kept new/deep/file link/file link/added; cat secret 2>/dev/null || true; cat sub/many* | wc -c`
		for _, command := range []Command{{}, {Sandbox: &Sandbox{}}, {Observer: &Observer{}}} {
			command.Script, command.Overlay, command.Hidden = read, overlay, []string{host + "/secret"}
			run(command, "top both kept deep file added 3000\n")
		}
		run(Command{Overlay: overlay, Script: `cd "$H"
			for name in both new/deep/file new/other other sub/log temp/other; do
				if echo written 2>/dev/null >"$name"; then echo "$name"; fi
			done`}, "sub/log\ntemp/other\n")
		run(Command{Script: `cd "$H"; test ! -e /only-in-the-overlay || exit 1; cat both sub/log; echo * */*`},
			"host written\nboth kept link linked secret sub temp link/file linked/file sub/log temp/old\n")

		command := Command{Script: "cd " + host + "; cat kept", Overlay: overlay, Observer: &Observer{}}
		_, result, err := filter(t, pool, command, "")
		if seen := fmt.Sprint(result.Observation.Accesses); err != nil || result.Observation.Complete && !strings.Contains(seen, "{"+host+"/kept ") {
			t.Errorf("%v; observed %s", err, seen)
		}
	})
}

func TestAnOverlayRefusesTwoFilesForOnePlace(t *testing.T) {
	host, overlay := t.TempDir(), t.TempDir()
	if err := errors.Join(os.Mkdir(host+"/a", 0o755), os.Symlink("a", host+"/b")); err != nil {
		t.Fatal(err)
	}
	writeBelow(t, overlay+host, map[string]string{"a/file": "one", "b/file": "two"})
	if _, err := Run(t.Context(), Command{Script: "true", Overlay: overlay}, nil, nil); !errors.Is(err, ErrUnenforceable) {
		t.Error(err)
	}
}
